#ifndef CHECK_H
#define CHECK_H

#include "bundle.h"

/* Runs each of its test vectors, and prints how many values were right. A wrong one fails. */
void check_bundle(const Bundle *bundle);

#endif
