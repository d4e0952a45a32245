// The inventory of the job's hosts: a quick one for every run record, and doctor's thorough one.
#ifndef HARNESS_SURVEY_H
#define HARNESS_SURVEY_H

#include "analysis/complaints.h"
#include "harness/session.h"

// All processes call it. Fills the session's fleet, and the run record's inventory.
void survey_take(struct session *session);

// All processes call it. Probes thoroughly, prints doctor's screen, records its findings, and
// returns the number of faults to all. It calls recorder_begin, having put the thorough inventory
// into the run record, so complete that record first (session_seat). Process 0 gets the complaints.
size_t survey_judge(const struct session *session, struct complaints *complaints);

// In process 0: the rate in Gb/s of the host's fastest active NIC (an RDMA port, if it has any),
// or else --link-rate, or else 0.
double survey_nic_gbps(const struct session *session, int host);
// The same, with the number of such NICs.
struct fabric survey_fabric(const struct session *session, int host);

#endif
