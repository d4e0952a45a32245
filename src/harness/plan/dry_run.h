// --dry-run: the rows that a sweep would run and the memory that it would take.
#ifndef HARNESS_PLAN_DRY_RUN_H
#define HARNESS_PLAN_DRY_RUN_H

#include "harness/plan/plan.h"

// Prints the plan and the memory per rank.
struct error *sweep_dry_run(struct plan *plan);

// Parts of any dry run. dry_run_begin prints the first line, and returns false in a launcher's
// other processes, which stay quiet.
int dry_run_ranks(const struct options *options);
bool dry_run_begin(int ranks);
void dry_run_print_memory(const struct plan *plan, int ranks);

static inline bool dry_run_on_gpus(const struct options *options)
{
    return options_backend(options)->needed_memory || options->buffers > 0;
}

#endif
