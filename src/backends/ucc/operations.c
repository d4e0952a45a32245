// From a layout to UCC's arguments, and the timed path.
#include <sched.h>
#include <stdlib.h>

#include "backends/ucc/library.h"
#include "base/alloc.h"

// Polls between offers of the core to another process; only a crowded host ever takes one up.
enum { POLLS_PER_YIELD = 256 };

// fp8 is only ever moved, so bytes will do.
static const ucc_datatype_t types[VF_TYPE_COUNT] = {
    UCC_DT_INT8,    UCC_DT_UINT8,   UCC_DT_INT32,   UCC_DT_UINT32,   UCC_DT_INT64, UCC_DT_UINT64,
    UCC_DT_FLOAT16, UCC_DT_FLOAT32, UCC_DT_FLOAT64, UCC_DT_BFLOAT16, UCC_DT_UINT8, UCC_DT_UINT8};

static const ucc_reduction_op_t ops[VF_OP_COUNT] = {UCC_OP_SUM, UCC_OP_PROD, UCC_OP_MAX, UCC_OP_MIN,
                                                    UCC_OP_AVG};

// UCC's UCX transport has scatterv and no scatter. Its only send and receive is a broadcast between
// two ranks.
static const ucc_coll_type_t kinds[] = {[PRIMITIVE_ALL_REDUCE] = UCC_COLL_TYPE_ALLREDUCE,
                                        [PRIMITIVE_REDUCE] = UCC_COLL_TYPE_REDUCE,
                                        [PRIMITIVE_REDUCE_SCATTER] = UCC_COLL_TYPE_REDUCE_SCATTER,
                                        [PRIMITIVE_BROADCAST] = UCC_COLL_TYPE_BCAST,
                                        [PRIMITIVE_ALL_GATHER] = UCC_COLL_TYPE_ALLGATHER,
                                        [PRIMITIVE_GATHER] = UCC_COLL_TYPE_GATHER,
                                        [PRIMITIVE_SCATTER] = UCC_COLL_TYPE_SCATTERV,
                                        [PRIMITIVE_ALLTOALL] = UCC_COLL_TYPE_ALLTOALL,
                                        [PRIMITIVE_ALLTOALLV] = UCC_COLL_TYPE_ALLTOALLV,
                                        [PRIMITIVE_SENDRECV] = UCC_COLL_TYPE_BCAST,
                                        [PRIMITIVE_TRANSFERS] = UCC_COLL_TYPE_BCAST};

const char *ucc_unsupported(const struct endpoint *endpoint, enum primitive primitive,
                            enum vf_type type, enum vf_op op)
{
    if (op == VF_COPY)
        return NULL;
    if (op == VF_MULSUM)
        return "UCC has no mulsum";
    if (type == VF_F8E4M3 || type == VF_F8E5M2)
        return "UCC reduces no fp8";
    if (type == VF_HALF && !endpoint->device->memory->on_gpu)
        return "UCC reduces half only in CUDA memory";
    if (op == VF_AVG && type < VF_HALF)
        return "UCC averages no integers";
    if (op == VF_AVG && primitive == PRIMITIVE_REDUCE_SCATTER && !endpoint->device->memory->on_gpu)
        return "UCC's reduce_scatter has no avg in host memory";
    if (op == VF_AVG && type == VF_BFLOAT16 && (endpoint->ranks & (endpoint->ranks - 1)))
        return "UCC truncates bfloat16, so its avg is exact only over a power of two of ranks";
    return NULL;
}

enum in_place ucc_in_place(enum primitive primitive)
{
    return overwrites_input(primitive) ? IN_PLACE_STAGED : IN_PLACE_DEFINED;
}

static bool by_transfers(const struct layout *layout)
{
    return layout->primitive == PRIMITIVE_SENDRECV || layout->primitive == PRIMITIVE_TRANSFERS;
}

