// The job's processes in groups that run side by side, each with its own communicators.
#ifndef HARNESS_COMM_H
#define HARNESS_COMM_H

#include "harness/measure/test_case.h"
#include "harness/session.h"
#include "harness/time_limits.h"

struct comm {
    int colour;
    struct group group;
    struct group leaders; // the groups' first processes; valid only in those
    int groups;
    int ranks;            // of this group
    int smallest;         // the ranks of the smallest group
    int *processes;       // this group's, by their numbers in the job
    struct endpoints all; // an endpoint for each of the session's ranks
    struct connection connection;
    bool connected;
    struct rate_estimate rate;
    void *used; // a search tree of the kinds of call that it has made
};

void comm_form(const struct session *session, struct comm *comm, int colour);
// With PATTERN_NONE this process only keeps step, and must be alone in its group.
struct error *comm_connect(const struct session *session, struct comm *comm, enum pattern pattern);
// Once the session has its buffers.
void comm_attach(const struct session *session, struct comm *comm);
void comm_close(const struct session *session, struct comm *comm);

// Whether the communicator makes this kind of call for the first time. A library may then connect:
// NCCL does for each peer, root, algorithm and protocol, and it picks the last two by type, size
// and batch.
bool comm_first_use(struct comm *comm, const struct test_case *test);

struct endpoints comm_endpoints(const struct session *session, const struct comm *comm, int thread);
// From a rank in this group to its number in the job.
int comm_job_rank(const struct session *session, const struct comm *comm, int rank);
// The other way, for a rank that is in this group.
int comm_rank_of(const struct session *session, const struct comm *comm, int job_rank);

#endif
