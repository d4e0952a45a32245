// The job's processes in groups that run side by side, each with its own communicators.
#ifndef HARNESS_TEAM_H
#define HARNESS_TEAM_H

#include "harness/limits.h"
#include "harness/session.h"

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
};

void team_form(const struct session *session, struct team *team, int colour);
struct error *team_connect(const struct session *session, struct team *team, bool ring_only);
// Once the session has its buffers.
void team_attach(const struct session *session, struct team *team);
void team_close(const struct session *session, struct team *team);

struct lane team_lane(const struct session *session, const struct team *team, int thread);
// From a rank in this group to its number in the job.
int team_job_rank(const struct session *session, const struct team *team, int rank);

#endif
