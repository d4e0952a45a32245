// Process 0's part in a soak: it decides what all do next, and keeps the timeline.
#ifndef MODES_SOAK_SCHEDULER_H
#define MODES_SOAK_SCHEDULER_H

#include "harness/measure/op_samples.h"
#include "modes/soak/timeline.h"

// Plain data, so that it can travel between processes.
struct soak_request {
    enum soak_task {
        TASK_RUN,
        TASK_WARM_UP,
        TASK_COUNTERS,
        TASK_DRAW,
        TASK_DIAGNOSE,
        TASK_STOP
    } task;
    size_t load;
    uint64_t count;
    uint64_t draw; // the groups to form; the first are 0
};

struct scheduler;

// From here on, a run that ends early has its summary too.
struct scheduler *scheduler_start(const struct soak_setup *setup);

struct soak_request scheduler_next(struct scheduler *scheduler);

// What came of each request.
void scheduler_ran(struct scheduler *scheduler, const struct soak_request *request,
                   struct op_samples *samples);
void scheduler_counted(struct scheduler *scheduler, const struct counter_deltas *deltas,
                       struct counter_totals totals, double seconds);
// After new groups, or after a `diagnosis`.
void scheduler_resume(struct scheduler *scheduler, const struct diagnosis *diagnosis);

// Only for a caller without a watchdog.
const struct timeline *scheduler_timeline(const struct scheduler *scheduler);

// Prints the summary, frees the scheduler, and returns a failed write if there was one. `error` is
// what cut the soak short, or NULL.
struct error *scheduler_finish(struct scheduler *scheduler, const struct error *error);

#endif
