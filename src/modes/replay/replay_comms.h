// The communicators that a workload needs, and this process's items. All processes call these, and
// errors are agreed.
#ifndef MODES_REPLAY_REPLAY_COMMS_H
#define MODES_REPLAY_REPLAY_COMMS_H

#include "harness/measure/sequence.h"
#include "modes/replay/schedule.h"

struct replay_comms {
    struct session *session;
    const struct schedule *schedule;
    // The second of each kind is for calls that overlap.
    struct comm comms[GROUP_KIND_COUNT][2];
    struct device second_queue;  // on the rank's device, for those calls
    struct traffic *routes;      // between stages: see route_of
    struct sequence_item *items; // by action
};

// Also allocates the buffers. Call comms_close and then replay_comms_free, after an error too.
struct error *replay_comms_open(struct replay_comms *replay_comms, struct session *session,
                                const struct schedule *schedule, bool computes);
void replay_comms_free(struct replay_comms *replay_comms);

#endif
