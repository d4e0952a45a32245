// Runs a training step's collectives, as doc/replay.md describes it.
#ifndef MODES_REPLAY_REPLAY_H
#define MODES_REPLAY_REPLAY_H

#include "harness/session.h"

struct error *replay_dry_run(const struct options *options);

struct error *replay_run(struct session *session);

#endif
