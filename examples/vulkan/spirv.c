/* Holds a manifest's shader against its module, since a driver may crash where the two differ. */
#include <stdlib.h>
#include <string.h>

#include "bundle.h"

#define MAGIC 0x07230203
#define HEADER_WORDS 5
#define MOST_IDS 0x3FFFFF

/* The numbers are those of the SPIR-V specification. */
enum {
    OP_ENTRY_POINT = 15,
    OP_EXECUTION_MODE = 16,
    OP_TYPE_IMAGE = 25,
    OP_TYPE_SAMPLED_IMAGE = 27,
    OP_TYPE_STRUCT = 30,
    OP_TYPE_POINTER = 32,
    OP_FUNCTION_END = 56,
    OP_VARIABLE = 59,
    OP_DECORATE = 71,
};
enum { IMAGE_CLASS = 0, UNIFORM_CLASS = 2, PUSH_CONSTANT_CLASS = 9, STORAGE_BUFFER_CLASS = 12 };
enum { BUFFER_BLOCK_DECORATION = 3, BINDING_DECORATION = 33 };
enum { LOCAL_SIZE_MODE = 17, DIMENSION_3D = 2 };

/* What an id says of a variable, or of the variables that have it as their type. */
typedef struct {
    uint32_t binding;
    Kind kind;
    bool is_sampled;
    bool is_buffer_block; /* a storage buffer, before SPIR-V 1.3 */
    uint32_t members;
} Facts;

typedef struct {
    const Shader *shader;
    const Json *entry;
    Facts *ids;
    uint32_t id_count;
    const uint32_t *instruction;
    bool has_entry;
} Reader;

static _Noreturn void damaged(const Json *entry) {
    fail("%s is not a whole SPIR-V module", json_string_at(entry, "spirv"));
}

static _Noreturn void differs(const Reader *reader, const char *key) {
    json_fail(json_member(reader->entry, key), "does not match %s",
              json_string_at(reader->entry, "spirv"));
}

static uint32_t word(const Reader *reader, uint32_t index) {
    if (index >= *reader->instruction >> 16) damaged(reader->entry);
    return reader->instruction[index];
}

static Facts *id(const Reader *reader, uint32_t index) {
    if (word(reader, index) >= reader->id_count) damaged(reader->entry);
    return &reader->ids[word(reader, index)];
}

static bool has_slot(const Shader *shader, uint32_t binding, const Facts *type) {
    for (size_t n = 0; n < shader->slot_count; n++) {
        const Slot *slot = &shader->slots[n];
        if (slot->number != binding || slot->kind != type->kind) continue;
        return slot->kind == BUFFER || slot->is_written != type->is_sampled;
    }
    return false;
}

static void check_variable(const Reader *reader) {
    const Shader *shader = reader->shader;
    const Facts *type = id(reader, 1);
    uint32_t binding = id(reader, 2)->binding, storage = word(reader, 3);
    if (storage == IMAGE_CLASS || storage == STORAGE_BUFFER_CLASS || type->is_buffer_block) {
        if (!has_slot(shader, binding, type)) differs(reader, "bindings");
    } else if (storage == UNIFORM_CLASS || storage == PUSH_CONSTANT_CLASS) {
        bool is_there = storage == PUSH_CONSTANT_CLASS
                            ? shader->pushes_arguments
                            : !shader->pushes_arguments && shader->argument_binding == binding;
        if (!is_there || 4 * type->members > shader->argument_bytes) differs(reader, "arguments");
    }
}

static void read_instruction(Reader *reader, uint32_t length) {
    switch (*reader->instruction & 0xFFFF) {
    case OP_ENTRY_POINT:
        word(reader, 3);
        reader->has_entry |= strncmp((const char *)&reader->instruction[3], reader->shader->entry,
                                     4 * (size_t)(length - 3)) == 0;
        break;
    case OP_EXECUTION_MODE:
        if (word(reader, 2) == LOCAL_SIZE_MODE && word(reader, 3) != reader->shader->workgroup_size)
            differs(reader, "workgroup_size");
        break;
    case OP_DECORATE:
        if (word(reader, 2) == BINDING_DECORATION) id(reader, 1)->binding = word(reader, 3);
        if (word(reader, 2) == BUFFER_BLOCK_DECORATION) id(reader, 1)->is_buffer_block = true;
        break;
    case OP_TYPE_IMAGE:
        id(reader, 1)->kind = word(reader, 3) == DIMENSION_3D ? TEXTURE_3D
                              : word(reader, 5)               ? TEXTURE_ARRAY
                                                              : TEXTURE_2D;
        break;
    case OP_TYPE_SAMPLED_IMAGE:
        *id(reader, 1) = (Facts){.kind = id(reader, 2)->kind, .is_sampled = true};
        break;
    case OP_TYPE_STRUCT:
        id(reader, 1)->members = length - 2;
        break;
    case OP_TYPE_POINTER:
        *id(reader, 1) = *id(reader, 3);
        break;
    case OP_VARIABLE:
        check_variable(reader);
    }
}

void check_spirv(const Shader *shader, const Json *entry) {
    const uint32_t *words = (const uint32_t *)shader->spirv.data;
    size_t count = shader->spirv.size / 4;
    if (shader->spirv.size % 4 || count <= HEADER_WORDS || words[0] != MAGIC ||
        words[3] > MOST_IDS || words[count - 1] != (1 << 16 | OP_FUNCTION_END)) {
        damaged(entry);
    }
    Reader reader = {shader, entry, allocate(words[3], sizeof(Facts)), words[3], NULL, false};
    for (size_t at = HEADER_WORDS; at < count; at += words[at] >> 16) {
        uint32_t length = words[at] >> 16;
        if (!length || length > count - at) damaged(entry);
        reader.instruction = &words[at];
        read_instruction(&reader, length);
    }
    if (!reader.has_entry) differs(&reader, "entry");
    free(reader.ids);
}
