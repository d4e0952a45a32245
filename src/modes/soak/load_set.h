// What a soak cycles through. All processes hold the same load set.
#ifndef MODES_SOAK_LOAD_SET_H
#define MODES_SOAK_LOAD_SET_H

#include "criteria/criteria.h"
#include "harness/measure/op_samples.h"
#include "harness/plan/plan.h"

enum { MAX_LOADS = 512 };

// Below this size an operation probes latency, and gets little of the time.
#define BULK_BYTES (64 * KIB)
// Such operations wander by this share on a healthy machine.
#define LATENCY_TOLERANCE 0.4

// One collective at one size and in one placement.
struct load {
    struct test_case test;
    bool grows;      // its size is still to be found, up to `test.bytes`
    bool sets_level; // the largest of its kind
    int ranks;       // of a group
    struct shape shape;
    size_t size;
    struct op_samples trials; // the counts of the operations that found the size
    struct {
        size_t size;
        double seconds; // or 0
    } smaller;          // the size that was tried before it

    // In process 0, for the first groups:
    struct ceiling ceiling; // of an operation that takes one second
    bool fills_nics;
};

struct load_set {
    struct plan plan;
    bool chosen[COLLECTIVE_COUNT]; // rather than only named by a criterion
    size_t min_bytes, max_bytes;   // 0 for the default sizes
    struct load *loads;
    size_t count;
};

// Needs no job. `criteria` add their collectives. Call load_set_free after an error too.
struct error *load_set_plan(struct load_set *load_set, const struct options *options,
                            const struct criteria *criteria);

// Lists the loads of the plan's series, for groups of `least_ranks` to `most_ranks`, and raises the
// plan's sizes to theirs. Without a back end, nothing is left out for its sake.
struct error *load_set_list(struct load_set *load_set, const struct criteria *criteria,
                            const struct backend *backend, bool on_gpus, int min_ranks,
                            int max_ranks);

void load_resize(struct load *load, size_t bytes);
// Once all sizes are final: drops loads that are there twice, and picks those that set the level.
void load_set_settle(struct load_set *load_set);

void load_set_free(struct load_set *load_set);

// "all_reduce 8 MiB", with whatever else tells it from the others. Free it.
char *load_name(const struct load_set *load_set, const struct load *load);
// `collective`, `size`, `type`, `op` and `placement`.
json_t *load_to_json(const struct load *load);
double load_busbw(const struct load *load, double seconds);

#endif
