/* The extents of one run, and a manifest's arithmetic on them. */
#ifndef EXPRESSIONS_H
#define EXPRESSIONS_H

#include "json.h"

typedef struct {
    const char *name;
    double value;
} Extent;

/* What the names in an expression stand for. */
typedef struct {
    Extent *extents;
    size_t extent_count;
    double *terms; /* those of the variant that have been worked out */
    size_t term_count;
} Scope;

/* NULL if it has none of that name. */
const Extent *find_extent(const Scope *scope, const char *name);
double evaluate(const Scope *scope, const Json *expression);
bool evaluate_truth(const Scope *scope, const Json *expression);
uint64_t evaluate_whole(const Scope *scope, const Json *expression, uint64_t least, uint64_t most);
/* The list under `key`, each modulo 2^32. It must fill `size` bytes. */
uint32_t *evaluate_words(const Scope *scope, const Json *object, const char *key, uint64_t size);

#endif
