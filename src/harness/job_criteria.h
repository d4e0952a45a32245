// Criteria in a running job.
#ifndef HARNESS_JOB_CRITERIA_H
#define HARNESS_JOB_CRITERIA_H

#include "criteria/criteria.h"
#include "harness/session.h"

// All processes get process 0's --criteria, if it has any. Errors are agreed.
struct error *criteria_share(struct criteria *criteria, const struct session *session);

// In process 0. The caller frees `hosts`.
struct run_facts session_facts(const struct session *session, const struct result *results,
                               size_t result_count);

#endif
