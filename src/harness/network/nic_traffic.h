// Reads the NICs' traffic counters around a run between hosts. All processes make these calls.
#ifndef HARNESS_NETWORK_NIC_TRAFFIC_H
#define HARNESS_NETWORK_NIC_TRAFFIC_H

#include "harness/network/path_analysis.h"
#include "harness/session.h"
#include "probe/nic_counters.h"

struct path_watch {
    struct nic_traffic *nics; // the active ones, in each host's first process
    struct nic_counters *counters;
    size_t count;
    struct host_traffic *hosts; // in process 0, for the caller to add `crossed` and `parallel` to
    struct host_findings findings_by_host; // in process 0, after path_finish
};

struct path_watch path_start(const struct session *session);
// Writes the `path` record and the findings. Returns process 0's summary, to free, or NULL.
char *path_finish(const struct session *session, struct path_watch *watch);
void path_free(struct path_watch *watch);

#endif
