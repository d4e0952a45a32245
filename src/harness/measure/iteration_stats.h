// The statistics of single iterations (-I).
#ifndef HARNESS_MEASURE_ITERATION_STATS_H
#define HARNESS_MEASURE_ITERATION_STATS_H

#include "harness/measure/case_run.h"

// All processes call it, after a run that kept each iteration's time.
void iteration_stats_gather(const struct session *session, const struct case_run *case_run,
                            struct iteration_stats *iteration_stats);

#endif
