// The communication calls: checks of their arguments, and the operations they become.
#include "tests/standin/nccl/library.h"

#include <string.h>

enum extent { NOTHING, ONE_BLOCK, BLOCK_PER_RANK };

static const struct shape {
    enum extent input, output;
    bool input_at_root, output_at_root;
    int since;
} shapes[] = {
    [ALL_REDUCE] = {ONE_BLOCK, ONE_BLOCK},
    [REDUCE] = {ONE_BLOCK, ONE_BLOCK, .output_at_root = true},
    [REDUCE_SCATTER] = {BLOCK_PER_RANK, ONE_BLOCK},
    [BROADCAST] = {ONE_BLOCK, ONE_BLOCK, .input_at_root = true},
    [ALL_GATHER] = {ONE_BLOCK, BLOCK_PER_RANK},
    [GATHER] = {ONE_BLOCK, BLOCK_PER_RANK, .output_at_root = true, .since = 22800},
    [SCATTER] = {BLOCK_PER_RANK, ONE_BLOCK, .input_at_root = true, .since = 22800},
    [ALLTOALL] = {BLOCK_PER_RANK, BLOCK_PER_RANK, .since = 22800},
    [SEND] = {ONE_BLOCK, NOTHING},
    [RECV] = {NOTHING, ONE_BLOCK},
};

struct call {
    enum primitive primitive;
    const void *send;
    void *recv;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    int root; // or the peer
    ncclComm_t comm;
    cudaStream_t stream;
};

// Handles differ between the ranks of a communicator, so that one rank's is void on another.
static struct premul *find_operator(ncclComm_t comm, ncclRedOp_t op)
{
    int index = (int)op - ncclNumOps - comm->rank * MAX_OPERATORS;
    bool live = index >= 0 && index < MAX_OPERATORS && comm->operators[index].live;
    return live ? &comm->operators[index] : NULL;
}

static ncclResult_t check_type(ncclDataType_t type)
{
    if ((unsigned)type > ncclFloat8e5m2)
        return refuse(ncclInvalidArgument, "invalid type %d", type);
    return type >= ncclFloat8e4m3 ? needs_version(22400, "fp8") : ncclSuccess;
}

// With one rank NCCL only copies, unless it must scale; that kernel has limits of its own.
static ncclResult_t check_lone_rank(const struct call *call)
{
    bool scales = call->op >= ncclNumOps || (call->op == ncclAvg && call->type >= ncclFloat16);
    if (scales && call->type >= ncclFloat8e4m3)
        return refuse(ncclInvalidArgument, "a lone rank cannot scale fp8");
    if (scales && standin_current_device() != call->comm->device)
        return refuse(ncclUnhandledCudaError, "a lone rank launches on the current device");
    return ncclSuccess;
}

static ncclResult_t check_arguments(const struct call *call)
{
    ncclComm_t comm = call->comm;
    CHECK(needs_version(shapes[call->primitive].since, primitive_names[call->primitive]));
    CHECK(check_comm(comm));
    CHECK(check_type(call->type));
    if (call->root < 0 || call->root >= comm->ranks)
        return refuse(ncclInvalidArgument, "invalid root or peer %d", call->root);
    if (call->count > SIZE_MAX / sizeof(double) / MAX_RANKS)
        return refuse(ncclInvalidArgument, "invalid count %zu", call->count);
    if (call->primitive <= REDUCE_SCATTER && call->type >= ncclFloat8e4m3 &&
        standin_capability() < 90)
        return refuse(ncclInvalidArgument, "fp8 reductions need sm_90");
    if (standin_stream_device(call->stream, comm->device) != comm->device)
        return refuse(ncclInvalidArgument, "the stream is not of the communicator's device");
    return comm->ranks == 1 ? check_lone_rank(call) : ncclSuccess;
}

