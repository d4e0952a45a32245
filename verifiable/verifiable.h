// Test data: what each rank sends and what must arrive. Any element can be computed alone, in
// constant time, so no buffer of expected values exists. See doc/verification.md.
#ifndef VERIFIABLE_H
#define VERIFIABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VF_MAX_RANKS 131072

// In the order of `-d all`.
enum vf_type {
    VF_INT8,
    VF_UINT8,
    VF_INT32,
    VF_UINT32,
    VF_INT64,
    VF_UINT64,
    VF_HALF,
    VF_FLOAT,
    VF_DOUBLE,
    VF_BFLOAT16,
    VF_F8E4M3,
    VF_F8E5M2,
    VF_TYPE_COUNT
};

// In the order of `-o all`. VF_MULSUM scales even ranks by 1 and odd ranks by 2, then sums.
// VF_COPY is for collectives that only move data.
enum vf_op { VF_SUM, VF_PROD, VF_MAX, VF_MIN, VF_AVG, VF_MULSUM, VF_COPY, VF_OP_COUNT };

// The data of one operation.
struct vf_pattern {
    uint64_t seed;
    uint64_t operation; // a serial number: each value gives fresh data
    enum vf_type type;
    enum vf_op op;
    int ranks;
};

enum vf_view {
    VF_INPUT,  // what rank `from` sends
    VF_OUTPUT, // what arrives: that input, or for a reduction the result over all ranks
    VF_POISON  // for filling only: no element passes as VF_OUTPUT
};

// Stands for a sender or receiver that is not one rank.
#define VF_EVERY_RANK (-1)

// A run of elements that travels as one piece. Its data depends on `from`, `to` and the position
// in the block, never on `offset`.
struct vf_block {
    size_t offset; // in bytes from the buffer's start; a multiple of the element size
    size_t count;  // in elements
    int from;      // ignored for the output of a reduction
    int to;        // VF_EVERY_RANK where all receivers get the same data
};

// Accumulates over any number of checks; starts as VF_TALLY_CLEAN.
struct vf_tally {
    unsigned long long wrong; // elements
    unsigned long long first; // the lowest address of a wrong element
};
#define VF_TALLY_CLEAN ((struct vf_tally){0, ~0ULL})

// Names as nccl-tests spells them (VF_COPY is "none"), each list ending in NULL.
extern const char *const vf_type_names[VF_TYPE_COUNT + 1];
extern const char *const vf_op_names[VF_OP_COUNT + 1];

size_t vf_type_size(enum vf_type type);

// The bits of one element, zero-extended.
uint64_t vf_element(const struct vf_pattern *pattern, enum vf_view view,
                    const struct vf_block *block, size_t index);

// `buffer` is host memory, aligned to the element size at least.
void vf_fill(const struct vf_pattern *pattern, enum vf_view view, void *buffer,
             const struct vf_block *blocks, size_t block_count);
void vf_check(const struct vf_pattern *pattern, enum vf_view view, const void *buffer,
              const struct vf_block *blocks, size_t block_count, struct vf_tally *tally);

// vf_check, and vf_fill with the VF_INPUT of `next`, in one pass over memory. `next_blocks` lie
// where `blocks` do. Nothing is written from the first wrong element's neighbourhood on, nor at all
// unless the tally starts clean.
void vf_renew(const struct vf_pattern *pattern, enum vf_view view, void *buffer,
              const struct vf_block *blocks, size_t block_count, struct vf_tally *tally,
              const struct vf_pattern *next, const struct vf_block *next_blocks);

// How much a pattern's VF_OUTPUT can show. Both members are 0 where the result is 0 whatever the
// ranks send: an average of 8-bit elements over more ranks than the type can divide by. Such a
// result needs VF_POISON beforehand, and proves no more than that zeros were written.
struct vf_strength {
    unsigned fresh_bits;  // a stale or misplaced element passes once in 2^fresh_bits
    unsigned rank_period; // every rank takes part in any run of this many elements
};
struct vf_strength vf_strength_of(const struct vf_pattern *pattern);

// Which instructions vf_fill and vf_check use here: "avx512", "avx2" or "portable".
const char *vf_instruction_set(void);

#ifdef __cplusplus
}
#endif

#endif
