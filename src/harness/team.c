#include "harness/team.h"

#include <stdlib.h>

#include "base/alloc.h"

void team_form(const struct session *session, struct team *team, int colour)
{
    const struct group *world = &session->job.world;
    int each = session->rank_count;
    *team = (struct team){.colour = colour, .group = group_split(world, colour)};
    team->leaders = group_split(world, team->group.index > 0);
    team->groups = (int)group_combine_integer(world, COMBINE_SUM, team->group.index == 0);
    team->ranks = team->group.size * each;
    team->smallest = (int)group_combine_integer(world, COMBINE_MIN, (uint64_t)team->ranks);
    team->processes = group_all_gather(&team->group, &world->index, sizeof world->index);
    team->all = (struct lane){NEW(struct endpoint, each), each};
    for (int i = 0; i < each; i++)
        team->all.endpoints[i] = (struct endpoint){.rank = team->group.index * each + i,
                                                   .ranks = team->ranks,
                                                   .device = &session->ranks[i].device};
}

struct lane team_lane(const struct session *session, const struct team *team, int thread)
{
    int gpus = (int)session->options->sweep.gpus;
    return (struct lane){team->all.endpoints + (ptrdiff_t)thread * gpus, gpus};
}

int team_job_rank(const struct session *session, const struct team *team, int rank)
{
    int each = session->rank_count;
    return team->processes[rank / each] * each + rank % each;
}

// A library call that fails here leaves the other ranks inside theirs, past any agreement.
static void must(const struct session *session, struct error *error)
{
    if (error)
        watchdog_abort(session->watchdog, error);
}

struct joining {
    const struct session *session;
    const struct team *team;
};

static struct error *connect_thread(void *context, int thread, struct pulse *pulse)
{
    const struct joining *joining = context;
    struct lane lane = team_lane(joining->session, joining->team, thread);
    pulse_move(pulse, ACTIVITY_CALLING, 0);
    return joining->session->backend->connect(&lane, &joining->team->connection);
}

struct error *team_connect(const struct session *session, struct team *team, bool ring_only)
{
    const struct backend *backend = session->backend;
    session_enter(session, "creating the communicators");
    team->connection = (struct connection){.group = &team->group,
                                           .job = &session->job,
                                           .processes = team->processes,
                                           .settings = session->settings,
                                           .ring_only = ring_only};
    TRY(session_agree(session,
                      backend->rendezvous ? backend->rendezvous(&team->connection) : NULL));
    if (session->options->sweep.parallel_init) {
        crew_run(session->crew, connect_thread, &(struct joining){session, team});
    } else {
        pulse_move(session->pulse, ACTIVITY_CALLING, 0);
        must(session, backend->connect(&team->all, &team->connection));
    }
    team->connected = true;
    return session_agree(session, NULL);
}

void team_attach(const struct session *session, struct team *team)
{
    if (!session->backend->attach)
        return;
    session_enter(session, "registering the buffers");
    struct buffer *buffers = allocate((size_t)session->rank_count, sizeof session->ranks->buffers);
    for (int i = 0; i < session->rank_count * ROLE_COUNT; i++)
        buffers[i] = session->ranks[i / ROLE_COUNT].buffers[i % ROLE_COUNT];
    pulse_move(session->pulse, ACTIVITY_CALLING, 0);
    must(session, session->backend->attach(&team->all, &team->connection, buffers));
    free(buffers);
}

void team_close(const struct session *session, struct team *team)
{
    session_enter(session, "closing the communicators");
    pulse_move(session->pulse, ACTIVITY_CALLING, 0);
    if (team->connected)
        must(session, session->backend->disconnect(&team->all));
    pulse_move(session->pulse, ACTIVITY_MEETING, 0);
    group_free(&team->leaders);
    group_free(&team->group);
    free(team->processes);
    free(team->all.endpoints);
}
