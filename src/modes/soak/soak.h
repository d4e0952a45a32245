// Verified traffic for a long time, as doc/soak.md describes it.
#ifndef MODES_SOAK_SOAK_H
#define MODES_SOAK_SOAK_H

#include "harness/session.h"

// Finds the mistakes that need no job.
struct error *soak_check(const struct options *options);
struct error *soak_dry_run(const struct options *options);

struct error *soak_run(struct session *session);

#endif
