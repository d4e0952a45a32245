#include "backends/nccl/communicator.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "backends/nccl/config.h"
#include "base/alloc.h"
#include "memory/cuda/runtime.h"

enum { WINDOW_SYMMETRIC = 1 }; // NCCL_WIN_COLL_SYMMETRIC

_Static_assert(sizeof(ncclUniqueId) == sizeof((struct connection){0}.unique_id), "the id must fit");

static struct error *read_state(const struct endpoint *endpoint, const char *call, bool *busy)
{
    const struct nccl_comm *communicator = endpoint->state;
    ncclResult_t state = ncclSuccess;
    TRY(NCCL_CALL(CommGetAsyncError, communicator->comm, &state));
    *busy = state == ncclInProgress;
    return nccl_error(call, state);
}

struct error *nccl_await(const struct endpoints *endpoints, const char *call)
{
    // All are asked in each round, as one may be waiting for another that has failed.
    for (;;) {
        bool any_busy = false;
        for (int i = 0; i < endpoints->count; i++) {
            bool busy = false;
            TRY(read_state(&endpoints->each[i], call, &busy));
            any_busy |= busy;
        }
        if (!any_busy)
            return NULL;
        sched_yield();
    }
}

struct error *nccl_end_group(const struct endpoints *endpoints, const char *call,
                             struct error *error)
{
    ncclResult_t result = nccl.GroupEnd();
    return error ? error : nccl_settle(endpoints, call, result);
}

struct error *nccl_poll(const struct endpoints *endpoints, bool *idle)
{
    bool all_idle = true;
    *idle = false;
    for (int i = 0; i < endpoints->count; i++) {
        bool stream_idle = false, busy = false;
        // The stream first, so that an error which let it end is not missed.
        TRY(cuda_idle(endpoints->each[i].device, &stream_idle));
        TRY(read_state(&endpoints->each[i], "ncclCommGetAsyncError", &busy));
        all_idle &= stream_idle && !busy;
    }
    *idle = all_idle;
    return NULL;
}

struct error *nccl_rendezvous(struct connection *connection)
{
    ncclUniqueId id = {{0}};
    struct error *error = connection->group->index == 0 ? NCCL_CALL(GetUniqueId, &id) : NULL;
    group_broadcast(connection->group, 0, &id, sizeof id);
    memcpy(connection->unique_id, &id, sizeof id);
    return error;
}

static struct error *join(struct endpoint *endpoint, const struct connection *connection,
                          union nccl_config *config)
{
    struct nccl_comm *communicator = endpoint->state = NEW(struct nccl_comm, 1);
    communicator->settings = connection->settings;
    ncclUniqueId id;
    memcpy(&id, connection->unique_id, sizeof id);
    TRY(cuda_select(endpoint->device));
    return NCCL_CALL(CommInitRankConfig, &communicator->comm, endpoint->ranks, id, endpoint->rank,
                     &config->declared);
}

struct error *nccl_connect(const struct endpoints *endpoints, const struct connection *connection)
{
    union nccl_config config = nccl_config_for(connection);
    struct error *error = NULL;
    TRY(NCCL_CALL(GroupStart, ));
    for (int i = 0; i < endpoints->count && !error; i++)
        error = join(&endpoints->each[i], connection, &config);
    return nccl_end_group(endpoints, "ncclCommInitRankConfig", error);
}

static struct error *register_buffers(const struct endpoint *endpoint, enum registration how,
                                      const struct buffer *buffers)
{
    struct nccl_comm *communicator = endpoint->state;
    TRY(cuda_select(endpoint->device));
    for (int i = 0; i < BUFFERS_PER_ENDPOINT; i++) {
        void **handle = &communicator->handles[i]; // a window's is written when the group ends
        if (buffers[i].bytes == 0)
            continue;
        if (how == REGISTER_WINDOWS)
            TRY(NCCL_CALL(CommWindowRegister, communicator->comm, buffers[i].base, buffers[i].bytes,
                          handle, WINDOW_SYMMETRIC));
        else
            TRY(NCCL_CALL(CommRegister, communicator->comm, buffers[i].base, buffers[i].bytes,
                          handle));
    }
    return NULL;
}

struct error *nccl_attach(const struct endpoints *endpoints, const struct connection *connection,
                          const struct buffer *buffers)
{
    enum registration how = connection->settings.registration;
    struct error *error = NULL;
    if (how == REGISTER_NONE)
        return NULL;
    TRY(NCCL_CALL(GroupStart, ));
    for (int i = 0; i < endpoints->count && !error; i++, buffers += BUFFERS_PER_ENDPOINT)
        error = register_buffers(&endpoints->each[i], how, buffers);
    return nccl_end_group(
        endpoints, how == REGISTER_WINDOWS ? "ncclCommWindowRegister" : "ncclCommRegister", error);
}

struct error *nccl_drop_op(struct nccl_comm *communicator)
{
    if (!communicator->owns_op)
        return NULL;
    communicator->owns_op = false;
    return NCCL_CALL(RedOpDestroy, communicator->op, communicator->comm);
}

// Lets go of all that refers to the communicator.
static struct error *detach(const struct endpoint *endpoint)
{
    struct nccl_comm *communicator = endpoint->state;
    struct device *device = endpoint->device;
    TRY(device->memory->finish(device));
    // ncclCommFinalize would wait for ever for a graph that holds one of its operations.
    device->memory->drop_graph(device);
    for (int i = 0; i < BUFFERS_PER_ENDPOINT; i++) {
        void *handle = communicator->handles[i];
        if (handle && communicator->settings.registration == REGISTER_WINDOWS)
            TRY(NCCL_CALL(CommWindowDeregister, communicator->comm, handle));
        else if (handle)
            TRY(NCCL_CALL(CommDeregister, communicator->comm, handle));
    }
    return nccl_drop_op(communicator);
}

static struct error *finalize(const struct endpoints *endpoints)
{
    struct error *error = NULL;
    TRY(NCCL_CALL(GroupStart, ));
    for (int i = 0; i < endpoints->count && !error; i++) {
        const struct nccl_comm *communicator = endpoints->each[i].state;
        error = NCCL_CALL(CommFinalize, communicator->comm);
    }
    return nccl_end_group(endpoints, "ncclCommFinalize", error);
}

struct error *nccl_disconnect(const struct endpoints *endpoints)
{
    for (int i = 0; i < endpoints->count; i++)
        TRY(detach(&endpoints->each[i]));
    TRY(finalize(endpoints));
    for (int i = 0; i < endpoints->count; i++) {
        struct nccl_comm *communicator = endpoints->each[i].state;
        TRY(NCCL_CALL(CommDestroy, communicator->comm));
        free(communicator);
        endpoints->each[i].state = NULL;
    }
    return NULL;
}
