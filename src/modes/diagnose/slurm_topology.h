// Which switch each host hangs from, from Slurm's topology.conf.
#ifndef MODES_DIAGNOSE_SLURM_TOPOLOGY_H
#define MODES_DIAGNOSE_SLURM_TOPOLOGY_H

#include <stddef.h>

#include "base/error.h"

#define TOPOLOGY_MAX_FILE ((size_t)64 << 20)
#define TOPOLOGY_MAX_NAMES 4000000 // after ranges are expanded
#define TOPOLOGY_MAX_HEIGHT 16

struct network_switch {
    char *name;
    int parent; // the first switch that lists it, or -1
    int height; // 0 for one that lists no switch
};

struct topology {
    struct network_switch *switches;
    int count;
    int *leaf_of; // by host
};

// Cuts up `text`. Every one of `hosts` must be in it.
struct error *topology_parse(struct topology *topology, char *text, const char *const *hosts,
                             int host_count);
void topology_free(struct topology *topology);

// The number of levels.
int topology_height(const struct topology *topology);
// The switch of that height above a host, or -1.
int topology_above(const struct topology *topology, int host, int height);

#endif
