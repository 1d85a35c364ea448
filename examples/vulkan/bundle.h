/* A manifest as plain numbers that agree with one another. Nothing here needs a device. */
#ifndef BUNDLE_H
#define BUNDLE_H

#include "expressions.h"

typedef enum { INPUT, RESULT, SCRATCH, CONSTANT } Role;
typedef enum { BUFFER, TEXTURE_2D, TEXTURE_3D, TEXTURE_ARRAY } Kind;
/* Each is RGBA. */
typedef enum { FLOAT32, SINT32, UINT32, FLOAT16, SINT16, UINT16, SINT8, UINT8 } Format;

typedef struct {
    uint32_t number;
    Kind kind;
    Format format; /* of a texture */
    bool is_written;
} Slot;

typedef struct {
    Bytes spirv;
    const char *entry;
    uint32_t workgroup_size;
    Slot *slots;
    size_t slot_count;
    bool pushes_arguments;
    uint32_t argument_binding; /* of a uniform buffer, if it does not push them */
    uint32_t argument_bytes;
} Shader;

typedef struct {
    const char *folder;
    const Json *manifest;
    size_t input_count, result_count; /* the first resources, and then the next */
    Shader *shaders;
    size_t shader_count;
} Bundle;

/* What one resource is to hold. */
typedef struct {
    const Json *entry;
    Role role;
    Kind kind;
    uint64_t bytes;
    Format format;         /* of a texture */
    uint32_t size[3];      /* of a texture */
    const char *dtype;     /* of an input or result */
    uint64_t tensor_bytes; /* of an input or result */
    uint32_t *words;       /* of a constant */
} Allocation;

typedef struct {
    size_t resource;
    uint64_t offset, bytes;
} Window;

typedef struct {
    size_t shader;
    uint32_t groups[3];
    Window *windows; /* for each of the shader's slots */
    uint32_t *arguments;
} Dispatch;

/* A bundle at the extents of one run. */
typedef struct {
    Allocation *allocations;
    size_t allocation_count;
    Dispatch *dispatches;
    size_t dispatch_count;
} Launch;

/* bundle.c */
Bundle read_bundle(const char *folder);
bool has_dimensions(const Bundle *bundle);
Role role_of(const Json *resource);
Kind kind_of(const Json *object);
Format format_of(const Json *object);
size_t dtype_size(const char *dtype);

/* spirv.c: fails unless the module is whole, and has the interface that `entry` describes. */
void check_spirv(const Shader *shader, const Json *entry);

/* launch.c: fails for extents that the bundle does not serve. */
Launch plan_launch(const Bundle *bundle, Scope extents);

#endif
