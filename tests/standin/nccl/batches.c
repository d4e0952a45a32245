// A communicator's share of one group. NCCL fuses these operations, so none may rely on another:
// here all read their inputs first, and write their outputs last, in shuffled order.
#include "tests/standin/nccl/library.h"

#include <stdlib.h>

bool is_meeting(const struct batch *batch)
{
    return batch->operations[0].header.primitive >= INIT;
}

static ncclResult_t start(struct batch *batch)
{
    for (size_t i = 0; i < batch->message_count; i++) {
        struct message *message = &batch->messages[i];
        message->moved = 0;
        message->arrived = 0;
        message->begun = message->done = false;
    }
    for (size_t i = 0; i < batch->operation_count; i++)
        CHECK(start_operation(&batch->operations[i], batch->comm));
    return ncclSuccess;
}

static ncclResult_t finish(struct batch *batch)
{
    size_t count = batch->operation_count;
    size_t *order = standin_zeroed(count * sizeof *order);
    uint64_t seed = batch->comm->shuffles++;
    for (size_t i = 0; i < count; i++) {
        size_t other = shuffled(&seed, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    ncclResult_t result = ncclSuccess;
    for (size_t i = 0; i < count && result == ncclSuccess; i++) {
        result = finish_operation(&batch->operations[order[i]], batch->comm, seed + i);
        end_operation(&batch->operations[order[i]]);
    }
    free(order);
    return result;
}

// Runs `stage` with the device's memory in reach.
static bool on_device(struct batch *batch, ncclResult_t (*stage)(struct batch *batch))
{
    standin_expose(batch->comm->device);
    ncclResult_t result = stage(batch);
    if (result != ncclSuccess)
        batch->comm->async_error = result;
    return result == ncclSuccess;
}

static bool is_stalled(const struct batch *batch)
{
    for (size_t i = 0; i < batch->operation_count; i++) {
        enum fault_kind fault = batch->operations[i].header.fault;
        if (fault == FAULT_ASYNC_ERROR)
            batch->comm->async_error = failure(ncclRemoteError, "injected asynchronous error");
        if (fault == FAULT_ASYNC_ERROR || fault == FAULT_STALL)
            return true;
    }
    return false;
}

static enum progress move_messages(struct batch *batch)
{
    ncclComm_t comm = batch->comm;
    bool busy[CHANNEL_COUNT][2][MAX_RANKS] = {0}, moved = false, done = true;
    for (size_t i = 0; i < batch->message_count; i++) {
        struct message *message = &batch->messages[i];
        bool *wire_busy = &busy[message->channel][message->outgoing][message->peer];
        if (!message->done && !*wire_busy && move_message(comm, message)) {
            moved = true;
            if (!message->outgoing)
                comm->async_error = check_peer(message->operation, comm, message->peer);
            if (comm->async_error != ncclSuccess)
                return WORK_FAILED;
        }
        *wire_busy |= !message->done;
        done &= message->done;
    }
    if (done)
        return WORK_DONE;
    return moved ? WORK_MOVED : WORK_BLOCKED;
}

static enum progress step(struct work *work)
{
    struct batch *batch = (struct batch *)work;
    if (!standin_is(batch->comm, HANDLE_COMM))
        return WORK_DONE; // aborted
    if (is_stalled(batch))
        return WORK_BLOCKED;
    if (!batch->started && !on_device(batch, start))
        return WORK_FAILED;
    enum progress progress = move_messages(batch);
    batch->started = progress != WORK_DONE;
    return progress == WORK_DONE && !on_device(batch, finish) ? WORK_FAILED : progress;
}

static void discard(struct work *work)
{
    struct batch *batch = (struct batch *)work;
    for (size_t i = 0; i < batch->operation_count; i++)
        end_operation(&batch->operations[i]);
    free(batch->operations);
    free(batch->messages);
    batch->comm->batches--;
}

struct batch *new_batch(ncclComm_t comm, cudaStream_t stream)
{
    struct batch *batch = standin_zeroed(sizeof *batch);
    batch->work = (struct work){step, discard, .has_peers = true, .references = 1};
    batch->comm = comm;
    batch->stream = stream;
    comm->batches++;
    return batch;
}

void batch_add(struct batch *batch, const struct operation *operation)
{
    struct operation *grown =
        reallocarray(batch->operations, batch->operation_count + 1, sizeof *grown);
    if (!grown)
        abort();
    grown[batch->operation_count++] = *operation;
    batch->operations = grown;
}

// NCCL skips a transfer from a rank to itself whose two ends are the same memory.
static bool is_idle_transfer(const struct operation *recv, const struct operation *send, int rank)
{
    return recv->header.primitive == RECV && send->header.primitive == SEND && recv->peer == rank &&
           send->peer == rank && recv->output.data == send->input.data;
}

static void mark_races(struct batch *batch)
{
    for (size_t i = 0; i < batch->operation_count; i++) {
        struct operation *writer = &batch->operations[i];
        for (size_t k = 0; k < batch->operation_count; k++) {
            const struct operation *reader = &batch->operations[k];
            if (k != i && overlap(writer, reader))
                writer->undefined |= !is_idle_transfer(writer, reader, batch->comm->rank);
        }
    }
}

ncclResult_t batch_seal(struct batch *batch)
{
    ncclComm_t comm = batch->comm;
    size_t most = batch->operation_count * 2 * (size_t)comm->ranks;
    batch->messages = standin_zeroed(most * sizeof *batch->messages);
    int unmatched = 0;
    for (size_t i = 0; i < batch->operation_count; i++) {
        struct operation *operation = &batch->operations[i];
        enum primitive primitive = operation->header.primitive;
        batch->message_count +=
            list_messages(operation, comm, batch->messages + batch->message_count);
        if (operation->peer == comm->rank)
            unmatched += (primitive == SEND) - (primitive == RECV);
    }
    if (unmatched != 0)
        return refuse(ncclInvalidUsage, "a transfer to self lacks its other end in the group");
    mark_races(batch);
    if (!is_meeting(batch))
        trace_note("batch %zu", batch->operation_count);
    return ncclSuccess;
}
