// What the GPU test programs share.
#ifndef TESTS_GPU_SUPPORT_H
#define TESTS_GPU_SUPPORT_H

#include "memory/device.h"

enum { EXIT_SKIPPED = 77 };

// Ends the program on an error.
void must(struct error *error);

// The first GPU, and a buffer on it.
void *open_gpu(struct device *device, size_t bytes);
void close_gpu(struct device *device, void *buffer);

// Checks the region and waits for its tally. The other tallies must stay clean.
struct vf_tally check_on_gpu(struct device *device, const struct region *region, enum tally tally);

#endif
