// From the hosts' thorough inventories to doctor's findings.
#ifndef MODES_DOCTOR_CHECKS_H
#define MODES_DOCTOR_CHECKS_H

#include "probe/inventories.h"
#include "records/host_findings.h"

// Adds what is wrong with hosts by themselves.
void check_each_host(struct host_findings *findings_by_host, const struct inventories *inventories);
// Adds where hosts fall short of most others.
void compare_hosts(struct host_findings *findings_by_host, const struct inventories *inventories);

#endif
