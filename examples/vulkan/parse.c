/* From JSON text to its values. */
#include <stdlib.h>
#include <string.h>

#include "json.h"

#define SPACE " \t\r\n"
#define DIGITS "0123456789"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define DEEPEST_NESTING 256

typedef struct {
    const char *start, *at;
} Cursor;

static _Noreturn void malformed(const Cursor *cursor) {
    fail("the manifest is not valid JSON in UTF-8, at byte %td", cursor->at - cursor->start);
}

static bool accept(Cursor *cursor, const char *wanted) {
    cursor->at += strspn(cursor->at, SPACE);
    if (strncmp(cursor->at, wanted, strlen(wanted)) != 0) return false;
    cursor->at += strlen(wanted);
    return true;
}

static void expect(Cursor *cursor, const char *wanted) {
    if (!accept(cursor, wanted)) malformed(cursor);
}

static bool skip_one_of(Cursor *cursor, const char *characters) {
    bool is_there = *cursor->at && strchr(characters, *cursor->at);
    cursor->at += is_there;
    return is_there;
}

static void skip_digits(Cursor *cursor) {
    if (!skip_one_of(cursor, DIGITS)) malformed(cursor);
    cursor->at += strspn(cursor->at, DIGITS);
}

static double parse_number(Cursor *cursor) {
    const char *start = cursor->at;
    skip_one_of(cursor, "-");
    if (!skip_one_of(cursor, "0")) skip_digits(cursor);
    if (skip_one_of(cursor, ".")) skip_digits(cursor);
    if (skip_one_of(cursor, "eE")) {
        skip_one_of(cursor, "+-");
        skip_digits(cursor);
    }
    return strtod(start, NULL);
}

/* One UTF-16 unit, as in \u00e9. */
static uint32_t parse_unit(Cursor *cursor) {
    char digits[5] = "";
    if (!skip_one_of(cursor, "\\") || !skip_one_of(cursor, "u")) malformed(cursor);
    for (size_t n = 0; n < 4; n++) {
        digits[n] = *cursor->at;
        if (!skip_one_of(cursor, DIGITS "abcdefABCDEF")) malformed(cursor);
    }
    return (uint32_t)strtoul(digits, NULL, 16);
}

static uint32_t parse_escape(Cursor *cursor) {
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *letter = strchr(LETTERS, cursor->at[1]);
    if (letter && *letter) {
        cursor->at += 2;
        return (uint32_t)MEANINGS[letter - LETTERS];
    }
    uint32_t code = parse_unit(cursor);
    bool starts_pair = code >> 10 == 0xD800 >> 10 && strncmp(cursor->at, "\\u", 2) == 0;
    if (starts_pair) return 0x10000 + ((code & 0x3FF) << 10 | (parse_unit(cursor) & 0x3FF));
    return code ? code : 0xFFFD; /* a zero would cut the string short */
}

static char *append_utf8(char *end, uint32_t code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *end++ = (char)((more ? 0xFF80 >> more : 0) | code >> 6 * more);
    while (more--) *end++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return end;
}

static const char *rest_of_string(Cursor *cursor) {
    size_t length = 0;
    for (const char *text = cursor->at; text[length] != '"'; length++) {
        if (text[length] == '\\') length++;
        if ((uint8_t)text[length] < ' ') malformed(cursor);
    }
    char *string = allocate(length + 1, 1), *end = string; /* no escape grows */
    while (!skip_one_of(cursor, "\"")) {
        if (*cursor->at == '\\') {
            end = append_utf8(end, parse_escape(cursor));
        } else {
            *end++ = *cursor->at++;
        }
    }
    return string;
}

static void parse_value(Cursor *cursor, Json *value, int depth);

static void parse_items(Cursor *cursor, Json *parent, const char *closing, int depth) {
    size_t capacity = 0;
    if (accept(cursor, closing)) return;
    do {
        Json *item = allocate(1, sizeof *item);
        *item = (Json){.parent = parent, .index = parent->count};
        if (parent->type == JSON_OBJECT) {
            expect(cursor, "\"");
            item->key = rest_of_string(cursor);
            expect(cursor, ":");
        }
        if (parent->count == capacity) {
            capacity = 2 * capacity + 1;
            parent->items = realloc(parent->items, capacity * sizeof *parent->items);
            if (!parent->items) fail("out of host memory");
        }
        parent->items[parent->count++] = item;
        parse_value(cursor, item, depth + 1);
    } while (accept(cursor, ","));
    expect(cursor, closing);
}

static void parse_value(Cursor *cursor, Json *value, int depth) {
    if (depth > DEEPEST_NESTING) fail("the manifest is nested over %d deep", DEEPEST_NESTING);
    if (accept(cursor, "\"")) {
        value->type = JSON_STRING;
        value->text = rest_of_string(cursor);
    } else if (accept(cursor, "[")) {
        value->type = JSON_ARRAY;
        parse_items(cursor, value, "]", depth);
    } else if (accept(cursor, "{")) {
        value->type = JSON_OBJECT;
        parse_items(cursor, value, "}", depth);
    } else if (accept(cursor, "true") || accept(cursor, "false")) {
        value->type = JSON_BOOLEAN;
    } else if (!accept(cursor, "null")) {
        value->type = JSON_NUMBER;
        value->number = parse_number(cursor);
    }
}

const Json *json_parse(Bytes text) {
    Cursor cursor = {(const char *)text.data, (const char *)text.data};
    Json *root = allocate(1, sizeof *root);
    accept(&cursor, BYTE_ORDER_MARK);
    parse_value(&cursor, root, 0);
    cursor.at += strspn(cursor.at, SPACE);
    if (cursor.at != cursor.start + text.size) malformed(&cursor);
    return root;
}
