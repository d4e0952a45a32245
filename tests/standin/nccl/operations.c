// One operation as it runs: its messages, its checks against peers, and its output.
#include "tests/standin/nccl/library.h"

#include <stdlib.h>
#include <string.h>

enum { JUNK = 0xd7 };

const char *const primitive_names[] = {
    [ALL_REDUCE] = "all_reduce",
    [REDUCE] = "reduce",
    [REDUCE_SCATTER] = "reduce_scatter",
    [BROADCAST] = "broadcast",
    [ALL_GATHER] = "all_gather",
    [GATHER] = "gather",
    [SCATTER] = "scatter",
    [ALLTOALL] = "alltoall",
    [SEND] = "send",
    [RECV] = "recv",
    [INIT] = "init",
    [WINDOW] = "window",
};

static size_t span_bytes(const struct operation *operation, struct span span)
{
    return operation->block_bytes * (size_t)span.blocks;
}

bool overlap(const struct operation *writer, const struct operation *reader)
{
    uintptr_t output = (uintptr_t)writer->output.data, input = (uintptr_t)reader->input.data;
    size_t written = span_bytes(writer, writer->output), read = span_bytes(reader, reader->input);
    return written > 0 && read > 0 && output < input + read && input < output + written;
}

ncclResult_t check_buffer(ncclComm_t comm, const void *buffer, size_t bytes)
{
    const struct allocation *allocation = standin_allocation(buffer, bytes);
    if (bytes == 0)
        return ncclSuccess;
    if (!allocation || allocation->kind == MEMORY_PINNED)
        return refuse(ncclInvalidArgument, "%zu bytes at %p are not device memory", bytes, buffer);
    if (allocation->device != comm->device)
        return refuse(ncclInvalidArgument, "the communicator is on device %d, its buffer on %d",
                      comm->device, allocation->device);
    return ncclSuccess;
}

static size_t payload_bytes(const struct operation *operation, int from, int to)
{
    enum primitive primitive = operation->header.primitive;
    if (primitive == BROADCAST || primitive == SCATTER)
        return from == operation->header.root ? operation->block_bytes : 0;
    if (primitive == REDUCE || primitive == GATHER)
        return to == operation->header.root ? operation->block_bytes : 0;
    return operation->block_bytes;
}

// In a collective every pair exchanges at least a header, so that any disagreement shows.
size_t list_messages(struct operation *operation, ncclComm_t comm, struct message *messages)
{
    enum primitive primitive = operation->header.primitive;
    size_t block = operation->block_bytes, count = 0;
    if (primitive == SEND || primitive == RECV) {
        *messages = (struct message){operation, CHANNEL_P2P, primitive == SEND, operation->peer,
                                     .bytes = block};
        return 1;
    }
    enum channel channel = primitive >= INIT ? CHANNEL_MEETING : CHANNEL_COLLECTIVE;
    for (int peer = 0; peer < comm->ranks; peer++) {
        size_t offset = (size_t)peer * block;
        messages[count++] = (struct message){operation,
                                             channel,
                                             true,
                                             peer,
                                             .offset = operation->input.blocks > 1 ? offset : 0,
                                             .bytes = payload_bytes(operation, comm->rank, peer)};
        messages[count++] = (struct message){
            operation, channel,          false,
            peer,      .offset = offset, .bytes = payload_bytes(operation, peer, comm->rank)};
    }
    return count;
}

bool is_peer_transfer(ncclComm_t comm, const struct message *message)
{
    enum primitive primitive = message->operation->header.primitive;
    bool has_data = primitive >= GATHER && primitive <= ALLTOALL && message->bytes > 0;
    return message->peer != comm->rank && (has_data || message->channel == CHANNEL_P2P);
}

static struct fault_buffer as_fault_buffer(const struct operation *operation, struct span span)
{
    return (struct fault_buffer){span.data, span_bytes(operation, span),
                                 type_bytes(operation->header.type), span.blocks};
}

ncclResult_t start_operation(struct operation *operation, ncclComm_t comm)
{
    // The buffers may have been freed since the call.
    struct fault_buffer input = as_fault_buffer(operation, operation->input);
    CHECK(check_buffer(comm, input.data, input.bytes));
    CHECK(check_buffer(comm, operation->output.data, span_bytes(operation, operation->output)));

    size_t blocks = operation->header.primitive >= SEND ? 1 : (size_t)comm->ranks;
    operation->peers = standin_zeroed((size_t)comm->ranks * sizeof *operation->peers);
    operation->received = standin_zeroed(blocks * operation->block_bytes);
    operation->sent = standin_zeroed(input.bytes);
    if (input.bytes > 0)
        input.data = memcpy(operation->sent, input.data, input.bytes);
    fault_corrupt_message(operation->header.fault, &input);
    return ncclSuccess;
}

