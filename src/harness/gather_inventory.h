// The inventory of the job's hosts: a quick one for every run record, and doctor's thorough one.
#ifndef HARNESS_GATHER_INVENTORY_H
#define HARNESS_GATHER_INVENTORY_H

#include "harness/session.h"

// Replaces the run record's inventory, and takes over `kinds`.
void record_inventory(struct recorder *recorder, struct host_kinds kinds);

// All processes call it. Fills the session's inventories, and the run record's inventory.
void gather_quick_inventory(struct session *session);

// All processes call it. The result is empty except in process 0.
struct inventories gather_thorough_inventory(const struct session *session);

// In process 0: the rate in Gb/s of the host's fastest active NIC (an RDMA port, if it has any),
// or else --link-rate, or else 0.
double host_nic_gbps(const struct session *session, int host);
// The same, with the number of such NICs.
struct fabric_nics host_fabric(const struct session *session, int host);

#endif
