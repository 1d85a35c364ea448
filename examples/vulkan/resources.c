/* Buffers and images, and copies between them and the host. */
#include <stdlib.h>
#include <string.h>

#include "gpu.h"

static const VkFormat FORMATS[] = {
    [FLOAT32] = VK_FORMAT_R32G32B32A32_SFLOAT, [FLOAT16] = VK_FORMAT_R16G16B16A16_SFLOAT,
    [SINT32] = VK_FORMAT_R32G32B32A32_SINT,    [UINT32] = VK_FORMAT_R32G32B32A32_UINT,
    [SINT16] = VK_FORMAT_R16G16B16A16_SINT,    [UINT16] = VK_FORMAT_R16G16B16A16_UINT,
    [SINT8] = VK_FORMAT_R8G8B8A8_SINT,         [UINT8] = VK_FORMAT_R8G8B8A8_UINT,
};

static VkDeviceMemory create_memory(const Gpu *gpu, VkMemoryRequirements needs,
                                    VkMemoryPropertyFlags wanted) {
    VkPhysicalDeviceMemoryProperties has;
    vkGetPhysicalDeviceMemoryProperties(gpu->hardware, &has);
    for (uint32_t n = 0; n < has.memoryTypeCount; n++) {
        bool is_allowed = needs.memoryTypeBits >> n & 1;
        if (!is_allowed || (has.memoryTypes[n].propertyFlags & wanted) != wanted) continue;
        VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                     .allocationSize = needs.size,
                                     .memoryTypeIndex = n};
        VkDeviceMemory memory;
        CHECK(vkAllocateMemory(gpu->device, &info, NULL, &memory));
        return memory;
    }
    fail("the device has no suitable type of memory");
}

static Resource create_buffer(const Gpu *gpu, VkDeviceSize size, VkBufferUsageFlags usage,
                              VkMemoryPropertyFlags properties) {
    Resource resource = {.size = size};
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = size,
                               .usage = usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    CHECK(vkCreateBuffer(gpu->device, &info, NULL, &resource.buffer));
    vkGetBufferMemoryRequirements(gpu->device, resource.buffer, &needs);
    resource.memory = create_memory(gpu, needs, properties);
    CHECK(vkBindBufferMemory(gpu->device, resource.buffer, resource.memory, 0));
    if (properties & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) {
        void *mapped;
        CHECK(vkMapMemory(gpu->device, resource.memory, 0, VK_WHOLE_SIZE, 0, &mapped));
        resource.mapped = mapped;
    }
    return resource;
}

static void record_general_layout(const Gpu *gpu, VkImage image, VkImageSubresourceRange whole) {
    VkImageMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                    .dstAccessMask =
                                        VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                    .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                    .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                    .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                    .image = image,
                                    .subresourceRange = whole};
    vkCmdPipelineBarrier(gpu->commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
}

static Resource create_image(const Gpu *gpu, const Allocation *texture) {
    bool is_3d = texture->kind == TEXTURE_3D, is_array = texture->kind == TEXTURE_ARRAY;
    const uint32_t *size = texture->size;
    Resource resource = {.extent = {size[0], size[1], is_3d ? size[2] : 1},
                         .layers = is_array ? size[2] : 1,
                         .size = texture->bytes};
    VkImageCreateInfo image = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                               .imageType = is_3d ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
                               .format = FORMATS[texture->format],
                               .extent = resource.extent,
                               .mipLevels = 1,
                               .arrayLayers = resource.layers,
                               .samples = VK_SAMPLE_COUNT_1_BIT,
                               .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT |
                                        VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                        VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    CHECK(vkCreateImage(gpu->device, &image, NULL, &resource.image));
    vkGetImageMemoryRequirements(gpu->device, resource.image, &needs);
    resource.memory = create_memory(gpu, needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    CHECK(vkBindImageMemory(gpu->device, resource.image, resource.memory, 0));

    VkImageViewType flat = is_array ? VK_IMAGE_VIEW_TYPE_2D_ARRAY : VK_IMAGE_VIEW_TYPE_2D;
    VkImageViewCreateInfo view = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .image = resource.image,
        .viewType = is_3d ? VK_IMAGE_VIEW_TYPE_3D : flat,
        .format = image.format,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, resource.layers}};
    CHECK(vkCreateImageView(gpu->device, &view, NULL, &resource.view));
    record_general_layout(gpu, resource.image, view.subresourceRange);
    return resource;
}

static const Resource *keep(Gpu *gpu, Resource resource) {
    resource.earlier = gpu->latest;
    gpu->latest = allocate(1, sizeof resource);
    *gpu->latest = resource;
    return gpu->latest;
}

const Resource *create_resource(Gpu *gpu, const Allocation *allocation) {
    if (allocation->kind != BUFFER) return keep(gpu, create_image(gpu, allocation));
    return keep(gpu, create_buffer(gpu, allocation->bytes, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
                                   VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT));
}

const Resource *create_host_buffer(Gpu *gpu, VkDeviceSize size) {
    VkMemoryPropertyFlags properties =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    return keep(gpu, create_buffer(gpu, size, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, properties));
}

void destroy_resources(Gpu *gpu) {
    for (Resource *each; (each = gpu->latest); free(each)) {
        gpu->latest = each->earlier;
        vkDestroyBuffer(gpu->device, each->buffer, NULL);
        vkDestroyImageView(gpu->device, each->view, NULL);
        vkDestroyImage(gpu->device, each->image, NULL);
        vkFreeMemory(gpu->device, each->memory, NULL);
    }
}

static VkBufferImageCopy all_texels(const Resource *image) {
    return (VkBufferImageCopy){.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, image->layers},
                               .imageExtent = image->extent};
}

void record_upload(Gpu *gpu, const void *data, size_t size, const Resource *to) {
    const Resource *host = create_host_buffer(gpu, to->size);
    memcpy(host->mapped, data, size);
    if (to->image) {
        VkBufferImageCopy texels = all_texels(to);
        vkCmdCopyBufferToImage(gpu->commands, host->buffer, to->image, VK_IMAGE_LAYOUT_GENERAL, 1,
                               &texels);
    } else {
        VkBufferCopy bytes = {.size = to->size};
        vkCmdCopyBuffer(gpu->commands, host->buffer, to->buffer, 1, &bytes);
    }
    record_barrier(gpu);
}

uint8_t *record_download(Gpu *gpu, const Resource *from) {
    const Resource *host = create_host_buffer(gpu, from->size);
    if (from->image) {
        VkBufferImageCopy texels = all_texels(from);
        vkCmdCopyImageToBuffer(gpu->commands, from->image, VK_IMAGE_LAYOUT_GENERAL, host->buffer, 1,
                               &texels);
    } else {
        VkBufferCopy bytes = {.size = from->size};
        vkCmdCopyBuffer(gpu->commands, from->buffer, host->buffer, 1, &bytes);
    }
    record_barrier(gpu);
    return host->mapped;
}
