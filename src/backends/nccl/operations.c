#include "backends/nccl/operations.h"

#include "backends/nccl/communicator.h"
#include "backends/nccl/known_faults.h"
#include "memory/cuda/runtime.h"

// In C, older headers do not name the last three, but their numbers are fixed.
static const struct {
    int code;
    uint64_t one, two; // mulsum's factors, as bits
} types[VF_TYPE_COUNT] = {
    [VF_INT8] = {ncclInt8, 1, 2},
    [VF_UINT8] = {ncclUint8, 1, 2},
    [VF_INT32] = {ncclInt32, 1, 2},
    [VF_UINT32] = {ncclUint32, 1, 2},
    [VF_INT64] = {ncclInt64, 1, 2},
    [VF_UINT64] = {ncclUint64, 1, 2},
    [VF_HALF] = {ncclFloat16, 0x3c00, 0x4000},
    [VF_FLOAT] = {ncclFloat32, 0x3f800000, 0x40000000},
    [VF_DOUBLE] = {ncclFloat64, 0x3ff0000000000000, 0x4000000000000000},
    [VF_BFLOAT16] = {9, 0x3f80, 0x4000},
    [VF_F8E4M3] = {10, 0x38, 0x40},
    [VF_F8E5M2] = {11, 0x3c, 0x40},
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "NCCL reads a factor's first bytes");

static const ncclRedOp_t built_in_ops[VF_OP_COUNT] = {[VF_SUM] = ncclSum,
                                                      [VF_PROD] = ncclProd,
                                                      [VF_MAX] = ncclMax,
                                                      [VF_MIN] = ncclMin,
                                                      [VF_AVG] = ncclAvg};

static const char *const call_names[PRIMITIVE_TRANSFERS + 1] = {
    [PRIMITIVE_ALL_REDUCE] = "ncclAllReduce",
    [PRIMITIVE_REDUCE] = "ncclReduce",
    [PRIMITIVE_REDUCE_SCATTER] = "ncclReduceScatter",
    [PRIMITIVE_BROADCAST] = "ncclBroadcast",
    [PRIMITIVE_ALL_GATHER] = "ncclAllGather",
    [PRIMITIVE_GATHER] = "ncclGather",
    [PRIMITIVE_SCATTER] = "ncclScatter",
    [PRIMITIVE_ALLTOALL] = "ncclAlltoAll",
};

static bool is_fp8(enum vf_type type)
{
    return type == VF_F8E4M3 || type == VF_F8E5M2;
}

static bool has_call(enum primitive primitive)
{
    if (primitive == PRIMITIVE_GATHER || primitive == PRIMITIVE_SCATTER ||
        primitive == PRIMITIVE_ALLTOALL)
        return nccl.version >= SINCE_ALLTOALL;
    return call_names[primitive] != NULL;
}

const char *nccl_unsupported(const struct endpoint *endpoint, enum primitive primitive,
                             enum vf_type type, enum vf_op op)
{
    bool reduces = primitive == PRIMITIVE_ALL_REDUCE || primitive == PRIMITIVE_REDUCE ||
                   primitive == PRIMITIVE_REDUCE_SCATTER;
    if (is_fp8(type) && nccl.version < SINCE_FP8)
        return "fp8 needs NCCL 2.24";
    if (is_fp8(type) && reduces && endpoint->device->compute_capability < 90)
        return "fp8 reductions need sm_90";
    if (is_fp8(type) && endpoint->ranks == 1 && (op == VF_AVG || op == VF_MULSUM))
        return "NCCL has no fp8 avg or mulsum for one rank";
    return NULL;
}

static struct error *choose_op(struct nccl_comm *communicator, const struct layout *layout)
{
    enum vf_op op = layout->op;
    TRY(nccl_drop_op(communicator));
    communicator->op = built_in_ops[op];
    if (op != VF_MULSUM)
        return NULL;
    uint64_t factor = layout->rank % 2 ? types[layout->type].two : types[layout->type].one;
    TRY(NCCL_CALL(RedOpCreatePreMulSum, &communicator->op, &factor, communicator->type,
                  ncclScalarHostImmediate, communicator->comm));
    communicator->owns_op = true;
    return NULL;
}

struct error *nccl_prepare(const struct endpoints *endpoints)
{
    for (int i = 0; i < endpoints->count; i++) {
        const struct endpoint *endpoint = &endpoints->each[i];
        const struct layout *layout = endpoint->call.layout;
        struct nccl_comm *communicator = endpoint->state;
        // With one rank NCCL launches on the current device, whichever the communicator's is.
        TRY(cuda_select(endpoint->device));
        communicator->type = (ncclDataType_t)types[layout->type].code;
        communicator->element_bytes = vf_type_size(layout->type);
        communicator->by_transfers = !has_call(layout->primitive) ||
                                     nccl_workaround(&communicator->settings, layout->primitive,
                                                     layout->root, endpoint->call.in_place);
        TRY(choose_op(communicator, layout));
    }
    return NULL;
}

