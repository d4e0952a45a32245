// Blame from stored runs of two hosts each.
#include "report/report.h"

void report_judge_pairs(struct report *report)
{
    (void)report;
}
