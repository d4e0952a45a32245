// Finds a message size that takes long enough to be measured well.
#ifndef HARNESS_MEASURE_SIZE_SEARCH_H
#define HARNESS_MEASURE_SIZE_SEARCH_H

#include <stdbool.h>

#include "base/numbers.h"

// Runs a size, and says whether it will do.
typedef bool size_trial(void *context, size_t bytes);

// Doubles the size from `first` until it will do or has reached `last`, and returns it.
static inline size_t find_size(size_t first, size_t last, size_trial *will_do, void *context)
{
    size_t bytes = min_size(first, last);
    while (!will_do(context, bytes) && bytes < last)
        bytes = min_size(2 * bytes, last);
    return bytes;
}

#endif
