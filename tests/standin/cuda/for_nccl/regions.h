// The address space that NCCL allocates for itself. Only host memory has pages behind it, so that
// the gigabytes of its device buffers cost nothing. All need the lock.
#ifndef TESTS_STANDIN_CUDA_FOR_NCCL_REGIONS_H
#define TESTS_STANDIN_CUDA_FOR_NCCL_REGIONS_H

#include "tests/standin/standin.h"

enum { GRANULE = 2 << 20 };

struct region {
    char *base;
    size_t bytes;
    int device;
    bool is_virtual; // from the cuMem calls
    struct region *next;
};

// Addresses that fault when touched; NULL if there is no room.
char *reserve_addresses(size_t bytes);
void add_region(char *base, size_t bytes, bool is_virtual);
// Forgets each region that starts in the range.
void drop_regions(const char *base, size_t bytes);
// Also finds the product's allocations. `base` is NULL for any other pointer.
struct region region_of(const void *pointer);

#endif
