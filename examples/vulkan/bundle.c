/* The parts of a manifest that are the same at all extents. */
#include "bundle.h"

#include <inttypes.h>
#include <string.h>

#define NEWEST_VERSION 2
#define MOST_BINDINGS 1024
/* What every Vulkan device can push, and can bind as a uniform buffer. */
#define MOST_PUSHED_BYTES 128
#define MOST_UNIFORM_BYTES 16384

#define NAMES(...)                                                                                 \
    (const char *const[]) { __VA_ARGS__, NULL }

Role role_of(const Json *resource) {
    return (Role)json_choice_at(resource, "role", NAMES("input", "result", "scratch", "constant"));
}

Kind kind_of(const Json *object) {
    return (Kind)json_choice_at(object, "kind",
                                NAMES("buffer", "texture-2d", "texture-3d", "texture-2d-array"));
}

Format format_of(const Json *object) {
    return (Format)json_choice_at(object, "format",
                                  NAMES("rgba32float", "rgba32sint", "rgba32uint", "rgba16float",
                                        "rgba16sint", "rgba16uint", "rgba8sint", "rgba8uint"));
}

size_t dtype_size(const char *dtype) {
    static const struct {
        const char *name;
        size_t size;
    } DTYPES[] = {{"bool", 1},    {"int8", 1},     {"uint8", 1},  {"int16", 2},  {"uint16", 2},
                  {"float16", 2}, {"bfloat16", 2}, {"int32", 4},  {"uint32", 4}, {"float32", 4},
                  {"int64", 8},   {"uint64", 8},   {"float64", 8}};
    for (size_t n = 0; n < LENGTH(DTYPES); n++) {
        if (strcmp(DTYPES[n].name, dtype) == 0) return DTYPES[n].size;
    }
    fail("the manifest has the dtype \"%s\", which this host does not know", dtype);
}

bool has_dimensions(const Bundle *bundle) { return json_find(bundle->manifest, "dimensions"); }

static uint32_t take_binding(const Json *object, bool *taken) {
    size_t number = json_index_at(object, "binding", MOST_BINDINGS);
    if (taken[number]) json_fail(object, "has binding %zu, which is taken", number);
    taken[number] = true;
    return (uint32_t)number;
}

static uint32_t workgroup_size(const Json *shader) {
    const Json **sides = json_items_at(shader, "workgroup_size", 3);
    for (size_t n = 1; n < 3; n++) json_whole(sides[n], (double)json_integer(sides[n]), 1, 1);
    return (uint32_t)json_whole(sides[0], (double)json_integer(sides[0]), 1, UINT32_MAX);
}

static Shader read_shader(const char *folder, const Json *entry) {
    const Json *bindings = json_array_at(entry, "bindings");
    const Json *arguments = json_member(entry, "arguments");
    Shader shader = {.spirv = read_bundle_file(folder, json_string_at(entry, "spirv")),
                     .entry = json_string_at(entry, "entry"),
                     .workgroup_size = workgroup_size(entry),
                     .slots = allocate(bindings->count, sizeof *shader.slots),
                     .slot_count = bindings->count,
                     .pushes_arguments = json_choice_at(arguments, "passed_as",
                                                        NAMES("uniform-buffer", "push-constants"))};
    bool taken[MOST_BINDINGS] = {false};
    for (size_t n = 0; n < bindings->count; n++) {
        const Json *binding = bindings->items[n];
        Slot *slot = &shader.slots[n];
        slot->number = take_binding(binding, taken);
        slot->kind = kind_of(binding);
        slot->is_written = json_choice_at(binding, "access", NAMES("read", "write"));
        if (slot->kind != BUFFER) slot->format = format_of(binding);
    }
    if (!shader.pushes_arguments) shader.argument_binding = take_binding(arguments, taken);
    uint64_t bytes = json_integer_at(arguments, "bytes");
    int most = shader.pushes_arguments ? MOST_PUSHED_BYTES : MOST_UNIFORM_BYTES;
    if (!bytes || bytes % 4 || bytes > (uint64_t)most) {
        json_fail(arguments, "has %" PRIu64 " bytes, not whole words up to %d", bytes, most);
    }
    shader.argument_bytes = (uint32_t)bytes;
    check_spirv(&shader, entry);
    return shader;
}

static void check_format(const char *folder, const Json *manifest) {
    if (!json_says(manifest, "format", "axisfold-bundle")) fail("%s is not a bundle", folder);
    uint64_t version = json_integer_at(manifest, "version");
    if (!version || version > NEWEST_VERSION) {
        fail("the bundle has version %" PRIu64 ", and this host runs 1 to %d", version,
             NEWEST_VERSION);
    }
    if (!json_says(manifest, "target", "vulkan")) {
        fail("the bundle is for %s; export it with --target vulkan",
             json_string_at(manifest, "target"));
    }
}

static size_t count_of_role(const Json *resources, size_t first, Role role) {
    size_t end = first;
    while (end < resources->count && role_of(resources->items[end]) == role) end++;
    if (end == first) json_fail(resources, "does not start with inputs, and then results");
    return end - first;
}

Bundle read_bundle(const char *folder) {
    const Json *manifest = json_parse(read_bundle_file(folder, "manifest.json"));
    check_format(folder, manifest);
    const Json *resources = json_array_at(manifest, "resources");
    const Json *shaders = json_array_at(manifest, "shaders");
    Bundle bundle = {.folder = folder,
                     .manifest = manifest,
                     .input_count = count_of_role(resources, 0, INPUT),
                     .shaders = allocate(shaders->count, sizeof *bundle.shaders),
                     .shader_count = shaders->count};
    bundle.result_count = count_of_role(resources, bundle.input_count, RESULT);
    for (size_t n = 0; n < shaders->count; n++) {
        bundle.shaders[n] = read_shader(folder, shaders->items[n]);
    }
    return bundle;
}
