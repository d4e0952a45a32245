// Holds the runs that have few or no like ones against most runs on as many hosts.
#ifndef REPORT_LONE_RUNS_H
#define REPORT_LONE_RUNS_H

#include "report/norms.h"
#include "report/report.h"

// Sets a doubt in `lags`, which is by run, for each that is far slower.
void find_lone_lags(const struct report *report, struct lag *lags);

#endif