// Counts and displacements of the sent or the received blocks, in half of the member's table.
static ucc_coll_buffer_info_v_t uneven_blocks(const struct ucc_member *member,
                                              const struct layout *layout, bool received,
                                              ucc_memory_type_t memory)
{
    size_t ranks = (size_t)layout->ranks, element = vf_type_size(layout->type);
    uint64_t *counts = member->table + (received ? 2 * ranks : 0), *starts = counts + ranks;
    for (size_t i = 0; i < layout->transfer_count; i++) {
        const struct layout_transfer *transfer = &layout->transfers[i];
        if ((transfer->direction == RECEIVE) == received) {
            counts[transfer->peer] = transfer->bytes / element;
            starts[transfer->peer] = transfer->offset / element;
        }
    }
    return (ucc_coll_buffer_info_v_t){NULL, counts, starts, types[layout->type], memory};
}

static bool uses_in_place_flag(const struct call *call)
{
    const struct layout *layout = call->layout;
    return call->in_place && ucc_in_place(layout->primitive) == IN_PLACE_DEFINED &&
           kinds[layout->primitive] != UCC_COLL_TYPE_BCAST &&
           (layout->root < 0 || layout->root == layout->rank);
}

struct error *ucc_prepare(const struct endpoints *endpoints)
{
    const struct endpoint *endpoint = endpoints->each;
    const struct layout *layout = endpoint->call.layout;
    struct ucc_member *member = endpoint->state;
    ucc_coll_args_t *arguments = &member->arguments;
    ucc_memory_type_t memory =
        endpoint->device->memory->on_gpu ? UCC_MEMORY_TYPE_CUDA : UCC_MEMORY_TYPE_HOST;
    size_t element = vf_type_size(layout->type), ranks = (size_t)layout->ranks;
    bool in_place = uses_in_place_flag(&endpoint->call);
    *arguments = (ucc_coll_args_t){
        .mask = UCC_COLL_ARGS_FIELD_FLAGS,
        .flags = in_place ? UCC_COLL_ARGS_FLAG_IN_PLACE : 0,
        .coll_type = kinds[layout->primitive],
        .src.info = {NULL, layout->send_bytes / element, types[layout->type], memory},
        .dst.info = {NULL, layout->recv_bytes / element, types[layout->type], memory},
        .op = ops[layout->op],
        .root = layout->root < 0 ? 0 : (uint64_t)layout->root};
    if (layout->primitive == PRIMITIVE_BROADCAST)
        arguments->src.info.count = layout->count;
    if (layout->primitive == PRIMITIVE_REDUCE_SCATTER && in_place)
        arguments->dst.info.count *= ranks;

    free(member->table);
    free(member->requests);
    bool uneven =
        layout->primitive == PRIMITIVE_ALLTOALLV || layout->primitive == PRIMITIVE_SCATTER;
    member->table = NEW(uint64_t, uneven ? 4 * ranks : 0);
    member->requests = NEW(ucc_coll_req_h, layout->transfer_count + 1);
    if (uneven) {
        arguments->flags |= UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT;
        arguments->src.info_v = uneven_blocks(member, layout, false, memory);
    }
    if (layout->primitive == PRIMITIVE_ALLTOALLV)
        arguments->dst.info_v = uneven_blocks(member, layout, true, memory);
    return NULL;
}

static struct error *start(struct ucc_member *member, ucc_coll_args_t *arguments, size_t index)
{
    ucc_coll_req_h *request = &member->requests[index];
    TRY(ucc_error(member, "ucc_collective_init",
                  member->ucc.collective_init(arguments, request, member->team)));
    return ucc_error(member, "ucc_collective_post", member->ucc.collective_post(*request));
}

static struct error *complete(struct ucc_member *member, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ucc_status_t status;
        for (unsigned polls = 1; (status = ucc_collective_test(member->requests[i])) > UCC_OK;
             polls++) {
            member->ucc.context_progress(member->context);
            if (polls % POLLS_PER_YIELD == 0)
                sched_yield();
        }
        TRY(ucc_error(member, "ucc_collective_test", status));
        member->ucc.collective_finalize(member->requests[i]);
    }
    return NULL;
}

