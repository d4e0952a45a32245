// Process 0's part in a soak: it decides what all do next, and keeps the timeline.
#ifndef MODES_SOAK_SCHEDULER_H
#define MODES_SOAK_SCHEDULER_H

#include "harness/measure/op_samples.h"
#include "modes/soak/timeline.h"

// Plain data, so that it can travel between processes.
struct soak_order {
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
};

struct leader;

// From here on, a run that ends early has its summary too.
struct leader *leader_start(const struct session *session, const struct mix *mix,
                            const struct criteria *criteria, bool can_diagnose);

struct soak_order leader_next(struct leader *leader);

// What came of each order.
void leader_ran(struct leader *leader, const struct soak_order *order, struct laps *laps);
void leader_counted(struct leader *leader, const struct movement *moved, struct watch_totals totals,
                    double seconds);
// After new groups, or after a `diagnosis`.
void leader_resume(struct leader *leader, const struct diagnosis *diagnosis);

// Prints the summary, frees the leader, and returns a failed write if there was one. `error` is
// what cut the soak short, or NULL.
struct error *leader_finish(struct leader *leader, const struct error *error, size_t *faults,
                            size_t *doubts);

#endif
