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

struct account {
    const struct score *score;
    double *steps; // seconds
    size_t step_count;
    double compute_seconds; // in each of them
    // By action. A call's time is its slowest group's, in a mean step.
    double *seconds;
    uint64_t *wrong;
    uint64_t verified_steps;
    struct ranking rankings[GROUP_KIND_COUNT];
};

struct account account_new(const struct score *score);
void account_free(struct account *account);

// All processes call these: after each step whose time counts, and then once. Only process 0's
// account is complete.
void account_add_step(struct account *account, const struct troupe *troupe, double seconds);
void account_close(struct account *account, const struct troupe *troupe);

// Calls that count as one. `first` is the first in the file.
struct heading {
    const struct action *first;
    const struct entry *entry;
    size_t calls;
    double bytes, seconds;
    uint64_t wrong;
};

// As for qsort. `by_traffic` tells group kinds, collectives and overlapping calls apart.
typedef int heading_order(const void *left, const void *right);
heading_order by_traffic, by_traffic_and_size;

// Sorts the calls, and sums up those that are equal. The caller frees them.
struct heading *account_fold(const struct account *account, heading_order *order, size_t *count);
double heading_busbw(const struct heading *heading);

#endif
