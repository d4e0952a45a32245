// A test case under way in this process. Internal to the harness.
#ifndef HARNESS_MEASURE_CASE_RUN_H
#define HARNESS_MEASURE_CASE_RUN_H

#include "harness/measure/worker.h"

// What to run, and what to keep of it beside the totals.
struct case_request {
    bool only_warms_up;
    bool keeps_each_op; // its time, where every operation is verified
    bool watches_cpu;
    struct sched_stats *sched_stats; // the main thread's, to follow it through each operation
};

struct case_run {
    struct case_request request;
    struct shape shape;
    struct worker *workers;
    int threads;
    struct rank_state *states;
    uint64_t wrong; // elements, over all ranks
};

uint64_t case_seed(const struct session *session, const struct comm *comm,
                   const struct test_case *test);

// All processes call it. Runs the test case in every thread, and reports any wrong data.
struct case_run run_case(const struct session *session, struct comm *comm,
                         const struct test_case *test, struct case_request request);
void case_run_free(const struct session *session, struct case_run *case_run);

#endif