static struct error *start_transfer(struct ucc_member *member, const struct layout *layout,
                                    const struct layout_transfer *transfer, char *address,
                                    size_t index)
{
    bool receives = transfer->direction == RECEIVE;
    int from = receives ? transfer->peer : layout->rank;
    int to = receives ? layout->rank : transfer->peer;
    ucc_coll_args_t arguments = member->arguments;
    arguments.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET | UCC_COLL_ARGS_FIELD_TAG;
    arguments.src.info.buffer = address;
    arguments.src.info.count = transfer->bytes / vf_type_size(layout->type);
    arguments.root = arguments.active_set.start = (uint64_t)from;
    arguments.active_set.stride = to - from;
    arguments.active_set.size = 2;
    return start(member, &arguments, index);
}

static struct error *run_transfers(struct endpoint *endpoint, char *send, char *recv)
{
    const struct layout *layout = endpoint->call.layout;
    const struct layout_transfer *transfer = layout->transfers;
    size_t started = 0;
    char *own_input = NULL;
    for (size_t left = layout->transfer_count; left > 0; left--, transfer++) {
        char *address = (transfer->direction == SEND_INPUT ? send : recv) + transfer->offset;
        if (transfer->peer != layout->rank)
            TRY(start_transfer(endpoint->state, layout, transfer, address, started++));
        else if (transfer->direction == RECEIVE)
            TRY(device_copy_now(endpoint->device, address, own_input, transfer->bytes));
        else
            own_input = address;
        if (left == 1 || transfer[1].stage != transfer->stage) {
            TRY(complete(endpoint->state, started));
            started = 0;
        }
    }
    return NULL;
}

struct error *ucc_launch(const struct endpoints *endpoints, size_t slot)
{
    struct endpoint *endpoint = endpoints->each;
    struct ucc_member *member = endpoint->state;
    const struct call *call = &endpoint->call;
    const struct layout *layout = call->layout;
    char *send = call->send + slot * call->send_stride,
         *recv = call->recv + slot * call->recv_stride;
    if (call->in_place && ucc_in_place(layout->primitive) == IN_PLACE_STAGED) {
        TRY(device_copy_now(endpoint->device, call->spare, send, layout->send_bytes));
        send = call->spare;
    }
    if (layout->count == 0 && layout->primitive != PRIMITIVE_ALLTOALLV)
        return NULL; // UCC refuses some empty operations
    if (by_transfers(layout))
        return run_transfers(endpoint, send, recv);

    // A broadcast has one buffer, and so has an in-place reduce_scatter.
    bool broadcasts = layout->primitive == PRIMITIVE_BROADCAST,
         is_root = layout->rank == layout->root;
    ucc_coll_args_t arguments = member->arguments;
    arguments.src.info.buffer = broadcasts && !is_root ? recv : send;
    arguments.dst.info.buffer =
        layout->primitive == PRIMITIVE_REDUCE_SCATTER && call->in_place ? send : recv;
    TRY(start(member, &arguments, 0));
    TRY(complete(member, 1));
    return broadcasts && is_root ? device_copy_now(endpoint->device, recv, send, layout->send_bytes)
                                 : NULL;
}

// Operations with a local copy before or after them run whole.
struct error *ucc_start(const struct endpoints *endpoints)
{
    const struct call *call = &endpoints->each->call;
    struct ucc_member *member = endpoints->each->state;
    member->is_started = !call->in_place && !by_transfers(call->layout) && call->layout->root < 0 &&
                         call->layout->count > 0;
    if (!member->is_started)
        return ucc_launch(endpoints, 0);
    ucc_coll_args_t arguments = member->arguments;
    arguments.src.info.buffer = call->send;
    arguments.dst.info.buffer = call->recv;
    return start(member, &arguments, 0);
}

struct error *ucc_test(const struct endpoints *endpoints, bool *ended)
{
    struct ucc_member *member = endpoints->each->state;
    member->ucc.context_progress(member->context);
    *ended = !member->is_started || ucc_collective_test(member->requests[0]) <= UCC_OK;
    return *ended ? complete(member, member->is_started) : NULL;
}
