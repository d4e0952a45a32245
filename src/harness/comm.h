// The job's processes in groups that run side by side, each with its own communicators.
#ifndef HARNESS_COMM_H
#define HARNESS_COMM_H

#include "harness/measure/test_case.h"
#include "harness/session.h"
#include "harness/time_limits.h"

struct team {
    int colour;
    struct group group;
    struct group leaders; // the groups' first processes; valid only in those
    int groups;
    int ranks;       // of this group
    int smallest;    // the ranks of the smallest group
    int *processes;  // this group's, by their numbers in the job
    struct lane all; // an endpoint for each of the session's ranks
    struct connection connection;
    bool connected;
    struct pace pace;
    void *used; // a search tree of the kinds of call that it has made
};

void team_form(const struct session *session, struct team *team, int colour);
// With PATTERN_NONE this process only keeps step, and must be alone in its group.
struct error *team_connect(const struct session *session, struct team *team, enum pattern pattern);
// Once the session has its buffers.
void team_attach(const struct session *session, struct team *team);
void team_close(const struct session *session, struct team *team);

// Whether the team makes this kind of call for the first time. A library may then connect: NCCL
// does for each peer, root, algorithm and protocol, and it picks the last two by type, size and
// batch.
bool team_first_use(struct team *team, const struct step *step);

struct lane team_lane(const struct session *session, const struct team *team, int thread);
// From a rank in this group to its number in the job.
int team_job_rank(const struct session *session, const struct team *team, int rank);
// The other way, for a rank that is in this group.
int team_rank_of(const struct session *session, const struct team *team, int job_rank);

#endif