// The operator's state is copied, since it may be destroyed before the group ends.
static ncclResult_t set_operator(const struct call *call, struct header *header)
{
    header->op = call->op;
    if ((unsigned)call->op < ncclNumOps)
        return ncclSuccess;
    const struct premul *premul = find_operator(call->comm, call->op);
    if (!premul || premul->type != call->type)
        return refuse(ncclInvalidArgument, "this communicator and type have no such operator");
    header->op = ncclNumOps;
    header->scalar = premul->scalar;
    return ncclSuccess;
}

static int blocks_of(enum extent extent, ncclComm_t comm)
{
    return extent == BLOCK_PER_RANK ? comm->ranks : (int)extent;
}

static bool is_in_place(const struct call *call, size_t block_bytes)
{
    const struct shape *shape = &shapes[call->primitive];
    uintptr_t own = (size_t)call->comm->rank * block_bytes;
    return (uintptr_t)call->send + (shape->input > shape->output ? own : 0) ==
           (uintptr_t)call->recv + (shape->output > shape->input ? own : 0);
}

static ncclResult_t place(const struct call *call, struct span span, size_t block_bytes,
                          long *offset)
{
    size_t bytes = block_bytes * (size_t)span.blocks;
    CHECK(check_buffer(call->comm, span.data, bytes));
    if (bytes > 0 && (uintptr_t)span.data % type_bytes(call->type) != 0)
        return refuse(ncclInvalidArgument, "a buffer is not aligned to its type");
    bool symmetric = bytes > 0 && call->primitive < SEND;
    *offset = symmetric ? find_window(call->comm, span.data, bytes).offset : OFFSET_UNUSED;
    return ncclSuccess;
}

static ncclResult_t set_buffers(const struct call *call, struct operation *operation)
{
    const struct shape *shape = &shapes[call->primitive];
    struct header *header = &operation->header;
    bool is_root = call->comm->rank == call->root;
    if (is_root || !shape->input_at_root)
        operation->input = (struct span){(char *)call->send, blocks_of(shape->input, call->comm)};
    if (is_root || !shape->output_at_root)
        operation->output = (struct span){call->recv, blocks_of(shape->output, call->comm)};
    CHECK(place(call, operation->input, operation->block_bytes, &header->send_offset));
    CHECK(place(call, operation->output, operation->block_bytes, &header->recv_offset));

    if (!is_in_place(call, operation->block_bytes)) {
        if (overlap(operation, operation))
            return refuse(ncclInvalidArgument, "buffers overlap, but not in the in-place layout");
        return ncclSuccess;
    }
    // In place, a rank's own block is at an offset of its own.
    if (shape->input < shape->output)
        header->send_offset = OFFSET_UNUSED;
    if (shape->output < shape->input)
        header->recv_offset = OFFSET_UNUSED;
    operation->undefined = call->primitive == ALLTOALL && call->comm->ranks > 1;
    return ncclSuccess;
}

// A capture registers the allocation around each buffer by itself.
static bool will_be_registered(const struct call *call, const void *buffer, size_t bytes)
{
    if (standin_is_capturing(call->stream, call->comm->device))
        return standin_allocation(buffer, bytes) != NULL;
    return is_registered(call->comm, buffer, bytes);
}

// NCCL's register/coll_reg.cc does not ask which rank is the root.
static void note_registration(const struct call *call, struct operation *operation)
{
    const struct shape *shape = &shapes[call->primitive];
    size_t block = operation->block_bytes;
    if (call->primitive > ALL_GATHER)
        return;
    operation->header.send_registered =
        will_be_registered(call, call->send, block * (size_t)blocks_of(shape->input, call->comm));
    operation->header.recv_registered =
        will_be_registered(call, call->recv, block * (size_t)blocks_of(shape->output, call->comm));
}

