// What a communicator does at first use. NCCL connects each algorithm and each peer when a group
// first needs it (enqueue.cc, group.cc), and CUDA loads each kernel at its first launch. To cover
// both, every collective, root, algorithm and protocol counts here, in every version.
#include "tests/standin/nccl/library.h"

#include <unistd.h>

enum { LL_BYTES = 8 << 10, SMALL_BYTES = 64 << 10, LL128_BYTES = 256 << 10 };

static const char *const protocol_names[PROTOCOL_COUNT] = {"LL", "LL128", "Simple"};
static const char *const small_algorithm_names[ALL_GATHER + 1] = {
    [ALL_REDUCE] = "Tree", [REDUCE_SCATTER] = "PAT", [ALL_GATHER] = "PAT"};

// NCCL chooses for the sum of a group's calls that are alike.
static size_t aggregated_bytes(const struct batch *batch, const struct header *like)
{
    size_t bytes = 0;
    for (size_t i = 0; i < batch->operation_count; i++) {
        const struct operation *each = &batch->operations[i];
        if (each->header.primitive == like->primitive && each->header.type == like->type &&
            each->header.op == like->op)
            bytes += each->block_bytes;
    }
    bool block_per_rank = like->primitive == REDUCE_SCATTER || like->primitive == ALL_GATHER;
    return block_per_rank ? bytes * (size_t)batch->comm->ranks : bytes;
}

static bool connect_collective(const struct batch *batch, const struct header *header)
{
    ncclComm_t comm = batch->comm;
    size_t bytes = aggregated_bytes(batch, header);
    const char *algorithm = bytes <= SMALL_BYTES ? small_algorithm_names[header->primitive] : NULL;
    int protocol = (bytes > LL_BYTES) + (bytes > LL128_BYTES);
    bool *connected =
        &comm->used_collectives[header->primitive][header->root][!algorithm][protocol];
    if (*connected)
        return false;
    trace_note("connect %d of %d %s root %d %s %s", comm->rank, comm->ranks,
               primitive_names[header->primitive], header->root, algorithm ? algorithm : "Ring",
               protocol_names[protocol]);
    return *connected = true;
}

static bool connect_peer(ncclComm_t comm, const struct message *message)
{
    bool *connected = &comm->used_peers[message->outgoing][message->peer];
    if (*connected || !is_peer_transfer(comm, message))
        return false;
    trace_note("connect %d of %d %s peer %d", comm->rank, comm->ranks,
               message->outgoing ? "send" : "recv", message->peer);
    return *connected = true;
}

static bool connect_batch(const struct batch *batch)
{
    bool any = false;
    for (size_t i = 0; i < batch->operation_count; i++)
        if (batch->operations[i].header.primitive <= ALL_GATHER)
            any |= connect_collective(batch, &batch->operations[i].header);
    for (size_t i = 0; i < batch->message_count; i++)
        any |= connect_peer(batch->comm, &batch->messages[i]);
    return any;
}

void connect_batches(const struct batch *batches)
{
    bool any = false;
    for (const struct batch *batch = batches; batch; batch = batch->next)
        if (batch->comm->ranks > 1)
            any |= connect_batch(batch);
    long milliseconds = any ? standin_setting("STANDIN_CONNECT_MS", 0) : 0;
    if (milliseconds == 0)
        return;
    standin_unlock(NULL);
    usleep((useconds_t)milliseconds * 1000);
    standin_lock();
}
