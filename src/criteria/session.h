// Criteria in a running job.
#ifndef CRITERIA_SESSION_H
#define CRITERIA_SESSION_H

#include "criteria/criteria.h"
#include "harness/session.h"

// All processes get process 0's --criteria, if it has any. Errors are agreed.
struct error *criteria_share(struct criteria *criteria, const struct session *session);

// In process 0. The caller frees `hosts`.
struct run_facts session_facts(const struct session *session, const struct result *results,
                               size_t result_count);

#endif
