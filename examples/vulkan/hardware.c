/* Choosing a device that meets a bundle's requirements. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "gpu.h"

#define MOST_DEVICES 16

/* The most of each that is used, or that a device allows. */
typedef enum {
    WORKGROUP_SIZE,
    SHARED_BYTES,
    STORAGE_BUFFERS,
    /* A bundle with dimensions states those below for its greatest extents. */
    GROUPS,
    BINDING_BYTES,
    BUFFER_BYTES,
    SIDE_2D,
    SIDE_3D,
    LAYERS,
    /* No manifest states these. */
    READ_TEXTURES,
    WRITTEN_TEXTURES,
    LIMIT_COUNT
} Limit;

static const char *const LIMIT_NAMES[LIMIT_COUNT] = {
    "workgroup_size", "shared_bytes",   "storage_buffers", "groups_per_dimension",
    "binding_bytes",  "buffer_bytes",   "texture_2d",      "texture_3d",
    "texture_layers", "sampled images", "storage images"};

typedef struct {
    uint64_t limits[LIMIT_COUNT];
    uint64_t offset_bits; /* all offsets, or-ed. Vulkan's alignments are powers of two. */
} Needs;

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static void need(Needs *needs, Limit limit, uint64_t amount) {
    if (needs->limits[limit] < amount) needs->limits[limit] = amount;
}

static void add_needs(Needs *needs, const Bundle *bundle, const Launch *launch) {
    for (size_t n = 0; n < launch->allocation_count; n++) {
        const Allocation *each = &launch->allocations[n];
        need(needs, BUFFER_BYTES, each->bytes); /* a texture passes through a buffer too */
        for (size_t side = 0; side < 3; side++) {
            Limit flat = side == 2 ? LAYERS : SIDE_2D;
            need(needs, each->kind == TEXTURE_3D ? SIDE_3D : flat, each->size[side]);
        }
    }
    for (size_t n = 0; n < launch->dispatch_count; n++) {
        const Dispatch *each = &launch->dispatches[n];
        const Shader *shader = &bundle->shaders[each->shader];
        uint64_t slots[LIMIT_COUNT] = {0};
        need(needs, WORKGROUP_SIZE, shader->workgroup_size);
        for (size_t side = 0; side < 3; side++) need(needs, GROUPS, each->groups[side]);
        for (size_t slot = 0; slot < shader->slot_count; slot++) {
            Limit texture = shader->slots[slot].is_written ? WRITTEN_TEXTURES : READ_TEXTURES;
            Limit counted = shader->slots[slot].kind == BUFFER ? STORAGE_BUFFERS : texture;
            need(needs, counted, ++slots[counted]);
            need(needs, BINDING_BYTES, each->windows[slot].bytes);
            needs->offset_bits |= each->windows[slot].offset;
        }
    }
}

static const Json *required(const Bundle *bundle, const char *key) {
    return json_member(json_member(bundle->manifest, "requires"), key);
}

bool wants(const Bundle *bundle, const char *feature) {
    const Json *features = json_array(required(bundle, "features"));
    for (size_t n = 0; n < features->count; n++) {
        if (strcmp(json_string(features->items[n]), feature) == 0) return true;
    }
    return false;
}

static const char *unmet_limit(const VkPhysicalDeviceLimits *has, uint64_t allocation,
                               const Needs *needs) {
    static char reason[LONGEST_MESSAGE];
    const uint32_t *groups = has->maxComputeWorkGroupCount;
    const uint64_t most[LIMIT_COUNT] = {
        smaller(has->maxComputeWorkGroupInvocations, has->maxComputeWorkGroupSize[0]),
        has->maxComputeSharedMemorySize,
        has->maxPerStageDescriptorStorageBuffers,
        smaller(groups[0], smaller(groups[1], groups[2])),
        has->maxStorageBufferRange,
        allocation,
        has->maxImageDimension2D,
        has->maxImageDimension3D,
        has->maxImageArrayLayers,
        has->maxPerStageDescriptorSampledImages,
        has->maxPerStageDescriptorStorageImages};
    for (size_t n = 0; n < LIMIT_COUNT; n++) {
        if (needs->limits[n] <= most[n]) continue;
        snprintf(reason, sizeof reason, "%s: it uses %" PRIu64 ", and the limit is %" PRIu64,
                 LIMIT_NAMES[n], needs->limits[n], most[n]);
        return reason;
    }
    return needs->offset_bits % has->minStorageBufferOffsetAlignment ? "offset_alignment" : NULL;
}

