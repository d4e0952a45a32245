// Samples one host's NICs and GPUs for signs of trouble. Reading takes milliseconds: do it from one
// process, about once a second, and never in a timed region.
#ifndef PROBE_MONITOR_H
#define PROBE_MONITOR_H

#include "probe/gpu_monitor.h"
#include "probe/link_monitor.h"

// Zeroed, it watches nothing.
struct monitor {
    struct link_monitor links;
    struct gpu_monitor gpus;
    struct readings *devices; // the links, then the GPUs
    size_t count;
};

// `root` goes before /sys, and is "" for this host. `nvml` names that library. `alone` says that
// the job has no other host. Whatever happened before this call does not count.
struct monitor monitor_open(const char *root, const char *nvml, bool alone);
// Sets `devices` to what changed since the last call.
void monitor_sample(struct monitor *monitor);
void monitor_close(struct monitor *monitor);

#endif