static ncclResult_t issue_locked(const struct call *call)
{
    CHECK(check_arguments(call));
    bool p2p = call->primitive >= SEND;
    struct operation operation = {
        .header = {call->primitive, call->count, call->type, .root = p2p ? 0 : call->root},
        .peer = call->root,
        .block_bytes = call->count * type_bytes(call->type)};
    CHECK(set_operator(call, &operation.header));
    CHECK(set_buffers(call, &operation));
    note_registration(call, &operation);
    bool in_place = is_in_place(call, operation.block_bytes);
    choose_copy_engines(call->comm, &operation.header, call->send, call->recv, in_place);
    if (operation.header.by_copy_engine)
        trace_note("copy_engine %s", primitive_names[call->primitive]);

    const struct shape *shape = &shapes[call->primitive];
    int blocks = blocks_of(shape->input > shape->output ? shape->input : shape->output, call->comm);
    operation.header.fault = enter_call(call->comm, primitive_names[call->primitive],
                                        operation.block_bytes * (size_t)blocks, in_place);
    if (operation.header.fault == FAULT_ERROR)
        return failure(ncclSystemError, "injected error");
    return call->count == 0 && !p2p ? ncclSuccess : submit(call->comm, call->stream, &operation);
}

static ncclResult_t issue(struct call call)
{
    LOCKED;
    return note_in_group(issue_locked(&call));
}

ncclResult_t ncclAllReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    return issue((struct call){ALL_REDUCE, send, recv, count, type, op, 0, comm, stream});
}

ncclResult_t ncclReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    return issue((struct call){REDUCE, send, recv, count, type, op, root, comm, stream});
}

ncclResult_t ncclReduceScatter(const void *send, void *recv, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    return issue((struct call){REDUCE_SCATTER, send, recv, count, type, op, 0, comm, stream});
}

ncclResult_t ncclBroadcast(const void *send, void *recv, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream)
{
    return issue((struct call){BROADCAST, send, recv, count, type, ncclSum, root, comm, stream});
}

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream)
{
    return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

ncclResult_t ncclAllGather(const void *send, void *recv, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream)
{
    return issue((struct call){ALL_GATHER, send, recv, count, type, ncclSum, 0, comm, stream});
}

ncclResult_t ncclGather(const void *send, void *recv, size_t count, ncclDataType_t type, int root,
                        ncclComm_t comm, cudaStream_t stream)
{
    return issue((struct call){GATHER, send, recv, count, type, ncclSum, root, comm, stream});
}

ncclResult_t ncclScatter(const void *send, void *recv, size_t count, ncclDataType_t type, int root,
                         ncclComm_t comm, cudaStream_t stream)
{
    return issue((struct call){SCATTER, send, recv, count, type, ncclSum, root, comm, stream});
}

ncclResult_t ncclAlltoAll(const void *send, void *recv, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream)
{
    return issue((struct call){ALLTOALL, send, recv, count, type, ncclSum, 0, comm, stream});
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    return issue((struct call){SEND, send, NULL, count, type, ncclSum, peer, comm, stream});
}

ncclResult_t ncclRecv(void *recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    return issue((struct call){RECV, NULL, recv, count, type, ncclSum, peer, comm, stream});
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *op, void *scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm)
{
    LOCKED;
    CHECK(check_comm(comm));
    CHECK(check_type(type));
    if (residence != ncclScalarHostImmediate)
        return refuse(ncclInvalidArgument, "the stand-in takes only scalars from the host");
    for (int i = 0; i < MAX_OPERATORS; i++) {
        if (comm->operators[i].live)
            continue;
        comm->operators[i] = (struct premul){.live = true, .type = type};
        memcpy(&comm->operators[i].scalar, scalar, type_bytes(type));
        *op = (ncclRedOp_t)(ncclNumOps + comm->rank * MAX_OPERATORS + i);
        return ncclSuccess;
    }
    return refuse(ncclInvalidUsage, "PreMulSum operators are leaking");
}

// As in NCCL, this may be called while the communicator is in progress.
ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm)
{
    LOCKED;
    struct premul *premul = standin_is(comm, HANDLE_COMM) ? find_operator(comm, op) : NULL;
    if (!premul)
        return refuse(ncclInvalidArgument, "this communicator has no such operator");
    premul->live = false;
    return ncclSuccess;
}
