// A test case under way in this process. Internal to the harness.
#ifndef HARNESS_MEASURE_CASE_RUN_H
#define HARNESS_MEASURE_CASE_RUN_H

#include "harness/measure/worker.h"

typedef struct error *case_run_task(struct worker *worker, void *context);

struct case_run {
    case_run_task *task;
    void *context;
    struct shape shape;
    struct worker *workers;
    int threads;
    struct rank_state *states;
};

uint64_t case_seed(const struct session *session, const struct comm *comm,
                   const struct test_case *test);

// Runs `task` in every thread, on the test case's layouts.
struct case_run run_case(const struct session *session, struct comm *comm,
                         const struct test_case *test, case_run_task *task, void *context);
void case_run_free(const struct session *session, struct case_run *case_run);

#endif
