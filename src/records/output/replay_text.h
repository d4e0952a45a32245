// A replay's records as text, with `prefix` before each line. The results are the caller's to free.
#ifndef RECORDS_OUTPUT_REPLAY_TEXT_H
#define RECORDS_OUTPUT_REPLAY_TEXT_H

#include "records/replay.h"
#include "records/run_record.h"

// From the run record's `workload`.
char *replay_plan_text(const struct replay_plan *plan, const char *prefix);
char *replay_outcome_text(const struct replay_record *replay, const char *prefix);

#endif
