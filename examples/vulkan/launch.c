/* From a run's extents to its memory and its dispatches. */
#include <inttypes.h>
#include <math.h>

#include "bundle.h"

#define BUFFER_ALIGNMENT 16

static void check_extents(const Json *dimensions, const Scope *given) {
    size_t count = dimensions ? json_array(dimensions)->count : 0;
    for (size_t n = 0; n < given->extent_count; n++) {
        const char *name = given->extents[n].name;
        size_t known = 0;
        while (known < count && !json_says(dimensions->items[known], "name", name)) known++;
        if (known == count) fail("the bundle has no dimension %s", name);
        if (find_extent(given, name) != &given->extents[n]) fail("%s is given twice", name);
    }
    for (size_t n = 0; n < count; n++) {
        const char *name = json_string_at(dimensions->items[n], "name");
        double least = (double)json_integer_at(dimensions->items[n], "min");
        double most = (double)json_integer_at(dimensions->items[n], "max");
        const Extent *extent = find_extent(given, name);
        if (!extent)
            fail("%s is missing; give --dim %s=N, from %.0f to %.0f", name, name, least, most);
        double value = extent->value;
        if (value != floor(value) || value < least || value > most) {
            fail("%s is %.17g, but the bundle serves %.0f to %.0f", name, value, least, most);
        }
    }
}

static const Json *choose_variant(const Json *manifest, const Scope *scope) {
    const Json *conditions = json_array_at(manifest, "conditions");
    for (size_t n = 0; n < conditions->count; n++) {
        const char *otherwise = json_string_at(conditions->items[n], "otherwise");
        if (!evaluate_truth(scope, json_member(conditions->items[n], "holds"))) {
            fail("%s", otherwise);
        }
    }
    const Json *variants = json_array_at(manifest, "variants");
    for (size_t n = 0; n < variants->count; n++) {
        const Json *when = json_array_at(variants->items[n], "when");
        size_t met = 0;
        while (met < when->count && evaluate_truth(scope, when->items[met])) met++;
        if (met == when->count) return variants->items[n];
    }
    fail("no variant of the bundle serves these extents");
}

static void add_terms(Scope *scope, const Json *terms) {
    scope->terms = allocate(terms->count, sizeof *scope->terms);
    for (; scope->term_count < terms->count; scope->term_count++) {
        scope->terms[scope->term_count] = evaluate(scope, terms->items[scope->term_count]);
    }
}

static void read_texture(const Scope *scope, Allocation *texture) {
    const Json **size = json_items_at(texture->entry, "size", 3);
    texture->format = format_of(texture->entry);
    double bytes = texture->format < FLOAT16 ? 16 : texture->format < SINT8 ? 8 : 4;
    for (size_t n = 0; n < 3; n++) {
        uint32_t most = n == 2 && texture->kind == TEXTURE_2D ? 1 : UINT32_MAX;
        bytes *= texture->size[n] = (uint32_t)evaluate_whole(scope, size[n], 1, most);
    }
    if (bytes != (double)texture->bytes) {
        json_fail(texture->entry, "has %" PRIu64 " bytes, but texels of %.0f", texture->bytes,
                  bytes);
    }
}

static void read_tensor(const Scope *scope, Allocation *holder) {
    const Json *tensor = json_member(holder->entry, "tensor");
    const Json *shape = json_array_at(tensor, "shape");
    holder->dtype = json_string_at(tensor, "dtype");
    holder->tensor_bytes = evaluate_whole(scope, json_member(tensor, "bytes"), 0, holder->bytes);
    double plain = (double)dtype_size(holder->dtype), stated = (double)holder->tensor_bytes;
    for (size_t n = 0; n < shape->count; n++) {
        plain *= (double)evaluate_whole(scope, shape->items[n], 0, MOST_EXACT);
    }
    /* A packed layout adds the rest of its texels. */
    bool fits = json_says(tensor, "layout", "buffer") ? plain == stated : plain <= stated;
    if (!fits || (holder->kind != BUFFER && plain && holder->tensor_bytes != holder->bytes)) {
        json_fail(tensor, "has %.0f bytes, which does not suit its shape and dtype", stated);
    }
}

