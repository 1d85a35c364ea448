/* Enough JSON to read a manifest. Whatever is missing or of the wrong type ends the program. */
#ifndef JSON_H
#define JSON_H

#include <stdbool.h>

#include "support.h"

typedef struct Json {
    enum { JSON_NULL, JSON_BOOLEAN, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } type;
    const struct Json *parent;
    const char *key; /* its name, if its parent is an object */
    size_t index;    /* its place in its parent */
    double number;
    const char *text; /* in UTF-8 */
    const struct Json **items;
    size_t count;
} Json;

/* parse.c */
const Json *json_parse(Bytes text);

/* Fails with where the value is in the manifest, and then the message. */
_Noreturn void json_fail(const Json *value, const char *format, ...);
/* NULL if the object has no such key. */
const Json *json_find(const Json *object, const char *key);
const Json *json_member(const Json *object, const char *key);
/* The value itself, once it is known to be an array. */
const Json *json_array(const Json *value);
const char *json_string(const Json *value);
/* `number`, which `value` gave, once it is known to be whole and from `least` to `most`. */
uint64_t json_whole(const Json *value, double number, uint64_t least, uint64_t most);
uint64_t json_integer(const Json *value);

/* Shorthands for an object's members. */
const Json *json_array_at(const Json *object, const char *key);
/* The items of an array that must have `count` of them. */
const Json **json_items_at(const Json *object, const char *key, size_t count);
uint64_t json_integer_at(const Json *object, const char *key);
/* An index into a list of `count`. */
size_t json_index_at(const Json *object, const char *key, size_t count);
const char *json_string_at(const Json *object, const char *key);
/* Which of `names` it is. They end with NULL. */
int json_choice_at(const Json *object, const char *key, const char *const *names);
bool json_says(const Json *object, const char *key, const char *text);

/* Doubles hold every whole number up to this. */
#define MOST_EXACT ((uint64_t)1 << 53)

#endif
