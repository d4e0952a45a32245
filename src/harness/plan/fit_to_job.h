// Fits a plan to the job at hand. All processes call these, and errors are agreed.
#ifndef HARNESS_PLAN_FIT_TO_JOB_H
#define HARNESS_PLAN_FIT_TO_JOB_H

#include "harness/comm.h"
#include "harness/plan/plan.h"

// Hands process 0's matrix to all, and checks it and the roots against the groups.
struct error *fit_ranks(struct plan *plan, const struct session *session, const struct comm *comm);

// Skips what the back end lacks where `all` asked for it, and refuses it otherwise.
struct error *fit_backend(struct plan *plan, const struct session *session,
                          const struct comm *comm);

// For a buffer_sizer: lowers the sizes to what all ranks have memory for in the session's one
// communicator.
struct error *fit_memory(struct plan *plan, const struct session *session, size_t *needs);

#endif
