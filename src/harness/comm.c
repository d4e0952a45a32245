#include "harness/comm.h"

#include <search.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "harness/buffers.h"
#include "stats/quantile.h"

void comm_form(struct session *session, struct comm *comm, int colour, enum pattern pattern)
{
    session_enter(session, "forming the groups");
    const struct group *world = &session->job.world;
    int each = session->rank_count;
    *comm = (struct comm){.colour = colour, .group = group_split(world, colour)};
    comm->leaders = group_split(world, comm->group.index > 0);
    comm->groups = (int)group_combine_integer(world, COMBINE_SUM, comm->group.index == 0);
    comm->ranks = comm->group.size * each;
    comm->smallest = (int)group_combine_integer(world, COMBINE_MIN, (uint64_t)comm->ranks);
    comm->processes = group_all_gather(&comm->group, &world->index, sizeof world->index);
    comm->all = (struct endpoints){NEW(struct endpoint, each), each};
    for (int i = 0; i < each; i++)
        comm->all.each[i] = (struct endpoint){.rank = comm->group.index * each + i,
                                              .ranks = comm->ranks,
                                              .device = &session->ranks[i].device};
    comm->connection = (struct connection){.group = &comm->group,
                                           .job = &session->job,
                                           .processes = comm->processes,
                                           .settings = session->settings,
                                           .pattern = pattern};
    struct comm **last = &session->comms;
    while (*last)
        last = &(*last)->next;
    *last = comm;
}

static int compare_keys(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

bool comm_first_use(struct comm *comm, const struct test_case *test)
{
    const uint64_t parts[] = {test->type,  test->op,       (uint64_t)test->root,
                              test->bytes, test->in_place, test->batch};
    uint64_t hash = hash_add(hash_text(0, test->collective->name), test->route);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash_add(hash, parts[i]);
    const void *key = (const void *)(uintptr_t)hash;
    return !tfind(key, &comm->used, compare_keys) && tsearch(key, &comm->used, compare_keys);
}

static void keep_key(void *key)
{
    (void)key;
}

struct endpoints comm_endpoints(const struct session *session, const struct comm *comm, int thread)
{
    int gpus = (int)session->options->gpus;
    return (struct endpoints){comm->all.each + (ptrdiff_t)thread * gpus, gpus};
}

int comm_job_rank(const struct session *session, const struct comm *comm, int rank)
{
    int each = session->rank_count;
    return comm->processes[rank / each] * each + rank % each;
}

int comm_rank_of(const struct session *session, const struct comm *comm, int job_rank)
{
    int each = session->rank_count, process = job_rank / each;
    const int *found = bsearch(&process, comm->processes, (size_t)comm->group.size, sizeof process,
                               compare_integers);
    return (int)(found - comm->processes) * each + job_rank % each;
}

struct connect_task {
    const struct session *session;
    const struct comm *comm;
};

static struct error *connect_thread(void *context, int thread, struct heartbeat *heartbeat)
{
    const struct connect_task *task = context;
    struct endpoints endpoints = comm_endpoints(task->session, task->comm, thread);
    heartbeat_advance(heartbeat, ACTIVITY_CALLING, 0);
    return task->session->backend->connect(&endpoints, &task->comm->connection);
}

static struct error *connect_comm(const struct session *session, struct comm *comm)
{
    const struct backend *backend = session->backend;
    session_enter(session, "creating the communicators");
    enum pattern pattern = comm->connection.pattern;
    bool meets = backend->rendezvous && pattern != PATTERN_NONE;
    TRY(session_agree(session, meets ? backend->rendezvous(&comm->connection) : NULL));
    if (pattern == PATTERN_NONE)
        return session_agree(session, NULL);
    if (session->options->parallel_init) {
        thread_pool_run(session->pool, connect_thread, &(struct connect_task){session, comm});
    } else {
        heartbeat_advance(session->heartbeat, ACTIVITY_CALLING, 0);
        session_abort_on(session, backend->connect(&comm->all, &comm->connection));
    }
    comm->connected = true;
    return session_agree(session, NULL);
}

static void attach(const struct session *session, struct comm *comm)
{
    if (!session->backend->attach)
        return;
    session_enter(session, "registering the buffers");
    struct buffer *buffers = allocate((size_t)session->rank_count, sizeof session->ranks->buffers);
    for (int i = 0; i < session->rank_count * ROLE_COUNT; i++)
        buffers[i] = session->ranks[i / ROLE_COUNT].buffers[i % ROLE_COUNT];
    heartbeat_advance(session->heartbeat, ACTIVITY_CALLING, 0);
    if (comm->connected)
        session_abort_on(session, session->backend->attach(&comm->all, &comm->connection, buffers));
    free(buffers);
}

struct error *comms_start(struct session *session, buffer_sizer *size_buffers, void *context)
{
    for (struct comm *comm = session->comms; comm; comm = comm->next)
        if (!comm->is_started)
            TRY(connect_comm(session, comm));
    if (size_buffers) {
        size_t *needs = allocate((size_t)session->rank_count, ROLE_COUNT * sizeof *needs);
        struct error *error = size_buffers(context, needs);
        error = error ? error : buffers_allocate(session, needs);
        free(needs);
        TRY(error);
    }
    for (struct comm *comm = session->comms; comm; comm = comm->next) {
        if (!comm->is_started)
            attach(session, comm);
        comm->is_started = true;
    }
    return NULL;
}

void comm_close(struct session *session, struct comm *comm)
{
    struct comm **place = &session->comms;
    while (*place != comm)
        place = &(*place)->next;
    *place = comm->next;
    session_enter(session, "closing the communicators");
    heartbeat_advance(session->heartbeat, ACTIVITY_CALLING, 0);
    if (comm->connected)
        session_abort_on(session, session->backend->disconnect(&comm->all));
    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    group_free(&comm->leaders);
    group_free(&comm->group);
    tdestroy(comm->used, keep_key);
    free(comm->processes);
    free(comm->all.each);
}

struct error *comms_close(struct session *session, struct error *error)
{
    if (error && !error->agreed)
        return error;
    while (session->comms)
        comm_close(session, session->comms);
    buffers_release(session);
    return error;
}
