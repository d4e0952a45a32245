// The calls of a sequence that run beside the rest, in order among themselves. Internal to the
// harness.
#ifndef HARNESS_MEASURE_SEQUENCE_OVERLAP_H
#define HARNESS_MEASURE_SEQUENCE_OVERLAP_H

#include "harness/measure/sequence.h"
#include "harness/measure/worker.h"

// A item that is ready to run.
struct prepared_item {
    struct sequence_item *item;
    struct worker worker;
    struct rank_state state;
    struct call call;
};

struct overlap {
    const struct backend *backend;
    struct prepared_item **prepared_items; // with room for all
    size_t count, started, ended;
    double started_at; // of the last to start
};

// Hands the call to its endpoint.
struct error *item_prepare(struct prepared_item *prepared);
// Adds the item's origin to an error, if there is one.
struct error *item_error(const struct prepared_item *prepared, struct error *error);

struct error *overlap_add(struct overlap *overlap, struct prepared_item *prepared);
// Lets the library make progress, and starts the next call once one has ended.
struct error *overlap_advance(struct overlap *overlap);
// Once all have ended: gives each item its time.
struct error *overlap_read_times(const struct overlap *overlap);

static inline bool overlap_is_busy(const struct overlap *overlap)
{
    return overlap->ended < overlap->count;
}

#endif
