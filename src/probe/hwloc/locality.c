#include "probe/locality.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/library.h"
#include "probe/hwloc/library.h"

struct locality {
    hwloc_topology_t topology;
    hwloc_nodeset_t own_nodes; // those of this process's CPUs
};

// hwloc takes another root only from the environment, and complains aloud if it has no CPUs.
static bool load_from(hwloc_topology_t topology, const char *root)
{
    char text[8];
    if (!*root)
        return hwloc_topology_load(topology) == 0;
    if (!file_peek(text, sizeof text, "%s/sys/devices/system/cpu/online", root))
        return false;
    setenv("HWLOC_FSROOT", root, 1);
    bool loaded = hwloc_topology_load(topology) == 0;
    unsetenv("HWLOC_FSROOT");
    return loaded;
}

struct locality *locality_load(const char *root)
{
    hwloc_topology_t topology;
    if (!library_is_loaded(load_hwloc()) || hwloc_topology_init(&topology) != 0)
        return NULL;
    // sysfs has all that we need; x86 would move this thread over every CPU.
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "pci");
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (!load_from(topology, root)) {
        hwloc_topology_destroy(topology);
        return NULL;
    }
    struct locality *locality = NEW(struct locality, 1);
    *locality = (struct locality){topology, hwloc_bitmap_alloc()};
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    if (hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD) == 0)
        hwloc_cpuset_to_nodeset(topology, cpus, locality->own_nodes);
    hwloc_bitmap_free(cpus);
    return locality;
}

void locality_free(struct locality *locality)
{
    if (!locality)
        return;
    hwloc_bitmap_free(locality->own_nodes);
    hwloc_topology_destroy(locality->topology);
    free(locality);
}

static hwloc_obj_t find(hwloc_topology_t topology, const char *bus_id)
{
    char *full = text_format("%s%s", bus_id, strchr(bus_id, '.') ? "" : ".0");
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology, full);
    free(full);
    return device;
}

static bool share_a_switch(hwloc_obj_t a, hwloc_obj_t b)
{
    for (hwloc_obj_t above = a->parent; above->type == HWLOC_OBJ_BRIDGE; above = above->parent)
        for (hwloc_obj_t other = b->parent; other; other = other->parent)
            if (other == above)
                return above->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI;
    return false;
}

static hwloc_const_nodeset_t nodes_of(hwloc_topology_t topology, hwloc_obj_t device)
{
    return hwloc_get_non_io_ancestor_obj(topology, device)->nodeset;
}

// An unbound process, or a device whose place the firmware does not give, spans all nodes.
static enum nearness compare_nodes(hwloc_topology_t topology, hwloc_const_nodeset_t from,
                                   hwloc_const_nodeset_t to)
{
    hwloc_const_nodeset_t all = hwloc_topology_get_topology_nodeset(topology);
    if (hwloc_bitmap_iszero(from) || hwloc_bitmap_iszero(to) ||
        (hwloc_bitmap_weight(all) > 1 && hwloc_bitmap_isequal(to, all)))
        return NEAR_UNKNOWN;
    if (hwloc_bitmap_isincluded(from, to))
        return NEAR_SAME_NUMA_NODE;
    return hwloc_bitmap_intersects(from, to) ? NEAR_UNKNOWN : NEAR_OTHER_NUMA_NODE;
}

enum nearness locality_between(const struct locality *locality, const char *from, const char *to)
{
    if (!locality)
        return NEAR_UNKNOWN;
    hwloc_topology_t topology = locality->topology;
    hwloc_obj_t source = find(topology, from), target = find(topology, to);
    if (!target || (*from && !source))
        return NEAR_UNKNOWN;
    if (source && share_a_switch(source, target))
        return NEAR_SAME_SWITCH;
    return compare_nodes(topology, source ? nodes_of(topology, source) : locality->own_nodes,
                         nodes_of(topology, target));
}
