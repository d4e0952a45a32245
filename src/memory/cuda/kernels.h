// What the host and the fill and check kernels share.
#ifndef MEMORY_CUDA_KERNELS_H
#define MEMORY_CUDA_KERNELS_H

#include "verifiable/verifiable.h"

#ifdef __cplusplus
extern "C" {
#endif

// A thread takes one chunk at a time, so a thread block takes one tile at a time.
enum { CHUNK_BYTES = 16, TILE_CHUNKS = 256, TILE_BYTES = CHUNK_BYTES * TILE_CHUNKS };

// A block of test data that is not empty. The tiles of a launch are numbered through all of its
// pieces and shared out evenly, however unequal the pieces are.
struct piece {
    uint64_t offset, bytes;
    uint64_t first_tile;
    int from, to;
};

struct kernel_arguments {
    struct vf_pattern pattern;
    enum vf_view view;
    unsigned char *buffer;
    struct piece first_piece;   // a launch of one piece needs no list
    const struct piece *pieces; // all of them, if there are more
    uint64_t piece_count;
    uint64_t tile_count;
    uint64_t tiles_per_block;
    unsigned long long *tiles_done; // the host's proof that the kernel ran to its end
    struct vf_tally *tally;         // for checks
};

// For cudaLaunchKernel, with TILE_CHUNKS threads in a block.
extern const void *const fill_kernel;
extern const void *const check_kernel;

#ifdef __cplusplus
}
#endif

#endif
