// The teams that a workload needs, and this process's cues. All processes call these, and errors
// are agreed.
#ifndef MODES_REPLAY_REPLAY_COMMS_H
#define MODES_REPLAY_REPLAY_COMMS_H

#include "harness/measure/sequence.h"
#include "modes/replay/schedule.h"

struct troupe {
    struct session *session;
    const struct score *score;
    // The second of each kind is for calls that overlap.
    struct team teams[GROUP_KIND_COUNT][2];
    bool has_team[GROUP_KIND_COUNT][2];
    struct device beside;   // a second queue on the rank's device, for those calls
    struct traffic *routes; // between stages: see route_of
    struct cue *cues;       // by action
};

// Also allocates the buffers. Call troupe_close after an error too.
struct error *troupe_open(struct troupe *troupe, struct session *session, const struct score *score,
                          bool computes);
void troupe_close(struct troupe *troupe);

#endif
