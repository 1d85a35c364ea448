/* Memory and files, for a program that stops at its first failure. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define LONGEST_MESSAGE 1024

typedef struct {
    uint8_t *data; /* followed by a zero byte, so that text is a string */
    size_t size;
} Bytes;

/* Control characters are left out of the message, since it may quote a manifest. */
_Noreturn void fail(const char *format, ...);
/* Zeroed. Only a tensor's memory is worth freeing before the program ends. */
void *allocate(size_t count, size_t size);
size_t file_size(const char *path);
Bytes read_file(const char *path);
Bytes read_bundle_file(const char *folder, const char *name);
void write_file(const char *path, Bytes contents);

#endif
