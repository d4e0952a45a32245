// A host's RDMA ports. `root` goes before /sys, and is "" for this host.
#ifndef PROBE_PORTS_H
#define PROBE_PORTS_H

#include <stdbool.h>
#include <stddef.h>

// Plain data, so that it can travel between processes.
struct port {
    char device[32];         // mlx5_0
    int number;              // from 1
    char state[16];          // ACTIVE, INIT, DOWN, ...
    char physical_state[24]; // LinkUp, Polling, Disabled, ...
    bool active;
    bool ethernet; // RoCE, rather than InfiniBand
    double gbps;   // payload rate in one direction; 0 if unknown
    int lanes;     // 0 if unknown
    int mtu;       // bytes; 0 if unknown
    char firmware[32];
    char bus_id[16]; // dddd:bb:dd.f; empty for a device in software, whose rate means nothing
    char netdev[16]; // under RoCE; or empty
    int gid_index;   // the best RoCE v2 GID; 0 on InfiniBand; -1 if there is none
    char gid[48];    // as inet_ntop writes it: ::ffff:10.0.0.1
    bool closed;     // libibverbs cannot open it, as in a container without its device file
};

// Sorted by device and number; the caller frees them. From sysfs and, for this host in a build
// with libibverbs, from that library too. No RDMA support is no error, just no ports.
struct port *probe_ports(const char *root, size_t *count);

// Gives the port another GID. False if that slot is empty, or on Ethernet is not RoCE v2.
bool port_take_gid(struct port *port, const char *root, int index);

struct port_name {
    char text[40];
};

// mlx5_0:1
struct port_name port_name(const struct port *port);

// For probe_ports: adds `mtu` and `closed` to this host's ports, in a build with libibverbs.
void ports_ask_library(struct port *ports, size_t count);

#endif
