// Launches the fill and check kernels on one stream and keeps their tallies. The stream's device
// must be current for every call.
#ifndef MEMORY_CUDA_VERIFIER_H
#define MEMORY_CUDA_VERIFIER_H

#include "memory/cuda/runtime.h"

struct verifier;

// Sets `*verifier`, for verifier_close, even when it fails.
struct error *verifier_open(struct verifier **verifier, int device_index, cudaStream_t stream);
void verifier_close(struct verifier *verifier);

struct error *verifier_fill(struct verifier *verifier, const struct region *region);
struct error *verifier_check(struct verifier *verifier, const struct region *region,
                             enum tally tally);

// Waits for the stream. Fails unless every fill and check so far has covered all of its data.
struct error *verifier_collect(struct verifier *verifier, struct vf_tally tallies[TALLY_COUNT]);

#endif
