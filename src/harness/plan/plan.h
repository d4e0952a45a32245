// What a sweep will run: collectives, types, ops, roots and sizes.
#ifndef HARNESS_PLAN_PLAN_H
#define HARNESS_PLAN_PLAN_H

#include "harness/buffers.h"

// One collective's part. Loops nest as type, op, root, cycle, size, placement.
struct series {
    const struct collective *collective;
    bool runs[VF_TYPE_COUNT][VF_OP_COUNT];
};

struct plan {
    const struct options *options;
    struct series series[COLLECTIVE_COUNT];
    int series_count;
    bool all_collectives;
    struct traffic traffic;
    size_t min_bytes, max_bytes; // as far as memory allows
};

// `names` is a list with commas, or "all".
struct error *plan_make(struct plan *plan, const struct options *options, const char *names);
// Unless it has that collective.
void plan_add_series(struct plan *plan, const struct collective *collective);
void plan_free(struct plan *plan);

bool plan_uses_traffic(const struct plan *plan);
// Reads the matrix file, if the plan needs one.
struct error *plan_read_matrix(struct plan *plan);
// Checks roots and the matrix against a group of `ranks`.
struct error *plan_check_ranks(const struct plan *plan, int ranks);

// 0 after the last size.
size_t plan_next_size(const struct plan *plan, size_t bytes);
size_t plan_size_count(const struct plan *plan);
bool plan_has_placement(const struct plan *plan, bool in_place);

// Walks a series' types, ops and roots. Start with `test` zeroed.
bool series_next(const struct plan *plan, const struct series *series, int ranks,
                 struct test_case *test);

// Raises `needs` to what `rank` of `ranks` must allocate to run a series up to `max_bytes`.
void series_needs(const struct plan *plan, const struct series *series, size_t max_bytes, int rank,
                  int ranks, const struct buffer_options *buffer_options, size_t needs[ROLE_COUNT]);

#endif
