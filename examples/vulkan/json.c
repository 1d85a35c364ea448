#include "json.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_PATH 160

/* Such as dispatches[0].groups. */
static void write_path(const Json *value, char *path) {
    if (!value->parent) return;
    write_path(value->parent, path);
    size_t used = strlen(path);
    if (value->key) {
        snprintf(path + used, LONGEST_PATH - used, "%s%s", used ? "." : "", value->key);
    } else {
        snprintf(path + used, LONGEST_PATH - used, "[%zu]", value->index);
    }
}

void json_fail(const Json *value, const char *format, ...) {
    char path[LONGEST_PATH] = "", message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    write_path(value, path);
    fail("the manifest%s%s %s", *path ? "'s " : "", path, message);
}

const Json *json_find(const Json *object, const char *key) {
    const Json *found = NULL;
    if (object->type != JSON_OBJECT) json_fail(object, "is not an object");
    for (size_t n = 0; n < object->count; n++) {
        if (strcmp(object->items[n]->key, key) != 0) continue;
        if (found) json_fail(object, "has \"%s\" twice", key);
        found = object->items[n];
    }
    return found;
}

const Json *json_member(const Json *object, const char *key) {
    const Json *found = json_find(object, key);
    if (!found) json_fail(object, "has no \"%s\"", key);
    return found;
}

const Json *json_array(const Json *value) {
    if (value->type != JSON_ARRAY) json_fail(value, "is not a list");
    return value;
}

const char *json_string(const Json *value) {
    if (value->type != JSON_STRING) json_fail(value, "is not a string");
    return value->text;
}

uint64_t json_whole(const Json *value, double number, uint64_t least, uint64_t most) {
    if (number != floor(number) || number < (double)least || number > (double)most) {
        json_fail(value, "is %.17g, not a whole number from %" PRIu64 " to %" PRIu64, number, least,
                  most);
    }
    return (uint64_t)number;
}

uint64_t json_integer(const Json *value) {
    if (value->type != JSON_NUMBER) json_fail(value, "is not a number");
    return json_whole(value, value->number, 0, MOST_EXACT);
}

const Json *json_array_at(const Json *object, const char *key) {
    return json_array(json_member(object, key));
}

const Json **json_items_at(const Json *object, const char *key, size_t count) {
    const Json *array = json_array_at(object, key);
    if (array->count != count) json_fail(array, "has %zu items, not %zu", array->count, count);
    return array->items;
}

uint64_t json_integer_at(const Json *object, const char *key) {
    return json_integer(json_member(object, key));
}

size_t json_index_at(const Json *object, const char *key, size_t count) {
    uint64_t index = json_integer_at(object, key);
    if (index >= count) {
        json_fail(json_member(object, key), "is %" PRIu64 ", but there are only %zu", index, count);
    }
    return (size_t)index;
}

const char *json_string_at(const Json *object, const char *key) {
    return json_string(json_member(object, key));
}

int json_choice_at(const Json *object, const char *key, const char *const *names) {
    for (int n = 0; names[n]; n++) {
        if (json_says(object, key, names[n])) return n;
    }
    json_fail(json_member(object, key), "is \"%s\", which this host does not know",
              json_string_at(object, key));
}

bool json_says(const Json *object, const char *key, const char *text) {
    return strcmp(json_string_at(object, key), text) == 0;
}
