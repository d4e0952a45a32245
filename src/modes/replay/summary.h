// A replay's plan and outcome, as records and as text. The text is made from the records, so that a
// stored run reads the same.
#ifndef MODES_REPLAY_SUMMARY_H
#define MODES_REPLAY_SUMMARY_H

#include "modes/replay/timings.h"

// The run record's `workload`.
json_t *review_plan(const struct score *score, const char *path, bool computes);

// The `replay` record. Without a job, as in a dry run, it has no times.
json_t *review_outcome(const struct account *account, const struct job *job);

// A `result` for each group kind, collective and size.
void review_write_results(const struct account *account, struct recorder *recorder);

#endif
