// How much memory a rank may take, and what counts against that beside its buffers.
#ifndef HARNESS_PLAN_MEMORY_BUDGET_H
#define HARNESS_PLAN_MEMORY_BUDGET_H

#include "collectives/collective.h"
#include "harness/session.h"

// What one of this process's ranks may take; in a simulation, what the average rank may. All
// processes call it, before any of them allocates.
struct error *budget_find(const struct session *session, size_t *bytes);
// The least of those over all processes. Errors are agreed.
struct error *budget_agree(const struct session *session, size_t *bytes);

// What to hold against that, if a rank of this process takes `own`. All processes call it.
size_t budget_charge(const struct session *session, size_t own);

// What a library that works on host memory takes for itself.
size_t host_library_bytes(const struct collective *collective, size_t bytes);

// The same for the running job, for sizes up to `bytes` in a rank whose buffers have `needs`.
size_t budget_scratch(const struct session *session, const struct collective *collective,
                      size_t bytes, const size_t needs[ROLE_COUNT]);

#endif
