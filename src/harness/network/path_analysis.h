// Which NICs carried a run's traffic, and whether those were the right ones.
#ifndef HARNESS_NETWORK_PATH_ANALYSIS_H
#define HARNESS_NETWORK_PATH_ANALYSIS_H

#include "probe/nics.h"
#include "records/host_findings.h"
#include "records/path.h"

// What an active NIC's counters gained. Plain data, so that it can travel between processes.
struct nic_traffic {
    int host;
    struct nic_name name;
    bool rdma;
    bool in_fabric;
    bool known; // false if a counter is absent, saturated or was reset
    uint64_t sent, received;
};

struct host_traffic {
    const char *name;
    int ranks;
    double crossed;  // bytes that must have passed its NICs, in the busier direction
    double parallel; // of those, in collectives in which each rank should drive a NIC
    const struct nic_traffic *nics;
    size_t nic_count;
};

// Below this, the hosts' other traffic could pass for ours.
#define PATH_MIN_BYTES (64.0 * 1024 * 1024)

void path_judge(struct host_findings *findings_by_host, const struct host_traffic *hosts,
                size_t count);

// The caller frees it.
struct path_record path_describe(const struct host_traffic *hosts, size_t count);
// That record for people; NULL if it has nothing to say. The caller frees it.
char *path_summary(const struct path_record *path);

#endif
