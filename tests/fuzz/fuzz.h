// What every target defines, and what most need.
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The input as a string that a parser may cut up. Free it.
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return memcpy(NEW(char, size + 1), data, size);
}

// For what must hold of anything that a parser accepts.
static inline void fuzz_require(bool holds)
{
    if (!holds)
        abort();
}

#endif
