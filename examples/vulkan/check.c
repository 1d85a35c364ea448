/* A bundle's test vectors. Like their files, this takes the host to be little-endian. */
#include "check.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"

typedef union {
    double real;
    int64_t integer;
    uint64_t natural;
} Number;

typedef struct {
    uint64_t offset;
    Number low, high;
} Record;

static Bytes repeat_pattern(const Bundle *bundle, const Json *name, size_t size) {
    Bytes pattern = read_bundle_file(bundle->folder, json_string(name));
    if (!pattern.size) fail("the test input %s is empty", name->text);
    Bytes repeated = {allocate(size, 1), size};
    for (size_t at = 0; at < size; at += pattern.size) {
        memcpy(repeated.data + at, pattern.data,
               size - at < pattern.size ? size - at : pattern.size);
    }
    return repeated;
}

static double from_half(uint64_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static double as_real(Number stored, const char *dtype) {
    if (strcmp(dtype, "float64") == 0) return stored.real;
    if (strcmp(dtype, "float16") == 0) return from_half(stored.natural);
    union {
        uint32_t bits;
        float real;
    } single = {(uint32_t)stored.natural << (strcmp(dtype, "bfloat16") == 0 ? 16 : 0)};
    return single.real;
}

static bool is_within(Number stored, const char *dtype, Record record) {
    if (strstr(dtype, "float")) {
        double value = as_real(stored, dtype);
        if (isnan(record.low.real)) return isnan(value);
        return record.low.real <= value && value <= record.high.real;
    }
    if (dtype[0] != 'i') {
        return record.low.natural <= stored.natural && stored.natural <= record.high.natural;
    }
    uint64_t sign = (uint64_t)1 << (8 * dtype_size(dtype) - 1);
    Number extended = {.natural = (stored.natural ^ sign) - sign};
    return record.low.integer <= extended.integer && extended.integer <= record.high.integer;
}

static size_t check_values(const Bundle *bundle, const Json *name, Bytes result,
                           const char *dtype) {
    Bytes records = read_bundle_file(bundle->folder, json_string(name));
    size_t count = records.size / sizeof(Record), size = dtype_size(dtype);
    if (records.size % sizeof(Record) || (result.size && !count))
        fail("%s is cut short", name->text);
    for (size_t n = 0; n < count; n++) {
        Record record;
        Number stored = {.natural = 0};
        memcpy(&record, records.data + n * sizeof record, sizeof record);
        if (record.offset > result.size || size > result.size - record.offset) {
            fail("%s does not belong to this bundle", name->text);
        }
        memcpy(&stored, result.data + record.offset, size);
        if (!is_within(stored, dtype, record)) {
            fail("result %zu has a wrong %s at byte %" PRIu64 ", with bits 0x%" PRIx64 ", by %s",
                 name->index, dtype, record.offset, stored.natural, name->text);
        }
    }
    return count;
}

static size_t check_test(Gpu *gpu, const Bundle *bundle, const Launch *launch, const Json *test) {
    bool is_version_1 = json_integer_at(bundle->manifest, "version") == 1;
    Bytes *inputs = allocate(bundle->input_count, sizeof *inputs);
    for (size_t n = 0; n < bundle->input_count; n++) {
        const Json *name = is_version_1 ? json_member(test, "input")
                                        : json_items_at(test, "inputs", bundle->input_count)[n];
        inputs[n] = repeat_pattern(bundle, name, launch->allocations[n].tensor_bytes);
    }
    const Json **names = json_items_at(test, "results", bundle->result_count);
    const Bytes *results = run(gpu, bundle, launch, inputs);
    size_t checked = 0;
    for (size_t n = 0; n < bundle->result_count; n++) {
        const char *dtype = launch->allocations[bundle->input_count + n].dtype;
        checked += check_values(bundle, names[n], results[n], dtype);
    }
    for (size_t n = 0; n < bundle->input_count; n++) free(inputs[n].data);
    destroy_resources(gpu);
    return checked;
}

static Scope extents_of(const Json *test) {
    const Json *given = json_member(test, "extents");
    if (given->type != JSON_OBJECT) json_fail(given, "is not an object");
    Scope scope = {.extents = allocate(given->count, sizeof(Extent)), .extent_count = given->count};
    for (size_t n = 0; n < given->count; n++) {
        scope.extents[n] = (Extent){given->items[n]->key, (double)json_integer(given->items[n])};
    }
    return scope;
}

void check_bundle(const Bundle *bundle) {
    bool has_many = has_dimensions(bundle);
    const Json *found = json_member(bundle->manifest, has_many ? "tests" : "test");
    size_t count = has_many ? json_array(found)->count : found->type != JSON_NULL;
    const Json **tests = has_many ? found->items : &found;
    if (!count) fail("this bundle has no test vector");
    Launch *launches = allocate(count, sizeof *launches);
    for (size_t n = 0; n < count; n++) {
        launches[n] = plan_launch(bundle, has_many ? extents_of(tests[n]) : (Scope){0});
    }
    Gpu gpu = open_gpu(bundle, choose_hardware(bundle, launches, count));
    size_t checked = 0;
    for (size_t n = 0; n < count; n++) checked += check_test(&gpu, bundle, &launches[n], tests[n]);
    printf("ok: %zu values are right\n", checked);
}
