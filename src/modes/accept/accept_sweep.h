// Accept's collectives over the whole job: a small size, sizes up to the plateau, and those that
// the criteria name.
#ifndef MODES_ACCEPT_ACCEPT_SWEEP_H
#define MODES_ACCEPT_ACCEPT_SWEEP_H

#include "criteria/criteria.h"
#include "harness/session.h"

struct accept_sweep {
    struct result *results;
    size_t result_count;

    // In process 0.
    bool has_ceiling;
    char *thresholds; // lines for a criteria file that a like run passes
    size_t imprecise; // of those, how many are only comments
};

// All processes call it, after session_describe_ranks. The checks are process 0's. It makes
// and releases its own buffers and communicator.
struct error *accept_sweep_run(struct accept_sweep *sweep, struct session *session,
                               const struct criteria *criteria, struct checks *checks);
void accept_sweep_free(struct accept_sweep *sweep);

#endif
