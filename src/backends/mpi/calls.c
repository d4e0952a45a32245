// Which MPI call does each primitive. MPI 3 counts in ints, so a block that an int cannot count
// travels as one derived type where the call has a block for each rank, and in pieces elsewhere.
#include <limits.h>
#include <stdlib.h>

#include "backends/mpi/prepared_call.h"
#include "base/alloc.h"
#include "base/numbers.h"

MPI_Datatype mpi_reduced_type(enum vf_type type)
{
    const MPI_Datatype types[VF_TYPE_COUNT] = {
        MPI_INT8_T,  MPI_UINT8_T,       MPI_INT32_T,       MPI_UINT32_T,
        MPI_INT64_T, MPI_UINT64_T,      MPI_DATATYPE_NULL, MPI_FLOAT,
        MPI_DOUBLE,  MPI_DATATYPE_NULL, MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    return types[type];
}

MPI_Op mpi_op(enum vf_op op)
{
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN};
    return op <= VF_MIN ? ops[op] : MPI_OP_NULL;
}

// Floats that MPI lacks can still be moved, as integers of their width.
static MPI_Datatype element_type(enum vf_type type)
{
    if (mpi_reduced_type(type) != MPI_DATATYPE_NULL)
        return mpi_reduced_type(type);
    return vf_type_size(type) == 2 ? MPI_UINT16_T : MPI_UINT8_T;
}

