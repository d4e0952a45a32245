// Times different collectives, on different teams, as one piece of work. Each call has its own
// place in the buffers, so that all are filled before the clock starts and verified after it has
// stopped.
#ifndef HARNESS_SEQUENCE_H
#define HARNESS_SEQUENCE_H

#include "harness/buffers.h"
#include "harness/team.h"

// Some computing, and then perhaps a collective.
struct cue {
    double compute_seconds; // of this process

    struct step step;   // without a collective, there is no call; `idle` if it is others'
    struct shape shape; // in place of the step's bytes
    struct team *team;  // for calls that overlap, one that has no others
    bool overlaps;
    size_t offsets[ROLE_COUNT];

    // What came of it.
    double seconds; // in this process
    uint64_t wrong; // elements, over all ranks
};

// What a call takes of each buffer, on any rank of its group.
void cue_needs(const struct collective *collective, const struct shape *shape, bool symmetric,
               size_t needs[ROLE_COUNT]);

// Otherwise such calls block like any other.
bool backend_can_overlap(const struct backend *backend);

// All processes call it with the same cues, and have one rank each. Returns this process's seconds.
// Wrong data is reported as it is found.
double sequence_run(const struct session *session, struct cue *cues, size_t count);

#endif
