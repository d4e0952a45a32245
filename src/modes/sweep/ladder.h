// The scale ladder: a sweep over disjoint groups of hosts, one at a time and all at once.
#ifndef MODES_SWEEP_LADDER_H
#define MODES_SWEEP_LADDER_H

#include "harness/plan/plan.h"

static inline bool wants_ladder(const struct options *options)
{
    return options->group_hosts || options->service_levels;
}

// The mistakes that need no job.
struct error *ladder_check(const struct options *options);
struct error *ladder_run(struct session *session, struct plan *plan);

#endif
