// Times different collectives, on different communicators, as one piece of work. Each call has its
// own place in the buffers, so that all are filled before the clock starts and verified after it
// has stopped.
#ifndef HARNESS_MEASURE_SEQUENCE_H
#define HARNESS_MEASURE_SEQUENCE_H

#include "harness/buffers.h"
#include "harness/comm.h"

// Some computing, and then perhaps a collective.
struct sequence_item {
    double compute_seconds; // of this process

    struct test_case test; // without a collective, there is no call; `idle` if it is others'
    struct shape shape;    // in place of the test case's bytes
    struct comm *comm;     // for calls that overlap, one that has no others; no rank sits those out
    bool overlaps;
    size_t offsets[ROLE_COUNT];

    // What came of it.
    double began;   // of a call that blocks: seconds after the processes met
    double seconds; // in this process
    uint64_t wrong; // elements, over all ranks
};

// What a call takes of each buffer, on any rank of its group.
void item_needs(const struct collective *collective, const struct shape *shape, bool symmetric,
                size_t needs[ROLE_COUNT]);

// Which calls a back end can run beside others. The rest must block like any other.
enum overlap_reach { OVERLAPS_NONE, OVERLAPS_PLAIN, OVERLAPS_ALL };
enum overlap_reach overlap_reach_of(const struct backend *backend);
bool call_can_overlap(enum overlap_reach reach, const struct collective *collective,
                      const struct shape *shape);

// All processes call it with the same items, and have one rank each. Returns this process's
// seconds. Wrong data is reported as it is found.
double sequence_run(const struct session *session, struct sequence_item *items, size_t count);

#endif
