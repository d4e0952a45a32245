// From a fleet's thorough inventories to doctor's findings.
#ifndef ANALYSIS_CHECKUP_H
#define ANALYSIS_CHECKUP_H

#include "analysis/complaints.h"
#include "analysis/fleet.h"

// Adds what is amiss with hosts by themselves.
void checkup_hosts(struct complaints *complaints, const struct fleet *fleet);
// Adds where hosts fall short of most others.
void checkup_peers(struct complaints *complaints, const struct fleet *fleet);

#endif
