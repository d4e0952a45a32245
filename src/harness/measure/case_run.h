// A step under way in this process. Internal to the harness.
#ifndef HARNESS_MEASURE_CASE_RUN_H
#define HARNESS_MEASURE_CASE_RUN_H

#include "harness/measure/worker.h"

typedef struct error *shift_task(struct worker *worker, void *context);

struct shift {
    shift_task *task;
    void *context;
    struct shape shape;
    struct worker *workers;
    int threads;
    struct share *shares;
};

uint64_t step_seed(const struct session *session, const struct team *team, const struct step *step);

// Runs `task` in every thread, on the step's layouts.
struct shift shift_run(const struct session *session, struct team *team, const struct step *step,
                       shift_task *task, void *context);
void shift_free(const struct session *session, struct shift *shift);

#endif
