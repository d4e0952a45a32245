#include "harness/comm.h"

#include <search.h>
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

static int compare_keys(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

bool team_first_use(struct team *team, const struct step *step)
{
    const uint64_t parts[] = {step->type,  step->op,       (uint64_t)step->root,
                              step->bytes, step->in_place, step->batch};
    uint64_t hash = hash_add(hash_text(0, step->collective->name), step->route);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash_add(hash, parts[i]);
    const void *key = (const void *)(uintptr_t)hash;
    return !tfind(key, &team->used, compare_keys) && tsearch(key, &team->used, compare_keys);
}

static void keep_key(void *key)
{
    (void)key;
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

static int compare_processes(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int team_rank_of(const struct session *session, const struct team *team, int job_rank)
{
    int each = session->rank_count, process = job_rank / each;
    const int *found = bsearch(&process, team->processes, (size_t)team->group.size, sizeof process,
                               compare_processes);
    return (int)(found - team->processes) * each + job_rank % each;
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

struct error *team_connect(const struct session *session, struct team *team, enum pattern pattern)
{
    const struct backend *backend = session->backend;
    session_enter(session, "creating the communicators");
    team->connection = (struct connection){.group = &team->group,
                                           .job = &session->job,
                                           .processes = team->processes,
                                           .settings = session->settings,
                                           .pattern = pattern};
    bool meets = backend->rendezvous && pattern != PATTERN_NONE;
    TRY(session_agree(session, meets ? backend->rendezvous(&team->connection) : NULL));
    if (pattern == PATTERN_NONE)
        return session_agree(session, NULL);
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
    if (team->connected)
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
    tdestroy(team->used, keep_key);
    free(team->processes);
    free(team->all.endpoints);
}