static ncclResult_t issue_call(const struct endpoint *endpoint, size_t slot)
{
    const struct nccl_comm *communicator = endpoint->state;
    const struct call *call = &endpoint->call;
    const void *send = call->send + slot * call->send_stride;
    void *recv = call->recv + slot * call->recv_stride;
    size_t count = call->layout->count;
    int root = call->layout->root;
    ncclDataType_t type = communicator->type;
    ncclComm_t comm = communicator->comm;
    cudaStream_t stream = endpoint->device->stream;

    switch (call->layout->primitive) {
    case PRIMITIVE_ALL_REDUCE:
        return nccl.AllReduce(send, recv, count, type, communicator->op, comm, stream);
    case PRIMITIVE_REDUCE:
        return nccl.Reduce(send, recv, count, type, communicator->op, root, comm, stream);
    case PRIMITIVE_REDUCE_SCATTER:
        return nccl.ReduceScatter(send, recv, count, type, communicator->op, comm, stream);
    case PRIMITIVE_BROADCAST:
        return nccl.Broadcast(send, recv, count, type, root, comm, stream);
    case PRIMITIVE_ALL_GATHER:
        return nccl.AllGather(send, recv, count, type, comm, stream);
    case PRIMITIVE_GATHER:
        return nccl.Gather(send, recv, count, type, root, comm, stream);
    case PRIMITIVE_SCATTER:
        return nccl.Scatter(send, recv, count, type, root, comm, stream);
    case PRIMITIVE_ALLTOALL:
        return nccl.AlltoAll(send, recv, count, type, comm, stream);
    default:
        return ncclInternalError;
    }
}

static struct error *issue_transfer(const struct endpoint *endpoint,
                                    const struct layout_transfer *transfer, char *data)
{
    const struct nccl_comm *communicator = endpoint->state;
    size_t count = transfer->bytes / communicator->element_bytes;
    ncclComm_t comm = communicator->comm;
    cudaStream_t stream = endpoint->device->stream;
    if (transfer->direction == RECEIVE)
        return NCCL_CALL(Recv, data, count, communicator->type, transfer->peer, comm, stream);
    return NCCL_CALL(Send, data, count, communicator->type, transfer->peer, comm, stream);
}

static struct error *issue_stage(const struct endpoint *endpoint, size_t slot, int stage)
{
    const struct call *call = &endpoint->call;
    char *send = call->send + slot * call->send_stride;
    char *recv = call->recv + slot * call->recv_stride;
    // As in nccl-tests, hypercube copies a rank's own block, and the others send it through NCCL.
    bool copies_own = call->layout->primitive == PRIMITIVE_TRANSFERS;
    struct {
        char *from, *to;
        size_t bytes;
    } own = {0};

    for (size_t i = 0; i < call->layout->transfer_count; i++) {
        const struct layout_transfer *transfer = &call->layout->transfers[i];
        if (transfer->stage != stage)
            continue;
        char *data = (transfer->direction == SEND_INPUT ? send : recv) + transfer->offset;
        if (copies_own && transfer->peer == endpoint->rank) {
            *(transfer->direction == RECEIVE ? &own.to : &own.from) = data;
            own.bytes = transfer->bytes;
        } else {
            TRY(issue_transfer(endpoint, transfer, data));
        }
    }
    if (own.to == own.from)
        return NULL;
    return cuda_memory.copy(endpoint->device, own.to, own.from, own.bytes);
}

// A group for each stage: the stream keeps groups in order, but nothing orders a group's members.
static struct error *launch_transfers(const struct endpoints *endpoints, size_t slot)
{
    for (int stage = 0; stage < endpoints->each->call.layout->stages; stage++) {
        struct error *error = NULL;
        TRY(NCCL_CALL(GroupStart, ));
        for (int i = 0; i < endpoints->count && !error; i++)
            error = issue_stage(&endpoints->each[i], slot, stage);
        TRY(nccl_end_group(endpoints, "ncclSend and ncclRecv", error));
    }
    return NULL;
}

struct error *nccl_launch(const struct endpoints *endpoints, size_t slot)
{
    const struct endpoint *first = endpoints->each;
    const struct nccl_comm *communicator = first->state;
    if (communicator->by_transfers)
        return launch_transfers(endpoints, slot);
    const char *name = call_names[first->call.layout->primitive];
    if (endpoints->count == 1)
        return nccl_settle(endpoints, name, issue_call(first, slot));

    struct error *error = NULL;
    TRY(NCCL_CALL(GroupStart, ));
    for (int i = 0; i < endpoints->count && !error; i++)
        error = nccl_error(name, issue_call(&endpoints->each[i], slot));
    return nccl_end_group(endpoints, name, error);
}

// An outer group would fuse the stages, and a later one would pass on data that has not arrived.
static bool can_batch(const struct endpoints *endpoints)
{
    const struct nccl_comm *communicator = endpoints->each->state;
    return !communicator->by_transfers || endpoints->each->call.layout->stages <= 1;
}

struct error *nccl_begin_batch(const struct endpoints *endpoints)
{
    return can_batch(endpoints) ? NCCL_CALL(GroupStart, ) : NULL;
}

struct error *nccl_end_batch(const struct endpoints *endpoints)
{
    return can_batch(endpoints) ? nccl_end_group(endpoints, "ncclGroupEnd", NULL) : NULL;
}
