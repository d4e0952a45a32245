// Runs a step with every operation verified, and keeps each operation's figures.
#ifndef HARNESS_MEASURE_OP_SAMPLES_H
#define HARNESS_MEASURE_OP_SAMPLES_H

#include "harness/comm.h"
#include "harness/measure/op_sample.h"
#include "harness/measure/sched_stats.h"
#include "harness/measure/test_case.h"

struct laps {
    struct lap *each; // the caller's, with room for the step's iterations
    size_t count;
    uint64_t verified, wrong; // operations, and elements over all ranks
};

static inline void laps_count_in(struct laps *sum, const struct laps *more)
{
    sum->count += more->count;
    sum->verified += more->verified;
    sum->wrong += more->wrong;
}

// All processes call it and get the same figures, but for `cycle`, which is their own. That costs
// two reductions a step. Wrong data is reported as it is found.
void measure_laps(const struct session *session, struct team *team, const struct step *step,
                  struct attendance *attendance, struct laps *laps);

#endif
