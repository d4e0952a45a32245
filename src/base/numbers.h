// Small arithmetic that many files need.
#ifndef BASE_NUMBERS_H
#define BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

// In place of a rank, a host or another index.
#define NOBODY (-1)

// No size may exceed this (1 PiB), so sums of a few thousand sizes cannot wrap.
#define LARGEST_SIZE ((size_t)1 << 50)

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

// These two stick at SIZE_MAX, which no memory budget and no size limit admits.
static inline size_t add_sizes(size_t a, size_t b)
{
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t multiply_sizes(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

// Folds `value` into a running hash. Not for secrets.
static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 1;
    return hash ^ (hash >> 29);
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = hash_add(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}

#endif
