// How alltoallv's bytes are spread over the pairs of ranks.
#ifndef COLLECTIVES_TRAFFIC_H
#define COLLECTIVES_TRAFFIC_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// A rank's share of a size is a multiple of this many bytes, as in nccl-tests.
#define BLOCK_ALIGNMENT 16

#define MATRIX_MAX_DIMENSION 16384
#define MATRIX_MAX_FILE ((size_t)2 << 30)

struct traffic {
    double spread;    // without a matrix: 0 gives equal blocks, 1 the steepest ramp
    uint64_t *matrix; // bytes from row to column, scaled and rounded; or NULL
    int dimension;
    const int *targets; // for `pairs`: the rank that each sends to, or -1
};

// Reads a square matrix from `text`, which it cuts up. The caller frees traffic->matrix.
struct error *traffic_parse_matrix(struct traffic *traffic, char *text, double scale);

// The numbers that `matrix` holds: its cells, and then traffic_busiest for each number of ranks.
static inline size_t traffic_matrix_length(int dimension)
{
    return (size_t)dimension * ((size_t)dimension + 1);
}

size_t traffic_bytes(const struct traffic *traffic, int from, int to);
// The most that any of the first `ranks` ranks sends to them, or receives from them.
size_t traffic_busiest(const struct traffic *traffic, int ranks);

#endif
