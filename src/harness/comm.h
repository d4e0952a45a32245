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
    bool is_started, connected;
    struct rate_estimate rate;
    uint64_t ops, verified_ops; // so far
    void *used;                 // a search tree of the kinds of call that it has made
    struct comm *next;
};

// All processes call these, and errors are agreed. A run forms its communicators, starts them, and
// at its end, or after an error, closes them.

// Processes with the same colour form a group. With PATTERN_NONE they only keep step.
void comm_form(struct session *session, struct comm *comm, int colour, enum pattern pattern);

// Fills in ROLE_COUNT sizes for each of the process's ranks. By then the library has taken its own
// memory.
typedef struct error *buffer_sizer(void *context, size_t *needs);

// Connects the communicators that are new, allocates the buffers, and registers them. Without
// `size_buffers`, the present buffers stay.
struct error *comms_start(struct session *session, buffer_sizer *size_buffers, void *context);

// Closes all and releases the buffers, and returns `error`. After an error that is not agreed it
// does nothing, since the other processes will not come.
struct error *comms_close(struct session *session, struct error *error);
// Leaves the others and the buffers.
void comm_close(struct session *session, struct comm *comm);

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
