// A replay's plan and outcome, as records and as text. The text is made from the records, so that a
// stored run reads the same.
#ifndef MODES_REPLAY_SUMMARY_H
#define MODES_REPLAY_SUMMARY_H

#include "modes/replay/timings.h"
#include "records/replay.h"

// The run record's `workload`. Free it as a replay_plan_type.
struct replay_plan summary_plan(const struct schedule *schedule, const char *path, bool computes);

// Without a job, as in a dry run, it has no times. The caller frees it.
struct replay_record summary_outcome(const struct replay_timings *timings, const struct job *job);

// A `result` for each group kind, collective and size.
void summary_write_results(const struct replay_timings *timings, struct recorder *recorder);

#endif
