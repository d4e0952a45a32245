// A host's Ethernet interfaces. `root` goes before /sys, and is "" for this host.
#ifndef PROBE_INTERFACES_H
#define PROBE_INTERFACES_H

#include <stdbool.h>
#include <stddef.h>

struct interface {
    char name[16];
    char bus_id[16]; // empty for a virtual one
    bool up;
    double gbps; // 0 if unknown, down or virtual: veth and virtio make up a speed
    int mtu;
};

// Sorted by name; the caller frees them. Leaves out virtual ones that are down, and bonds, bridges
// and VLANs, whose traffic the interfaces beneath them count too.
struct interface *probe_interfaces(const char *root, size_t *count);

#endif
