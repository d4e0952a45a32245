// A driver: which block goes from which rank to which, and the bus factor. Nothing else.
#ifndef COLLECTIVES_COLLECTIVE_H
#define COLLECTIVES_COLLECTIVE_H

#include "collectives/layout.h"
#include "collectives/traffic.h"

struct shape {
    int ranks;
    int root;       // -1 unless the collective has one
    size_t element; // bytes
    size_t count;   // the table's count column
    const struct traffic *traffic;
};

// A rank's blocks lie packed in the order of its peers, in both buffers.
struct collective {
    const char *name;
    enum primitive primitive;
    bool reduces;
    bool rooted;
    bool shared_out;   // the size is shared out among the ranks: count is one rank's part
    bool personal;     // a sender has a block for each receiver, not one for all
    bool shows_op;     // prints -o although it does not reduce
    bool uses_traffic; // follows struct traffic

    // Elements that go from one rank to another, or to itself.
    size_t (*block)(const struct shape *shape, int from, int to);
    double (*bus_factor)(int ranks);

    // Optional: the table's size column, where that is not simply all of `count`.
    size_t (*size)(const struct shape *shape);
    // Optional: the part of the size that counts towards algbw.
    double (*algorithm_factor)(int ranks);
    // Optional: adds the transfers, where blocks do not travel directly.
    void (*route)(const struct shape *shape, struct layout *layout);
};

#define COLLECTIVE_COUNT 11
extern const struct collective *const collectives[COLLECTIVE_COUNT];
extern const struct collective pairs, stage_transfer;

// In any letter case, and with or without underscores: "AllToAll" is "alltoall".
const struct collective *collective_named(const char *name, size_t length);

// Its place in `collectives`.
size_t collective_index(const struct collective *collective);

// The shape for a requested size, rounded down as nccl-tests rounds it.
struct shape shape_for(const struct collective *collective, size_t bytes, enum vf_type type,
                       int ranks, int root, const struct traffic *traffic);
size_t shape_size(const struct collective *collective, const struct shape *shape);

// In GB/s; 0 without a time.
double algorithm_bandwidth(const struct collective *collective, int ranks, size_t size,
                           double time_us);
double bus_bandwidth(const struct collective *collective, int ranks, size_t size, double time_us);

void layout_build(struct layout *layout, const struct collective *collective,
                  const struct shape *shape, enum vf_type type, enum vf_op op, int rank);
void layout_add_transfer(struct layout *layout, struct layout_transfer transfer);
void layout_free(struct layout *layout);

// Pieces that drivers share.
size_t block_between_all(const struct shape *shape, int from, int to);
size_t block_from_root(const struct shape *shape, int from, int to);
size_t block_to_root(const struct shape *shape, int from, int to);
double factor_one(int ranks);
double factor_others(int ranks); // (n - 1) / n: a rank's own block does not travel

#endif