int prepared_call_copy(struct prepared_call *prepared, char *to, const char *from, size_t bytes)
{
    prepared->failure = device_copy_now(prepared->endpoint->device, to, from, bytes);
    return prepared->failure ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static int run_all_reduce(struct prepared_call *prepared, char *send, char *recv)
{
    return MPI_Allreduce(prepared->in_place ? MPI_IN_PLACE : send, recv, prepared->count,
                         prepared->type, prepared->op, prepared->comm);
}

static int reduce_to(const struct prepared_call *prepared, int root, char *send, char *recv)
{
    bool in_place = prepared->in_place && root == prepared->layout->rank;
    return MPI_Reduce(in_place ? MPI_IN_PLACE : send, root == prepared->layout->rank ? recv : NULL,
                      prepared->count, prepared->type, prepared->op, root, prepared->comm);
}

static int run_reduce(struct prepared_call *prepared, char *send, char *recv)
{
    return reduce_to(prepared, prepared->layout->root, send, recv);
}

static int run_reduce_scatter(struct prepared_call *prepared, char *send, char *recv)
{
    return MPI_Reduce_scatter_block(prepared->in_place ? MPI_IN_PLACE : send, recv, prepared->count,
                                    prepared->type, prepared->op, prepared->comm);
}

// For a vector that libraries would count in an int: a reduce to each rank in turn.
static int run_reduce_to_each(struct prepared_call *prepared, char *send, char *recv)
{
    int code = MPI_SUCCESS;
    for (int to = 0; to < prepared->layout->ranks && code == MPI_SUCCESS; to++)
        code = reduce_to(prepared, to, send + prepared->layout->inputs[to].offset, recv);
    return code;
}

// MPI_Bcast has one buffer, so the root's own output is a local copy.
static int run_broadcast(struct prepared_call *prepared, char *send, char *recv)
{
    int code = MPI_Bcast(prepared->is_root ? send : recv, prepared->count, prepared->type,
                         prepared->layout->root, prepared->comm);
    if (code != MPI_SUCCESS || !prepared->is_root || prepared->in_place)
        return code;
    return prepared_call_copy(prepared, recv, send,
                              (size_t)prepared->count * vf_type_size(prepared->layout->type));
}

static int run_all_gather(struct prepared_call *prepared, char *send, char *recv)
{
    return MPI_Allgather(prepared->in_place ? MPI_IN_PLACE : send, prepared->count, prepared->type,
                         recv, prepared->count, prepared->type, prepared->comm);
}

static int run_gather(struct prepared_call *prepared, char *send, char *recv)
{
    return MPI_Gather(prepared->in_place && prepared->is_root ? MPI_IN_PLACE : send,
                      prepared->count, prepared->type, recv, prepared->count, prepared->type,
                      prepared->layout->root, prepared->comm);
}

static int run_scatter(struct prepared_call *prepared, char *send, char *recv)
{
    return MPI_Scatter(send, prepared->count, prepared->type,
                       prepared->in_place && prepared->is_root ? MPI_IN_PLACE : recv,
                       prepared->count, prepared->type, prepared->layout->root, prepared->comm);
}

static int run_alltoall(struct prepared_call *prepared, char *send, char *recv)
{
    return MPI_Alltoall(prepared->in_place ? MPI_IN_PLACE : send, prepared->count, prepared->type,
                        recv, prepared->count, prepared->type, prepared->comm);
}

static int run_alltoallv(struct prepared_call *prepared, char *send, char *recv)
{
    if (prepared->in_place) {
        char *spare = prepared->endpoint->call.spare;
        if (prepared_call_copy(prepared, spare, send, prepared->layout->send_bytes) != MPI_SUCCESS)
            return MPI_ERR_OTHER;
        send = spare;
    }
    if (!prepared->table)
        return run_transfers(prepared, send, recv);
    size_t ranks = (size_t)prepared->layout->ranks;
    const int *sent = prepared->table, *received = prepared->table + 2 * ranks;
    return MPI_Alltoallv(send, sent, sent + ranks, prepared->type, recv, received, received + ranks,
                         prepared->type, prepared->comm);
}

static int run_sendrecv(struct prepared_call *prepared, char *send, char *recv)
{
    int rank = prepared->layout->rank, last = prepared->layout->ranks - 1;
    int next = rank == last ? 0 : rank + 1, previous = rank == 0 ? last : rank - 1;
    if (prepared->in_place)
        return MPI_Sendrecv_replace(recv, prepared->count, prepared->type, next, 0, previous, 0,
                                    prepared->comm, MPI_STATUS_IGNORE);
    return MPI_Sendrecv(send, prepared->count, prepared->type, next, 0, recv, prepared->count,
                        prepared->type, previous, 0, prepared->comm, MPI_STATUS_IGNORE);
}

static const struct {
    runner *run;
    const char *name;
    bool block_per_rank;
} calls[] = {
    [PRIMITIVE_ALL_REDUCE] = {run_all_reduce, "MPI_Allreduce", false},
    [PRIMITIVE_REDUCE] = {run_reduce, "MPI_Reduce", false},
    [PRIMITIVE_REDUCE_SCATTER] = {run_reduce_scatter, "MPI_Reduce_scatter_block", true},
    [PRIMITIVE_BROADCAST] = {run_broadcast, "MPI_Bcast", false},
    [PRIMITIVE_ALL_GATHER] = {run_all_gather, "MPI_Allgather", true},
    [PRIMITIVE_GATHER] = {run_gather, "MPI_Gather", true},
    [PRIMITIVE_SCATTER] = {run_scatter, "MPI_Scatter", true},
    [PRIMITIVE_ALLTOALL] = {run_alltoall, "MPI_Alltoall", true},
    [PRIMITIVE_ALLTOALLV] = {run_alltoallv, "MPI_Alltoallv", true},
    [PRIMITIVE_SENDRECV] = {run_sendrecv, "MPI_Sendrecv", false},
    [PRIMITIVE_TRANSFERS] = {run_transfers, "MPI_Sendrecv", false},
};

static int run_in_pieces(struct prepared_call *prepared, char *send, char *recv)
{
    const struct layout *layout = prepared->layout;
    runner *run = layout->primitive == PRIMITIVE_REDUCE_SCATTER ? run_reduce_to_each
                                                                : calls[layout->primitive].run;
    size_t element = vf_type_size(layout->type), bytes = layout->count * element;
    int code = MPI_SUCCESS;
    for (size_t done = 0; done < bytes && code == MPI_SUCCESS; done += GIB) {
        prepared->count = (int)(min_size(bytes - done, GIB) / element);
        code = run(prepared, layout->send_bytes ? send + done : send,
                   layout->recv_bytes ? recv + done : recv);
    }
    return code;
}

int prepared_call_start(struct prepared_call *prepared, char *send, char *recv)
{
    MPI_Request *request = &prepared->started;
    int count = prepared->count;
    *request = MPI_REQUEST_NULL;
    if (prepared->in_place)
        return prepared->run(prepared, send, recv);
    if (prepared->run == run_all_reduce)
        return MPI_Iallreduce(send, recv, count, prepared->type, prepared->op, prepared->comm,
                              request);
    if (prepared->run == run_reduce_scatter)
        return MPI_Ireduce_scatter_block(send, recv, count, prepared->type, prepared->op,
                                         prepared->comm, request);
    if (prepared->run == run_all_gather)
        return MPI_Iallgather(send, count, prepared->type, recv, count, prepared->type,
                              prepared->comm, request);
    if (prepared->run == run_alltoall)
        return MPI_Ialltoall(send, count, prepared->type, recv, count, prepared->type,
                             prepared->comm, request);
    return prepared->run(prepared, send, recv);
}

static int make_block_type(struct prepared_call *prepared)
{
    size_t count = prepared->layout->count, element = vf_type_size(prepared->layout->type);
    size_t piece = GIB / element;
    int lengths[2] = {(int)(count / piece), (int)(count % piece)};
    MPI_Aint starts[2] = {0, (MPI_Aint)(count / piece * GIB)};
    MPI_Datatype parts[2] = {MPI_DATATYPE_NULL, prepared->element};
    MPI_Type_contiguous((int)piece, prepared->element, &parts[0]);
    MPI_Type_create_struct(2, lengths, starts, parts, &prepared->type);
    MPI_Type_free(&parts[0]);
    prepared->count = 1;
    return MPI_Type_commit(&prepared->type);
}

// All ranks must make the same call, so one whose offsets outgrow an int moves all to transfers.
static int prepare_alltoallv(struct prepared_call *prepared)
{
    const struct layout *layout = prepared->layout;
    size_t ranks = (size_t)layout->ranks, element = vf_type_size(layout->type);
    int large = max_size(layout->send_bytes, layout->recv_bytes) / element > INT_MAX;
    int code = PMPI_Allreduce(MPI_IN_PLACE, &large, 1, MPI_INT, MPI_MAX, prepared->comm);
    if (large) {
        prepared_call_use_transfers(prepared);
        return code;
    }
    prepared->table = NEW(int, 4 * ranks);
    for (size_t i = 0; i < layout->transfer_count; i++) {
        const struct layout_transfer *transfer = &layout->transfers[i];
        int *counts = prepared->table + (transfer->direction == RECEIVE ? 2 * ranks : 0);
        counts[transfer->peer] = (int)(transfer->bytes / element);
        counts[ranks + (size_t)transfer->peer] = (int)(transfer->offset / element);
    }
    return code;
}

void prepared_call_clear(struct prepared_call *prepared)
{
    if (prepared->layout && prepared->type != prepared->element)
        MPI_Type_free(&prepared->type);
    free(prepared->table);
    free(prepared->requests);
    *prepared = (struct prepared_call){.comm = prepared->comm, .endpoint = prepared->endpoint};
}

int prepared_call_build(struct prepared_call *prepared)
{
    prepared_call_clear(prepared);
    struct call *call = &prepared->endpoint->call;
    const struct layout *layout = prepared->layout = call->layout;
    enum primitive primitive = layout->primitive;
    prepared->run = calls[primitive].run;
    prepared->call_name = calls[primitive].name;
    prepared->in_place = call->in_place;
    prepared->is_root = layout->rank == layout->root;
    prepared->op = mpi_op(layout->op);
    prepared->type = prepared->element = element_type(layout->type);

    if (primitive == PRIMITIVE_ALLTOALLV)
        return prepare_alltoallv(prepared);
    // Libraries add up the ranks' counts in an int, and some count a message's bytes in one.
    size_t counted = layout->count * (calls[primitive].block_per_rank ? (size_t)layout->ranks : 1);
    if (primitive == PRIMITIVE_SENDRECV)
        counted *= vf_type_size(layout->type);
    if (primitive == PRIMITIVE_TRANSFERS) {
        prepared_call_use_transfers(prepared);
    } else if (counted <= INT_MAX) {
        prepared->count = (int)layout->count;
        // In place, MPI leaves this result at the start of the buffer, not at the rank's block.
        if (primitive == PRIMITIVE_REDUCE_SCATTER && call->in_place)
            call->recv = call->send;
    } else if (calls[primitive].block_per_rank && layout->op == VF_COPY) {
        return make_block_type(prepared);
    } else {
        prepared->run = run_in_pieces;
    }
    return MPI_SUCCESS;
}
