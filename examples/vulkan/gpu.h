/* A Vulkan 1.1 device, and the memory and pipelines that a bundle needs on it. */
#ifndef GPU_H
#define GPU_H

#include <vulkan/vulkan.h>

#include "bundle.h"

#define CHECK(call) check_result((call), #call)

/* A shader, once it is compiled. */
typedef struct {
    VkDescriptorSetLayoutBinding *slots; /* the shader's bindings, then any uniform buffer */
    uint32_t slot_count;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
} Program;

/* A buffer, or else an image in the general layout. */
typedef struct Resource {
    VkBuffer buffer;
    VkImage image;
    VkImageView view;
    VkDeviceMemory memory;
    VkExtent3D extent;
    uint32_t layers;
    VkDeviceSize size;
    uint8_t *mapped;          /* of a host buffer */
    struct Resource *earlier; /* the one that was made before it */
} Resource;

typedef struct {
    VkPhysicalDevice hardware;
    VkDevice device;
    VkQueue queue;
    VkCommandBuffer commands; /* recording from `begin_commands` until `submit_and_wait` */
    VkSampler sampler;
    Program *programs; /* for each of the bundle's shaders */
    Resource *latest;
} Gpu;

/* hardware.c: the first device that can run all of these, and a real GPU before a software one. */
VkPhysicalDevice choose_hardware(const Bundle *bundle, const Launch *launches, size_t count);
bool wants(const Bundle *bundle, const char *feature);

/* device.c */
void check_result(VkResult result, const char *call);
Gpu open_gpu(const Bundle *bundle, VkPhysicalDevice hardware);
void begin_commands(const Gpu *gpu);
/* Orders all that was recorded before it with all that comes after. */
void record_barrier(const Gpu *gpu);
void submit_and_wait(const Gpu *gpu);

/* resources.c */
const Resource *create_resource(Gpu *gpu, const Allocation *allocation);
const Resource *create_host_buffer(Gpu *gpu, VkDeviceSize size);
/* All of them, which ends the life of the results too. */
void destroy_resources(Gpu *gpu);
void record_upload(Gpu *gpu, const void *data, size_t size, const Resource *to);
/* Where its bytes will be once the commands have run. */
uint8_t *record_download(Gpu *gpu, const Resource *from);

/* dispatches.c: from the bytes of each input to those of each result. */
Bytes *run(Gpu *gpu, const Bundle *bundle, const Launch *launch, const Bytes *inputs);

#endif
