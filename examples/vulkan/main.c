/* Runs an axisfold bundle, exported with `--target vulkan`, from its manifest alone. */
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "gpu.h"

#define NEWEST_VERSION 2

static const char USAGE[] =
    "usage: run_bundle FOLDER                       check it on its test vector\n"
    "       run_bundle FOLDER INPUT... RESULT...    reduce raw files, and write each result\n";

static const Json *read_manifest(const char *folder) {
    const Json *manifest = json_parse((const char *)read_bundle_file(folder, "manifest.json").data);
    if (!json_says(manifest, "format", "axisfold-bundle")) fail("%s is not a bundle", folder);
    uint64_t version = json_integer_at(manifest, "version");
    if (version > NEWEST_VERSION) fail("the bundle has version %d; update this host", (int)version);
    if (!json_says(manifest, "target", "vulkan")) {
        fail("the bundle is for %s; export it with --target vulkan",
             json_string_at(manifest, "target"));
    }
    return manifest;
}

/* The inputs come first, and the results follow them. */
static const Json *resource(const Json *manifest, size_t index) {
    return json_item(json_member(manifest, "resources"), index);
}

static const Json *tensor(const Json *manifest, size_t index) {
    return json_member(resource(manifest, index), "tensor");
}

static size_t tensor_bytes(const Json *manifest, size_t index) {
    size_t size = json_integer_at(tensor(manifest, index), "bytes");
    if (size > json_integer_at(resource(manifest, index), "bytes")) {
        fail("tensor %zu is past its memory", index);
    }
    return size;
}

static size_t input_count(const Json *manifest) {
    size_t count = 0;
    while (json_says(resource(manifest, count), "role", "input")) count++;
    return count;
}

static size_t result_count(const Json *manifest) {
    return json_member(json_member(manifest, "reduction"), "operations")->count;
}

static void check_sizes(const Json *manifest, const Bytes *inputs) {
    size_t count = input_count(manifest);
    for (size_t n = 0; n < count; n++) {
        size_t given = inputs[n].size, taken = tensor_bytes(manifest, n);
        if (given == taken) continue;
        if (count == 1) fail("the input has %zu bytes, but the bundle takes %zu", given, taken);
        fail("the input %s has %zu bytes, but the bundle takes %zu",
             json_string_at(resource(manifest, n), "name"), given, taken);
    }
}

static void fill_constant(const Gpu *gpu, const Json *words, const Resource *constant) {
    if (words->count != constant->size / sizeof(uint32_t)) fail("a constant has the wrong size");
    Resource staged = create_host_buffer(gpu, constant->size);
    for (size_t n = 0; n < words->count; n++) {
        uint32_t word = (uint32_t)json_integer(json_item(words, n));
        memcpy(staged.mapped + n * sizeof word, &word, sizeof word);
    }
    record_upload(gpu, &staged, constant);
}

static Bytes *reduce(const char *folder, const Json *manifest, const Bytes *inputs) {
    check_sizes(manifest, inputs);
    Gpu gpu = open_gpu(json_member(manifest, "requires"));
    const Json *descriptions = json_member(manifest, "resources");
    Resource *resources = allocate(descriptions->count, sizeof *resources);
    for (size_t n = 0; n < descriptions->count; n++) {
        const Json *description = json_item(descriptions, n);
        resources[n] = create_resource(&gpu, description);
        if (json_says(description, "role", "constant")) {
            fill_constant(&gpu, json_member(description, "words"), &resources[n]);
        }
    }

    size_t first_result = input_count(manifest);
    for (size_t n = 0; n < first_result; n++) {
        Resource staged = create_host_buffer(&gpu, resources[n].size);
        memcpy(staged.mapped, inputs[n].data, inputs[n].size);
        record_upload(&gpu, &staged, &resources[n]);
    }
    record_dispatches(&gpu, folder, manifest, resources);

    Bytes *results = allocate(result_count(manifest), sizeof *results);
    for (size_t n = 0; n < result_count(manifest); n++) {
        size_t size = tensor_bytes(manifest, first_result + n);
        Resource host = create_host_buffer(&gpu, resources[first_result + n].size);
        record_download(&gpu, &resources[first_result + n], &host);
        results[n] = (Bytes){host.mapped, size};
    }
    submit_and_wait(&gpu);
    return results;
}

static const Bytes *test_inputs(const char *folder, const Json *manifest) {
    const Json *test = json_member(manifest, "test");
    bool is_version_1 = json_integer_at(manifest, "version") == 1;
    Bytes *inputs = allocate(input_count(manifest), sizeof *inputs);
    for (size_t n = 0; n < input_count(manifest); n++) {
        const Json *name =
            is_version_1 ? json_member(test, "input") : json_item(json_member(test, "inputs"), n);
        Bytes pattern = read_bundle_file(folder, json_string(name));
        inputs[n] = repeat_pattern(pattern, tensor_bytes(manifest, n));
    }
    return inputs;
}

static void check_bundle(const char *folder, const Json *manifest) {
    const Json *test = json_member(manifest, "test");
    if (json_is_null(test)) fail("this bundle has no test vector");
    Bytes *results = reduce(folder, manifest, test_inputs(folder, manifest));
    size_t checked = 0;
    for (size_t n = 0; n < result_count(manifest); n++) {
        const char *name = json_string(json_item(json_member(test, "results"), n));
        const char *dtype = json_string_at(tensor(manifest, input_count(manifest) + n), "dtype");
        checked += check_values(n, results[n], dtype, read_bundle_file(folder, name));
    }
    printf("ok: %zu values are right\n", checked);
}

int main(int count, char **arguments) {
    if (count < 2 || arguments[1][0] == '-') {
        fputs(USAGE, stderr);
        return 2;
    }
    const char *folder = arguments[1];
    const Json *manifest = read_manifest(folder);
    if (count == 2) {
        check_bundle(folder, manifest);
        return 0;
    }
    size_t sources = input_count(manifest);
    if ((size_t)count - 2 != sources + result_count(manifest)) {
        fail("name a file for each of the bundle's %zu input%s, then for each of its %zu results",
             sources, sources == 1 ? "" : "s", result_count(manifest));
    }
    char **input_paths = arguments + 2, **result_paths = input_paths + sources;
    Bytes *inputs = allocate(sources, sizeof *inputs);
    for (size_t n = 0; n < sources; n++) inputs[n] = read_file(input_paths[n]);
    Bytes *results = reduce(folder, manifest, inputs);
    for (size_t n = 0; n < result_count(manifest); n++) write_file(result_paths[n], results[n]);
    return 0;
}
