// The counters of all hosts, beside a soak's timeline (doc/counters.md).
#ifndef MODES_SOAK_COUNTER_MONITOR_H
#define MODES_SOAK_COUNTER_MONITOR_H

#include "criteria/criteria.h"
#include "harness/session.h"
#include "modes/soak/counter_deltas.h"

struct counter_monitor;

struct counter_totals {
    uint64_t flaps;
    uint64_t errors;       // link errors of fabric NICs
    uint64_t gpu_faults;   // uncorrected ECC, hardware Xids, a GPU that stops answering
    uint64_t fatal_events; // of RDMA devices
    char *where;           // hosts and devices, or NULL; owned by the monitor
};

// All processes call it; each host's first one reads. Prints what is watched.
struct counter_monitor *counter_monitor_open(const struct session *session,
                                             const struct criteria *criteria);

// All processes call it, between timed operations and about once a second. Writes `counter`
// findings, fills `deltas` in process 0, and returns the seconds that this process spent reading.
double counter_monitor_sample(struct counter_monitor *counters, struct counter_deltas *deltas);

// In process 0.
struct counter_totals counter_monitor_totals(const struct counter_monitor *counters);

// Accepts NULL.
void counter_monitor_close(struct counter_monitor *counters);

#endif
