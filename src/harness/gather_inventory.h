// The inventory of the job's hosts: a quick one for every run record, and doctor's thorough one.
#ifndef HARNESS_GATHER_INVENTORY_H
#define HARNESS_GATHER_INVENTORY_H

#include "harness/session.h"

// All processes call it. Fills the session's fleet, and the run record's inventory.
void survey_take(struct session *session);

// All processes call it. The result is empty except in process 0.
struct fleet gather_thorough_inventory(const struct session *session);

// In process 0: the rate in Gb/s of the host's fastest active NIC (an RDMA port, if it has any),
// or else --link-rate, or else 0.
double survey_nic_gbps(const struct session *session, int host);
// The same, with the number of such NICs.
struct fabric survey_fabric(const struct session *session, int host);

#endif
