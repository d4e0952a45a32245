// A replay's records as text, with `prefix` before each line. The results are the caller's to free.
#ifndef RECORDS_OUTPUT_REPLAY_TEXT_H
#define RECORDS_OUTPUT_REPLAY_TEXT_H

#include "records/records.h"
#include "records/replay.h"

// From the run record's `workload`.
char *replay_plan_text(const json_t *workload, const char *prefix);
char *replay_outcome_text(const struct replay_record *replay, const char *prefix);

#endif