static void add_allocations(Launch *launch, const Scope *scope, const Json *entries,
                            size_t tensors) {
    for (size_t n = 0; n < entries->count; n++) {
        const Json *entry = entries->items[n];
        Allocation *each = &launch->allocations[launch->allocation_count++];
        *each = (Allocation){.entry = entry, .role = role_of(entry), .kind = kind_of(entry)};
        each->bytes = evaluate_whole(scope, json_member(entry, "bytes"), 1, MOST_EXACT);
        if (each->kind != BUFFER) {
            read_texture(scope, each);
        } else if (each->bytes % BUFFER_ALIGNMENT) {
            json_fail(entry, "has %" PRIu64 " bytes, not a multiple of 16", each->bytes);
        }
        if (n < tensors) {
            read_tensor(scope, each);
        } else if (each->role == CONSTANT) {
            each->words = evaluate_words(scope, entry, "words", each->bytes);
        } else if (each->role != SCRATCH) {
            json_fail(entry, "is out of order: inputs come first, and then results");
        }
    }
}

static Window read_window(const Launch *launch, const Scope *scope, const Json *entry, Slot slot) {
    Window window = {.resource = json_index_at(entry, "resource", launch->allocation_count)};
    const Allocation *bound = &launch->allocations[window.resource];
    if (bound->kind != slot.kind || bound->format != slot.format) {
        json_fail(entry, "has a resource of another kind or format than its shader takes");
    }
    if (slot.is_written && (bound->role == INPUT || bound->role == CONSTANT)) {
        json_fail(entry, "has its shader write to an input or a constant");
    }
    if (slot.kind != BUFFER) return window;
    window.offset = evaluate_whole(scope, json_member(entry, "offset"), 0, MOST_EXACT);
    window.bytes = evaluate_whole(scope, json_member(entry, "bytes"), 4, MOST_EXACT);
    if (window.offset + window.bytes > bound->bytes) {
        json_fail(entry, "ends at byte %" PRIu64 ", past its resource of %" PRIu64,
                  window.offset + window.bytes, bound->bytes);
    }
    return window;
}

static void add_dispatches(Launch *launch, const Bundle *bundle, const Scope *scope,
                           const Json *entries) {
    bool *is_written = allocate(launch->allocation_count, sizeof *is_written);
    launch->dispatches = allocate(entries->count, sizeof *launch->dispatches);
    for (size_t n = 0; n < entries->count; n++) {
        const Json *entry = entries->items[n], **groups = json_items_at(entry, "groups", 3);
        Dispatch each = {.shader = json_index_at(entry, "shader", bundle->shader_count)};
        const Shader *shader = &bundle->shaders[each.shader];
        for (size_t side = 0; side < 3; side++) {
            each.groups[side] = (uint32_t)evaluate_whole(scope, groups[side], 0, UINT32_MAX);
        }
        if (!each.groups[0] || !each.groups[1] || !each.groups[2]) continue;
        const Json **bindings = json_items_at(entry, "bindings", shader->slot_count);
        each.windows = allocate(shader->slot_count, sizeof *each.windows);
        for (size_t slot = 0; slot < shader->slot_count; slot++) {
            each.windows[slot] = read_window(launch, scope, bindings[slot], shader->slots[slot]);
            is_written[each.windows[slot].resource] |= shader->slots[slot].is_written;
        }
        each.arguments = evaluate_words(scope, entry, "arguments", shader->argument_bytes);
        launch->dispatches[launch->dispatch_count++] = each;
    }
    for (size_t n = 0; n < launch->allocation_count; n++) {
        const Allocation *each = &launch->allocations[n];
        if (each->role == RESULT && each->tensor_bytes && !is_written[n]) {
            json_fail(each->entry, "is a result that no dispatch writes");
        }
    }
}

Launch plan_launch(const Bundle *bundle, Scope scope) {
    const Json *manifest = bundle->manifest, *shared = json_array_at(manifest, "resources");
    check_extents(json_find(manifest, "dimensions"), &scope);
    const Json *variant = has_dimensions(bundle) ? choose_variant(manifest, &scope) : NULL;
    const Json *own = variant ? json_array_at(variant, "resources") : &(Json){.count = 0};
    Launch launch = {.allocations = allocate(shared->count + own->count, sizeof(Allocation))};
    add_allocations(&launch, &scope, shared, bundle->input_count + bundle->result_count);
    if (variant) add_terms(&scope, json_array_at(variant, "terms"));
    add_allocations(&launch, &scope, own, 0);
    add_dispatches(&launch, bundle, &scope,
                   json_array_at(variant ? variant : manifest, "dispatches"));
    return launch;
}
