// How near a PCI device is to a GPU or to this process's CPUs.
#ifndef PROBE_LOCALITY_H
#define PROBE_LOCALITY_H

enum nearness { NEAR_SAME_SWITCH, NEAR_SAME_NUMA_NODE, NEAR_UNKNOWN, NEAR_OTHER_NUMA_NODE };

struct locality;

// Reads the topology, which takes tens of milliseconds on a large host. Without hwloc, or for a
// device that it does not know, everything is NEAR_UNKNOWN. `root` is "" for this host.
// The result may be NULL, which the other two functions accept.
struct locality *locality_load(const char *root);
void locality_free(struct locality *locality);

// Bus ids are dddd:bb:dd or dddd:bb:dd.f. An empty `from` stands for this process's CPUs.
enum nearness locality_between(const struct locality *locality, const char *from, const char *to);

#endif
