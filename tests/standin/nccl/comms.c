// A communicator's life and state.
#include "tests/standin/nccl/library.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLLS_IN_PROGRESS = 2 };
#define CONFIG_MAGIC 0xcafebeef

static ncclResult_t check_exists(ncclComm_t comm)
{
    if (!standin_is(comm, HANDLE_COMM))
        return refuse(ncclInvalidArgument, "no such communicator");
    return ncclSuccess;
}

ncclResult_t check_comm(ncclComm_t comm)
{
    CHECK(check_exists(comm));
    if (comm->async_error != ncclSuccess)
        return comm->async_error;
    if (comm->polls_left > 0 || comm->deferred || !comm->initialised)
        return refuse(ncclInvalidArgument, "the communicator's last call is still in progress");
    return ncclSuccess;
}

enum fault_kind enter_call(ncclComm_t comm, const char *name, size_t bytes, bool in_place)
{
    struct fault_call call = {name, comm->rank, bytes, in_place};
    standin_unlock(NULL);
    enum fault_kind fault = fault_enter(&call, &comm->fault_matches);
    standin_lock();
    return fault;
}

ncclResult_t begin_progress(ncclComm_t comm)
{
    if (comm->blocking)
        return ncclSuccess;
    comm->polls_left = POLLS_IN_PROGRESS;
    return ncclInProgress;
}

static ncclResult_t check_config(const ncclConfig_t *config)
{
    if (config->magic != CONFIG_MAGIC || config->size < sizeof *config)
        return refuse(ncclInvalidArgument, "the config did not come from NCCL_CONFIG_INITIALIZER");
    int policy = config->CTAPolicy;
    if (policy != NCCL_CONFIG_UNDEF_INT) {
        if (policy < 0 || policy > (NCCL_CTA_POLICY_EFFICIENCY | NCCL_CTA_POLICY_ZERO))
            return refuse(ncclInvalidArgument, "no such CTA policy");
        CHECK(needs_version(policy & NCCL_CTA_POLICY_ZERO ? 22800 : 22700, "such CTA policy"));
        trace_note("cta_policy %d", policy);
    }
    if (config->nvlinkCentricSched == 1 && pretended_version() >= 22800)
        trace_note("nvlink_centric");
    return ncclSuccess;
}

static void name_gpu(int device, struct header *header)
{
    char host[64] = "";
    const char *host_id = getenv("NCCL_HOSTID");
    gethostname(host, sizeof host - 1);
    standin_bus_id(device, header->bus_id, sizeof header->bus_id);
    snprintf(header->host, sizeof header->host, "%s/%ld", host_id ? host_id : host,
             standin_setting("STANDIN_HOST", 0));
}

static ncclResult_t init_rank(ncclComm_t *out, int ranks, ncclUniqueId id, int rank,
                              const ncclConfig_t *config)
{
    if (ranks < 1 || ranks > MAX_RANKS || rank < 0 || rank >= ranks)
        return refuse(ncclInvalidArgument, "there is no rank %d of %d", rank, ranks);
    if (standin_current_device() < 0)
        return failure(ncclUnhandledCudaError, "no usable GPU");
    if (config)
        CHECK(check_config(config));

    ncclComm_t comm = *out = standin_new_handle(HANDLE_COMM, sizeof *comm);
    comm->id = id;
    comm->rank = rank;
    comm->ranks = ranks;
    comm->device = standin_current_device();
    comm->blocking = standin_setting("NCCL_COMM_BLOCKING", !config || config->blocking != 0);
    comm->copy_engines = wants_copy_engines(config);
    const char *warning = getenv("STANDIN_NCCL_WARNING");
    if (warning)
        failure(ncclSuccess, "%s", warning);
    CHECK(read_channel_settings(comm, config));
    if (enter_call(comm, "init", 0, false) == FAULT_ERROR)
        return failure(ncclSystemError, "injected error");
    CHECK(open_wires(comm));

    struct operation operation = {.header.primitive = INIT};
    name_gpu(comm->device, &operation.header);
    return submit(comm, NULL, &operation);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    LOCKED;
    return note_in_group(init_rank(comm, ranks, id, rank, config));
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank)
{
    return ncclCommInitRankConfig(comm, ranks, id, rank, NULL);
}

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int count, const int *devices)
{
    ncclUniqueId id;
    int before;
    if (cudaGetDevice(&before) != cudaSuccess)
        return ncclUnhandledCudaError;
    CHECK(ncclGetUniqueId(&id));
    ncclGroupStart();
    for (int rank = 0; rank < count; rank++) {
        if (cudaSetDevice(devices ? devices[rank] : rank) == cudaSuccess)
            ncclCommInitRank(&comms[rank], count, id, rank);
        else
            note_in_group(ncclUnhandledCudaError);
    }
    cudaSetDevice(before);
    return ncclGroupEnd();
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    LOCKED;
    CHECK(check_exists(comm));
    if (comm->polls_left > 0) {
        comm->polls_left--;
        *state = ncclInProgress;
        return ncclSuccess;
    }
    *state = comm->deferred ? launch_deferred(comm) : comm->async_error;
    return ncclSuccess;
}

// Real NCCL would wait here, and for a graph that nobody destroys, for ever.
static ncclResult_t check_quiet(ncclComm_t comm)
{
    CHECK(check_comm(comm));
    if (comm->batches > 0)
        return refuse(ncclInvalidUsage, "ending a communicator that a stream or graph still uses");
    if (has_registrations(comm))
        return refuse(ncclInvalidUsage, "ending a communicator with registered buffers");
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    LOCKED;
    CHECK(check_quiet(comm));
    if (comm->finalized)
        return refuse(ncclInvalidArgument, "the communicator is finalized already");
    if (enter_call(comm, "finalize", 0, false) == FAULT_ERROR)
        return failure(ncclSystemError, "injected error");
    comm->finalized = true;
    return note_in_group(begin_progress(comm));
}

static ncclResult_t end_comm(ncclComm_t comm)
{
    drop_registrations(comm);
    close_wires(comm);
    comm->handle.kind = HANDLE_ENDED;
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    LOCKED;
    if (!comm)
        return ncclSuccess;
    CHECK(check_quiet(comm));
    trace_note("destroy");
    return end_comm(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    LOCKED;
    if (!comm)
        return ncclSuccess;
    CHECK(check_exists(comm));
    return end_comm(comm);
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count)
{
    LOCKED;
    CHECK(check_comm(comm));
    *count = comm->ranks;
    return ncclSuccess;
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    LOCKED;
    CHECK(check_comm(comm));
    *device = comm->device;
    return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    LOCKED;
    CHECK(check_comm(comm));
    *rank = comm->rank;
    return ncclSuccess;
}
