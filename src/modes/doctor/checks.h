// From a fleet's thorough inventories to doctor's findings.
#ifndef MODES_DOCTOR_CHECKS_H
#define MODES_DOCTOR_CHECKS_H

#include "probe/inventories.h"
#include "records/host_findings.h"

// Adds what is amiss with hosts by themselves.
void checkup_hosts(struct complaints *complaints, const struct fleet *fleet);
// Adds where hosts fall short of most others.
void checkup_peers(struct complaints *complaints, const struct fleet *fleet);

#endif
