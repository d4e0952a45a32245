// Runs a test case with every operation verified, and keeps each operation's figures.
#ifndef HARNESS_MEASURE_OP_SAMPLES_H
#define HARNESS_MEASURE_OP_SAMPLES_H

#include "harness/comm.h"
#include "harness/measure/op_sample.h"
#include "harness/measure/sched_stats.h"
#include "harness/measure/test_case.h"

struct op_samples {
    struct op_sample *each; // the caller's, with room for the test case's iterations
    size_t count;
    uint64_t verified, wrong; // operations, and elements over all ranks
};

static inline void op_samples_count_in(struct op_samples *sum, const struct op_samples *more)
{
    sum->count += more->count;
    sum->verified += more->verified;
    sum->wrong += more->wrong;
}

// All processes call it and get the same figures, but for `cycle`, which is their own. That costs
// three reductions a test case. Wrong data is reported as it is found.
void measure_op_samples(const struct session *session, struct comm *comm,
                        const struct test_case *test, struct sched_stats *sched_stats,
                        struct op_samples *samples);

#endif
