// Groups, and the launch of their batches. A call outside a group is a group of one.
#include "tests/standin/nccl/library.h"

#include <string.h>

static _Thread_local struct {
    int depth;
    ncclResult_t result;
    bool in_progress;
    struct batch *batches;
} group;

ncclResult_t note_in_group(ncclResult_t result)
{
    if (group.depth == 0 || result == ncclSuccess)
        return result;
    if (result == ncclInProgress) {
        group.in_progress = true;
        return ncclSuccess;
    }
    return group.result = result;
}

// Whether this thread gave the message's other end to NCCL in an earlier call. Real NCCL may block
// in that call until this one is made.
static bool follows_its_match(ncclComm_t comm, const struct message *message)
{
    unsigned long number = comm->launched[message->channel][message->outgoing][message->peer];
    for (ncclComm_t peer = NULL; (peer = standin_next(peer, HANDLE_COMM));)
        if (peer->rank == message->peer && strcmp(peer->id.internal, comm->id.internal) == 0)
            return peer->launched[message->channel][!message->outgoing][comm->rank] > number &&
                   pthread_equal(peer->launcher, pthread_self());
    return false;
}

static ncclResult_t check_batches(struct batch *batches)
{
    for (struct batch *batch = batches; batch; batch = batch->next) {
        CHECK(batch_seal(batch));
        for (size_t i = 0; i < batch->message_count; i++)
            if (follows_its_match(batch->comm, &batch->messages[i]))
                return refuse(ncclInvalidUsage, "one thread drives several ranks without a group");
    }
    return ncclSuccess;
}

static void count_launch(const struct batch *batch)
{
    batch->comm->launcher = pthread_self();
    for (size_t i = 0; i < batch->message_count; i++) {
        const struct message *message = &batch->messages[i];
        batch->comm->launched[message->channel][message->outgoing][message->peer]++;
    }
}

// Takes the communicator's deferred batch one step further.
ncclResult_t launch_deferred(ncclComm_t comm)
{
    struct batch *batch = comm->deferred;
    if (!is_meeting(batch)) {
        comm->deferred = NULL;
        if (standin_enqueue(batch->stream, comm->device, &batch->work) != cudaSuccess)
            comm->async_error = ncclUnhandledCudaError;
        return comm->async_error;
    }
    // The meeting may be waiting for this thread's other ranks, which it cannot poll meanwhile.
    bool moved = false;
    for (ncclComm_t each = NULL; (each = standin_next(each, HANDLE_COMM));) {
        if (!each->deferred || !is_meeting(each->deferred))
            continue;
        enum progress progress = each->deferred->work.step(&each->deferred->work);
        moved |= progress != WORK_BLOCKED;
        if (progress == WORK_DONE || progress == WORK_FAILED) {
            standin_release(&each->deferred->work);
            each->deferred = NULL;
        }
    }
    if (!moved)
        standin_nap();
    return comm->deferred ? ncclInProgress : comm->async_error;
}

static ncclResult_t complete(ncclComm_t comm)
{
    if (!comm->blocking)
        return begin_progress(comm);
    double limit = (double)standin_setting("STANDIN_MEETING_SECONDS", 60);
    for (double start = standin_seconds(); comm->deferred; launch_deferred(comm))
        if (standin_seconds() - start > limit && is_meeting(comm->deferred))
            return refuse(ncclInvalidUsage, "the other ranks never came; is a group missing?");
    return comm->async_error;
}

static ncclResult_t launch(struct batch *batches)
{
    ncclComm_t comms[MAX_RANKS];
    int count = 0;
    for (struct batch *batch = batches; batch && count < MAX_RANKS; batch = batch->next) {
        count_launch(batch);
        comms[count++] = batch->comm;
        batch->comm->deferred = batch;
    }
    ncclResult_t result = ncclSuccess;
    for (int i = 0; i < count; i++) {
        ncclResult_t each = complete(comms[i]);
        if (result == ncclSuccess)
            result = each;
    }
    return result;
}

static ncclResult_t end_group(void)
{
    struct batch *batches = group.batches;
    bool in_progress = group.in_progress;
    ncclResult_t result = group.result == ncclSuccess ? check_batches(batches) : group.result;
    memset(&group, 0, sizeof group);
    if (result == ncclSuccess) {
        connect_batches(batches);
        CHECK(launch(batches));
        return in_progress ? ncclInProgress : ncclSuccess;
    }
    while (batches) {
        struct batch *next = batches->next;
        standin_release(&batches->work);
        batches = next;
    }
    return result;
}

static ncclResult_t add_to_group(ncclComm_t comm, cudaStream_t stream,
                                 const struct operation *operation)
{
    if (group.batches && is_meeting(group.batches) != (operation->header.primitive >= INIT))
        return refuse(ncclInvalidUsage, "init or registration in one group with communication");
    struct batch **link = &group.batches;
    while (*link && (*link)->comm != comm)
        link = &(*link)->next;
    if (!*link)
        *link = new_batch(comm, stream);
    if ((*link)->stream != stream)
        return refuse(ncclInvalidUsage, "the stand-in takes one stream per communicator and group");
    batch_add(*link, operation);
    return ncclSuccess;
}

ncclResult_t submit(ncclComm_t comm, cudaStream_t stream, const struct operation *operation)
{
    if (comm->finalized)
        return refuse(ncclInvalidUsage, "the communicator is finalized");
    CHECK(add_to_group(comm, stream, operation));
    return group.depth > 0 ? ncclSuccess : end_group();
}

ncclResult_t ncclGroupStart(void)
{
    group.depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    LOCKED;
    if (group.depth == 0)
        return refuse(ncclInvalidUsage, "ncclGroupEnd without ncclGroupStart");
    return --group.depth > 0 ? ncclSuccess : end_group();
}
