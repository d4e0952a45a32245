#ifndef MODES_SWEEP_SWEEP_H
#define MODES_SWEEP_SWEEP_H

#include "base/progress_line.h"
#include "harness/measure/measure.h"
#include "harness/network/network.h"
#include "harness/plan/plan.h"
#include "modes/sweep/nccl_table.h"

struct sweep {
    struct session *session;
    struct plan *plan;
    const char *program; // the name of a `_perf` run; or NULL
    struct comm comm;
    struct network network;
    struct footer footer; // of the collective under way
    struct memory_use memory_use;
    size_t *free_memory; // by rank, when it was last looked at
    struct progress progress;
    size_t rows_done, rows_planned; // 0 planned for an endless sweep
    bool moved_data;                // in the collective under way
    bool wrong_data, too_slow;
};

// Runs the plan and prints nccl-tests' output. `program` names a `_perf` run, and is NULL
// otherwise.
struct error *sweep_run(struct session *session, struct plan *plan, const char *program);

// One collective's warm-ups and rows.
struct error *sweep_series(struct sweep *sweep, const struct series *series, struct footer *footer);

#endif
