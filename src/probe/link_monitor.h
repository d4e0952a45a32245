// The monitor's NICs: those that may be the fabric.
#ifndef PROBE_LINK_MONITOR_H
#define PROBE_LINK_MONITOR_H

#include <stddef.h>

#include "probe/health_counters.h"

struct link_monitor {
    struct link *links;
    size_t count;
    char *saturated; // "symbol_error of mlx5_0, ...": stuck from the start; or NULL
};

// Where the job is `alone` on one host, no Ethernet interface is its fabric.
struct link_monitor link_monitor_open(const char *root, bool alone);
// Adds to one `readings` for each link.
void link_monitor_sample(struct link_monitor *monitor, struct readings *readings);
void link_monitor_close(struct link_monitor *monitor);

#endif
