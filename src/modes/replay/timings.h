// Where a step's time goes, and how that is told.
#ifndef MODES_REPLAY_TIMINGS_H
#define MODES_REPLAY_TIMINGS_H

#include "modes/replay/replay_comms.h"

// The groups of one kind that make the same calls, by the time of all of those.
struct ranking {
    int slowest; // or NOBODY if there are no calls
    int groups;  // that it was compared with, itself included
    double slowest_seconds, median_seconds;
};

struct replay_timings {
    const struct schedule *schedule;
    double *steps; // seconds
    size_t step_count;
    double compute_seconds; // in each of them
    // By action. A call's time is its slowest group's, in a mean step.
    double *seconds;
    uint64_t *wrong;
    uint64_t verified_steps;
    struct ranking rankings[GROUP_KIND_COUNT];
};

struct replay_timings timings_new(const struct schedule *schedule);
void timings_free(struct replay_timings *timings);

// All processes call these: after each step whose time counts, and then once. Only process 0's
// timings is complete.
void timings_add_step(struct replay_timings *timings, const struct replay_comms *replay_comms,
                      double seconds);
void timings_close(struct replay_timings *timings, const struct replay_comms *replay_comms);

// Calls that count as one. `first` is the first in the file.
struct op_total {
    const struct action *first;
    const struct scheduled_op *entry;
    size_t calls;
    double bytes, seconds;
    uint64_t wrong;
};

// As for qsort. `by_traffic` tells group kinds, collectives and overlapping calls apart.
typedef int op_total_order(const void *left, const void *right);
op_total_order by_traffic, by_traffic_and_size;

// Sorts the calls, and sums up those that are equal. The caller frees them.
struct op_total *timings_fold(const struct replay_timings *timings, op_total_order *order,
                              size_t *count);
double op_total_busbw(const struct op_total *total);

#endif
