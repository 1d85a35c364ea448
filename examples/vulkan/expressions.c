#include "expressions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const Extent *find_extent(const Scope *scope, const char *name) {
    for (size_t n = 0; n < scope->extent_count; n++) {
        if (strcmp(scope->extents[n].name, name) == 0) return &scope->extents[n];
    }
    return NULL;
}

static double look_up(const Scope *scope, const Json *name) {
    const char *text = name->text;
    if (text[0] == '$' && text[1] && !text[1 + strspn(text + 1, "0123456789")]) {
        unsigned long long term = strtoull(text + 1, NULL, 10);
        if (term < scope->term_count) return scope->terms[term];
    }
    const Extent *extent = find_extent(scope, text);
    if (!extent) json_fail(name, "is \"%s\", which is no dimension or earlier term", text);
    return extent->value;
}

static bool is(const Json *op, const char *name) { return strcmp(op->text, name) == 0; }

static double apply_to_one(const Json *op, double a) {
    union {
        float real;
        uint32_t bits;
    } single = {(float)a};
    union {
        double real;
        uint64_t bits;
    } wide = {a};
    if (is(op, "float32")) return single.bits;
    if (is(op, "float64_low")) return (uint32_t)wide.bits;
    if (is(op, "float64_high")) return (uint32_t)(wide.bits >> 32);
    if (is(op, "bit_length")) {
        int length;
        frexp((double)json_whole(op->parent->items[1], a, 0, MOST_EXACT), &length);
        return length;
    }
    json_fail(op, "is \"%s\", which is no operator of one operand", op->text);
}

static double apply_to_two(const Json *op, double a, double b) {
    if (is(op, "+")) return a + b;
    if (is(op, "-")) return a - b;
    if (is(op, "*")) return a * b;
    if (is(op, "/")) return a / b;
    if (is(op, "//")) return floor(a / b);
    if (is(op, "%")) return a - b * floor(a / b);
    if (is(op, "pow")) return pow(a, b);
    if (is(op, "min")) return a < b || isnan(a) ? a : b;
    if (is(op, "max")) return a > b || isnan(a) ? a : b;
    if (is(op, "<=")) return a <= b;
    if (is(op, "==")) return a == b;
    json_fail(op, "is \"%s\", which is no operator of two operands", op->text);
}

double evaluate(const Scope *scope, const Json *expression) {
    if (expression->type == JSON_NUMBER) return expression->number;
    if (expression->type == JSON_STRING) return look_up(scope, expression);
    const Json **items = expression->items;
    bool has_operands = expression->count == 2 || expression->count == 3;
    if (expression->type != JSON_ARRAY || !has_operands || items[0]->type != JSON_STRING) {
        json_fail(expression, "is not a number, a name, or an operator with its operands");
    }
    double first = evaluate(scope, items[1]);
    if (expression->count == 2) return apply_to_one(items[0], first);
    return apply_to_two(items[0], first, evaluate(scope, items[2]));
}

bool evaluate_truth(const Scope *scope, const Json *expression) {
    double value = evaluate(scope, expression);
    if (isnan(value)) json_fail(expression, "is NaN, and so neither true nor false");
    return value != 0;
}

uint64_t evaluate_whole(const Scope *scope, const Json *expression, uint64_t least, uint64_t most) {
    return json_whole(expression, evaluate(scope, expression), least, most);
}

uint32_t *evaluate_words(const Scope *scope, const Json *object, const char *key, uint64_t size) {
    size_t count = size / sizeof(uint32_t);
    const Json **items = json_items_at(object, key, count);
    uint32_t *words = allocate(count, sizeof *words);
    for (size_t n = 0; n < count; n++) {
        double value = evaluate(scope, items[n]);
        uint64_t magnitude = json_whole(items[n], fabs(value), 0, MOST_EXACT);
        words[n] = (uint32_t)(value < 0 ? 0 - magnitude : magnitude);
    }
    return words;
}