static const char *unmet_feature(const VkPhysicalDeviceSubgroupProperties *subgroups,
                                 bool has_float64, const Bundle *bundle) {
    const Json *features = json_array(required(bundle, "features"));
    const Json *sizes = required(bundle, "subgroup_sizes");
    bool can_compute = subgroups->supportedStages & VK_SHADER_STAGE_COMPUTE_BIT;
    VkFlags operations = can_compute ? subgroups->supportedOperations : 0;
    for (size_t n = 0; n < features->count; n++) {
        const char *name = json_string(features->items[n]);
        VkFlags wanted = !strcmp(name, "subgroup-arithmetic") ? VK_SUBGROUP_FEATURE_ARITHMETIC_BIT
                         : !strcmp(name, "subgroup-shuffle")  ? VK_SUBGROUP_FEATURE_SHUFFLE_BIT
                                                              : 0;
        if (!(operations & wanted) && !(has_float64 && !strcmp(name, "float64"))) return name;
    }
    if (sizes->type == JSON_NULL) return NULL;
    const Json **ends = json_items_at(sizes->parent, sizes->key, 2);
    uint64_t least = json_integer(ends[0]), most = json_integer(ends[1]);
    bool fits = least <= subgroups->subgroupSize && subgroups->subgroupSize <= most;
    return fits ? NULL : "subgroup_sizes";
}

/* The first requirement that the device does not meet, or NULL. */
static const char *unmet(VkPhysicalDevice hardware, const Bundle *bundle, const Needs *needs) {
    VkPhysicalDeviceMaintenance3Properties memory = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
    VkPhysicalDeviceSubgroupProperties subgroups = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, .pNext = &memory};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &subgroups};
    VkPhysicalDeviceFeatures features;
    vkGetPhysicalDeviceProperties(hardware, &all.properties);
    if (all.properties.apiVersion < VK_API_VERSION_1_1) return "Vulkan 1.1";
    vkGetPhysicalDeviceProperties2(hardware, &all);
    vkGetPhysicalDeviceFeatures(hardware, &features);
    const char *feature = unmet_feature(&subgroups, features.shaderFloat64, bundle);
    if (feature) return feature;
    return unmet_limit(&all.properties.limits, memory.maxMemoryAllocationSize, needs);
}

VkPhysicalDevice choose_hardware(const Bundle *bundle, const Launch *launches, size_t count) {
    Needs needs = {0};
    for (Limit n = 0; n < (has_dimensions(bundle) ? GROUPS : READ_TEXTURES); n++) {
        need(&needs, n, json_integer_at(required(bundle, "limits"), LIMIT_NAMES[n]));
    }
    for (size_t n = 0; n < count; n++) add_needs(&needs, bundle, &launches[n]);

    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    VkInstance instance;
    if (vkCreateInstance(&info, NULL, &instance) < 0) fail("there is no Vulkan 1.1 driver");
    VkPhysicalDevice found[MOST_DEVICES], software = VK_NULL_HANDLE;
    uint32_t found_count = MOST_DEVICES;
    CHECK(vkEnumeratePhysicalDevices(instance, &found_count, found));
    const char *lacking = "Vulkan 1.1";
    for (uint32_t n = 0; n < found_count; n++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(found[n], &properties);
        if ((lacking = unmet(found[n], bundle, &needs))) continue;
        if (properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU) return found[n];
        software = found[n];
    }
    if (!software) fail("no device meets the bundle's requirement of %s", lacking);
    return software;
}
