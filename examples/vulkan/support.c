#include "support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char *format, ...) {
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (uint8_t *at = (uint8_t *)message; *at; at++) {
        if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0) at[0] = at[1] = '?'; /* C1 in UTF-8 */
        if (*at < ' ' || *at == 0x7F) *at = '?';
    }
    fprintf(stderr, "error: %s\n", message);
    exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) fail("out of host memory");
    return memory;
}

size_t file_size(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file || (fgetc(file) == EOF && ferror(file)) || fseek(file, 0, SEEK_END) != 0) {
        fail("cannot read %s: %s", path, strerror(errno));
    }
    long size = ftell(file);
    if (size < 0) fail("cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return (size_t)size;
}

Bytes read_file(const char *path) {
    size_t size = file_size(path);
    Bytes contents = {allocate(size + 1, 1), size};
    FILE *file = fopen(path, "rb");
    if (!file || fread(contents.data, 1, size, file) != size) fail("cannot read all of %s", path);
    fclose(file);
    return contents;
}

Bytes read_bundle_file(const char *folder, const char *name) {
    if (strpbrk(name, "/\\:") || strcmp(name, "..") == 0) {
        fail("the manifest names %s, which is outside the bundle", name);
    }
    size_t size = strlen(folder) + strlen(name) + sizeof "/";
    char *path = allocate(size, 1);
    snprintf(path, size, "%s/%s", folder, name);
    return read_file(path);
}

void write_file(const char *path, Bytes contents) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(contents.data, 1, contents.size, file) != contents.size || fclose(file)) {
        fail("cannot write %s: %s", path, strerror(errno));
    }
}
