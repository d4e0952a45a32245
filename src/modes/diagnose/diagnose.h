// Runs the strategy's rounds on the real ranks, and reports what blame makes of them.
#ifndef MODES_DIAGNOSE_DIAGNOSE_H
#define MODES_DIAGNOSE_DIAGNOSE_H

#include "harness/session.h"
#include "modes/diagnose/blame.h"

// All of it is process 0's.
struct diagnose {
    struct cluster cluster;
    struct topology topology;
    char *nics;       // the ports' names
    int exclude_file; // or -1
    struct diagnosis diagnosis;
    bool only_locates; // a loss that the caller judges, so that its doubts are only warnings
};

// All processes call these, after session_describe_ranks, and errors are agreed. diagnose_open
// finds the mistakes that need no measuring. diagnose_run makes and releases its own buffers and
// communicators, and can be repeated.
struct error *diagnose_open(struct diagnose *diagnose, const struct session *session);
struct error *diagnose_run(struct diagnose *diagnose, struct session *session);
void diagnose_close(struct diagnose *diagnose);

#endif
