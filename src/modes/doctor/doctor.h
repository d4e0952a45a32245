// What each host has, and where hosts differ, as doc/doctor.md describes it.
#ifndef MODES_DOCTOR_DOCTOR_H
#define MODES_DOCTOR_DOCTOR_H

#include "harness/session.h"
#include "records/host_findings.h"

// All processes call it. Probes thoroughly, prints doctor's screen, and records its findings, which
// process 0 also gets. It calls recorder_begin, having put the thorough inventory into the run
// record, so complete that record first (session_describe_ranks).
void doctor_run(const struct session *session, struct host_findings *findings_by_host);

#endif
