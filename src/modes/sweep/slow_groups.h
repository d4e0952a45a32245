// Names the group of NCCL_TESTS_SPLIT that the table's mean over all groups would hide.
#ifndef MODES_SWEEP_SLOW_GROUPS_H
#define MODES_SWEEP_SLOW_GROUPS_H

#include "harness/measure/measure.h"

// Starts zeroed. Only process 0 fills it.
struct slow_groups {
    struct group_lag *each;
    int count;
    size_t measurements;
};

void slow_groups_add(struct slow_groups *groups, const struct measurement *measurement);
// Reports, once each, the groups that were slow in the latest measurements.
void slow_groups_report(struct slow_groups *groups, const struct session *session);
void slow_groups_free(struct slow_groups *groups);

#endif
