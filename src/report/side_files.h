// Files that hold no run. Most are what a job leaves beside its log; some are all that is left of
// one.
#ifndef REPORT_SIDE_FILES_H
#define REPORT_SIDE_FILES_H

#include "report/report.h"

// Takes those that stand for a missing run out of `side_files`, and makes the report incomplete for
// each. `copy` gets them too, and may be NULL.
void report_find_missing_runs(struct report *report, const struct sink *copy);

#endif