static bool offsets_differ(long mine, long theirs)
{
    return mine != theirs && mine != OFFSET_UNUSED && theirs != OFFSET_UNUSED;
}

ncclResult_t check_peer(const struct operation *operation, ncclComm_t comm, int peer)
{
    const struct header *mine = &operation->header, *theirs = &operation->peers[peer];
    if (theirs->primitive != (mine->primitive == RECV ? SEND : mine->primitive) ||
        theirs->count != mine->count || theirs->type != mine->type || theirs->op != mine->op ||
        theirs->root != mine->root)
        return refuse(ncclInvalidUsage,
                      "ranks %d and %d disagree: %s and %s, count %zu and %zu, type %d and %d, "
                      "op %d and %d, root %d and %d",
                      comm->rank, peer, primitive_names[mine->primitive],
                      primitive_names[theirs->primitive], mine->count, theirs->count, mine->type,
                      theirs->type, mine->op, theirs->op, mine->root, theirs->root);
    if (offsets_differ(mine->send_offset, theirs->send_offset) ||
        offsets_differ(mine->recv_offset, theirs->recv_offset))
        return refuse(ncclInvalidUsage, "ranks %d and %d use different offsets in their windows",
                      comm->rank, peer);
    if (mine->send_registered != theirs->send_registered ||
        mine->recv_registered != theirs->recv_registered ||
        mine->by_copy_engine != theirs->by_copy_engine)
        return refuse(ncclInvalidUsage,
                      "registered buffers cover the call on only one of ranks %d and %d",
                      comm->rank, peer);
    return ncclSuccess;
}

static ncclResult_t finish_init(const struct operation *operation, ncclComm_t comm)
{
    const struct header *peers = operation->peers;
    bool spans_hosts = false;
    for (int rank = 0; rank < comm->ranks; rank++) {
        for (int other = 0; other < rank; other++) {
            if (strcmp(peers[rank].host, peers[other].host) != 0)
                spans_hosts = true;
            else if (strcmp(peers[rank].bus_id, peers[other].bus_id) == 0)
                return failure(ncclInvalidUsage,
                               "Duplicate GPU detected : rank %d and rank %d both on device %s",
                               other, rank, peers[rank].bus_id);
        }
    }
    choose_channels(comm, spans_hosts);
    comm->copy_engines &= !spans_hosts && comm->ranks > 1;
    comm->initialised = true;
    return ncclSuccess;
}

static ncclResult_t write_output(const struct operation *operation, ncclComm_t comm, uint64_t seed)
{
    enum primitive primitive = operation->header.primitive;
    char *output = operation->output.data;
    size_t bytes = span_bytes(operation, operation->output);
    bool from_root = primitive == BROADCAST || primitive == SCATTER;
    size_t offset = from_root ? (size_t)operation->header.root * operation->block_bytes : 0;
    if (bytes == 0 || operation->header.fault == FAULT_DROP)
        return ncclSuccess;
    if (operation->undefined)
        memset(output, JUNK, bytes);
    else if (operation->header.by_copy_engine)
        return write_by_copy_engines(operation, comm);
    else if (primitive <= REDUCE_SCATTER)
        reduce(operation, comm->ranks, seed, output);
    else
        memcpy(output, operation->received + offset, bytes);
    return ncclSuccess;
}

ncclResult_t finish_operation(struct operation *operation, ncclComm_t comm, uint64_t seed)
{
    if (operation->header.primitive == INIT)
        return finish_init(operation, comm);
    if (operation->window_out)
        *operation->window_out = operation->window;
    CHECK(write_output(operation, comm, seed));
    struct fault_buffer input = as_fault_buffer(operation, operation->input);
    struct fault_buffer output = as_fault_buffer(operation, operation->output);
    fault_corrupt_buffers(operation->header.fault, &input, &output);
    return ncclSuccess;
}

void end_operation(struct operation *operation)
{
    free(operation->sent);
    free(operation->received);
    free(operation->peers);
    operation->sent = operation->received = NULL;
    operation->peers = NULL;
}
