// The counters of RDMA ports and Ethernet interfaces. They count every job on the host, and reading
// a port's is a query to its device: sample from one process, about once a second, and never in a
// timed region.
#ifndef PROBE_NIC_COUNTERS_H
#define PROBE_NIC_COUNTERS_H

#include "probe/nics.h"

// Bits, to ask for several at once.
enum counter_kind {
    COUNTER_SENT = 1,     // bytes
    COUNTER_RECEIVED = 2, // bytes
    COUNTER_LINK_ERROR = 4,
    COUNTER_LINK_DOWN = 8,
    COUNTER_CONGESTION = 16,
    COUNTER_LOSS = 32, // or reordering
    COUNTER_ALL = 63
};

enum counter_state {
    COUNTER_EXACT,
    COUNTER_RESET,     // by someone else: the change is a lower bound
    COUNTER_SATURATED, // stuck at its maximum: the change is a lower bound
    COUNTER_ABSENT     // unreadable now or the time before: the change is 0 and means nothing
};

struct counter {
    const char *name; // the file's
    enum counter_kind kind;
    uint64_t value;  // at the last sample
    uint64_t change; // between the last two samples
    enum counter_state state;

    const struct counter_file *file;
    char *path;
    bool readable;
};

// Those that a NIC has, of the kinds in the mask.
struct nic_counters {
    struct counter *each;
    size_t count;
};

// Takes the first sample. `root` goes before /sys, and is "" for this host.
struct nic_counters counters_open(const char *root, const struct nic *nic, unsigned kinds);
void counters_sample(struct nic_counters *counters);
void counters_close(struct nic_counters *counters);

struct counter_sum {
    uint64_t value, change;
    enum counter_state state; // the least certain; absent if there is no such counter
};

struct counter_sum counters_sum(const struct nic_counters *counters, enum counter_kind kind);

#endif
