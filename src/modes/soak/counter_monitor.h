// The counters of all hosts, beside a soak's timeline (doc/counters.md).
#ifndef MODES_SOAK_COUNTER_MONITOR_H
#define MODES_SOAK_COUNTER_MONITOR_H

#include "harness/session.h"
#include "modes/soak/counter_deltas.h"

struct watch;

struct watch_totals {
    uint64_t flaps;
    uint64_t errors;       // link errors of fabric NICs
    uint64_t gpu_faults;   // uncorrected ECC, hardware Xids, a GPU that stops answering
    uint64_t fatal_events; // of RDMA devices
    char *where;           // hosts and devices, or NULL; owned by the watch
};

// All processes call it; each host's first one reads. Prints what is watched.
struct watch *watch_open(const struct session *session);

// All processes call it, between timed operations and about once a second. Writes `counter`
// findings, fills `moved` in process 0, and returns the seconds that this process spent reading.
double watch_sample(struct watch *watch, struct movement *moved);

// In process 0.
struct watch_totals watch_totals(const struct watch *watch);

// Accepts NULL.
void watch_close(struct watch *watch);

#endif
