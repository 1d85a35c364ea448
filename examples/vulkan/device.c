/* Opening a device, and running commands on it. */
#include <string.h>

#include "gpu.h"

#define MOST_QUEUE_FAMILIES 16

void check_result(VkResult result, const char *call) {
    if (result < 0) fail("%.*s failed with VkResult %d", (int)strcspn(call, "("), call, result);
}

static uint32_t compute_family(VkPhysicalDevice hardware) {
    VkQueueFamilyProperties families[MOST_QUEUE_FAMILIES];
    uint32_t count = MOST_QUEUE_FAMILIES;
    vkGetPhysicalDeviceQueueFamilyProperties(hardware, &count, families);
    for (uint32_t n = 0; n < count; n++) {
        if (families[n].queueFlags & VK_QUEUE_COMPUTE_BIT) return n;
    }
    fail("the device has no compute queue");
}

static void create_commands(Gpu *gpu, uint32_t family) {
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    .queueFamilyIndex = family};
    VkCommandBufferAllocateInfo buffer = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                          .commandBufferCount = 1};
    CHECK(vkCreateCommandPool(gpu->device, &pool, NULL, &buffer.commandPool));
    CHECK(vkAllocateCommandBuffers(gpu->device, &buffer, &gpu->commands));
}

Gpu open_gpu(const Bundle *bundle, VkPhysicalDevice hardware) {
    Gpu gpu = {.hardware = hardware, .programs = allocate(bundle->shader_count, sizeof(Program))};
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = compute_family(hardware),
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkPhysicalDeviceFeatures has;
    vkGetPhysicalDeviceFeatures(hardware, &has);
    /* No check of a manifest can show that its arguments keep a shader within its buffers. */
    VkPhysicalDeviceFeatures features = {.robustBufferAccess = has.robustBufferAccess,
                                         .shaderFloat64 = wants(bundle, "float64")};
    VkDeviceCreateInfo device = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                 .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queue,
                                 .pEnabledFeatures = &features};
    VkSamplerCreateInfo nearest = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO};
    CHECK(vkCreateDevice(hardware, &device, NULL, &gpu.device));
    CHECK(vkCreateSampler(gpu.device, &nearest, NULL, &gpu.sampler));
    vkGetDeviceQueue(gpu.device, queue.queueFamilyIndex, 0, &gpu.queue);
    create_commands(&gpu, queue.queueFamilyIndex);
    return gpu;
}

void begin_commands(const Gpu *gpu) {
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    CHECK(vkBeginCommandBuffer(gpu->commands, &begin));
}

void record_barrier(const Gpu *gpu) {
    VkPipelineStageFlags stages =
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    VkAccessFlags reads =
        VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT;
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = writes,
                               .dstAccessMask = reads | writes};
    vkCmdPipelineBarrier(gpu->commands, stages, stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier,
                         0, NULL, 0, NULL);
}

void submit_and_wait(const Gpu *gpu) {
    VkSubmitInfo submission = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &gpu->commands};
    CHECK(vkEndCommandBuffer(gpu->commands));
    CHECK(vkQueueSubmit(gpu->queue, 1, &submission, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(gpu->queue));
}
