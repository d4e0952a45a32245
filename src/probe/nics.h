// RDMA ports and Ethernet interfaces in one form. `root` goes before /sys, and is "" for this host.
#ifndef PROBE_NICS_H
#define PROBE_NICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "probe/interfaces.h"
#include "probe/pcie.h"

enum nic_kind { NIC_INFINIBAND, NIC_ROCE, NIC_ETHERNET };

// Plain data, so that it can travel between processes.
struct nic {
    char device[32]; // mlx5_0 or eth0
    int port;        // 0 for an interface
    enum nic_kind kind;
    bool active;
    char state[44]; // ACTIVE, DOWN/Polling, ...
    double gbps;    // 0 if unknown, inactive or virtual
    int lanes, mtu; // 0 if unknown
    char firmware[32];
    char bus_id[16]; // empty for a virtual one
    int gid_index;   // RoCE's best v2 GID, or -1

    // Only in a thorough inventory.
    struct pcie_link pcie;
    uint64_t link_errors, link_downs; // since the counters were last reset
    bool saturated;                   // those are lower bounds
};

// Ports, then the interfaces that belong to no RoCE port in hardware. The caller frees them.
// Unless `thorough`, it does not open RDMA devices, which is slow, and may miss their MTU.
struct nic *probe_nics(const char *root, bool thorough, size_t *count);

void nic_from_interface(struct nic *nic, const struct interface *interface);

static inline bool nic_is_rdma(const struct nic *nic)
{
    return nic->kind != NIC_ETHERNET;
}

struct nic_name {
    char text[44];
};

// mlx5_0, mlx5_0:2 for a second port, or eth0.
struct nic_name nic_name(const struct nic *nic);

#endif
