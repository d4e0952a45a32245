// Preloaded, injects the faults of fault.h into MPI's collectives on host memory. Calls made
// through PMPI_ names, such as the product's control traffic, pass it by.
#include "tests/shims/fault.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct interception {
    const char *name;
    MPI_Comm comm;
    size_t bytes;
    struct fault_buffer input, output;
    const void *send; // what to hand to MPI: the caller's own, or `message`
    MPI_Datatype type;
    MPI_Op op; // set only for reductions

    enum fault_kind kind;
    char *message, *old_output;
};

static enum fault_kind enter(const char *name, size_t bytes, bool in_place)
{
    static unsigned long matches;
    struct fault_call call = {.name = name, .bytes = bytes, .in_place = in_place};
    PMPI_Comm_rank(MPI_COMM_WORLD, &call.rank);
    return fault_enter(&call, &matches);
}

static int rank_in(MPI_Comm comm)
{
    int rank;
    PMPI_Comm_rank(comm, &rank);
    return rank;
}

static int size_of(MPI_Comm comm)
{
    int size;
    PMPI_Comm_size(comm, &size);
    return size;
}

static const struct fault_buffer no_buffer;

static struct fault_buffer buffer(const void *data, size_t count, MPI_Datatype type, int blocks)
{
    if (data == MPI_IN_PLACE)
        return no_buffer;
    MPI_Count element;
    PMPI_Type_size_x(type, &element);
    size_t bytes = count * (size_t)element * (size_t)blocks;
    return (struct fault_buffer){(char *)data, bytes, (size_t)element, blocks};
}

// Unequal segments count as one block, from the first to the end of the last.
static struct fault_buffer segments(const void *data, const int *counts, const int *offsets,
                                    MPI_Datatype type, MPI_Comm comm)
{
    size_t end = 0;
    for (int peer = 0; data != MPI_IN_PLACE && peer < size_of(comm); peer++)
        if (counts[peer] > 0 && (size_t)offsets[peer] + (size_t)counts[peer] > end)
            end = (size_t)offsets[peer] + (size_t)counts[peer];
    return buffer(data, end, type, 1);
}

static char *duplicate(const struct fault_buffer *original)
{
    char *copy = malloc(original->bytes);
    if (!copy)
        abort();
    return memcpy(copy, original->data, original->bytes);
}

static void replace_message(struct interception *call)
{
    struct fault_buffer copy = call->input;
    call->send = call->message = copy.data = duplicate(&call->input);
    fault_corrupt_message(call->kind, &copy);
    if (call->kind == FAULT_DOUBLE && call->op)
        PMPI_Reduce_local(call->input.data, copy.data, (int)(copy.bytes / copy.element), call->type,
                          call->op);
}

static void note_members(const struct interception *call, size_t bytes)
{
    MPI_Group group, world;
    PMPI_Comm_group(call->comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    char members[128] = "";
    for (int i = 0, rank; i < size_of(call->comm); i++) {
        PMPI_Group_translate_ranks(group, 1, &i, world, &rank);
        snprintf(members + strlen(members), sizeof members - strlen(members), " %d", rank);
    }
    trace_note("%d %s %zu%s", rank_in(MPI_COMM_WORLD), call->name, bytes, members);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
}

// Whether the real call should go ahead.
static bool begin(struct interception *call, bool in_place)
{
    size_t larger = call->input.bytes > call->output.bytes ? call->input.bytes : call->output.bytes;
    enum fault_kind kind = enter(call->name, call->bytes ? call->bytes : larger, in_place);
    call->kind = kind;
    if (getenv("TEST_MEMBERS"))
        note_members(call, call->bytes ? call->bytes : larger);
    if (kind == FAULT_DROP && call->output.bytes > 0)
        call->old_output = duplicate(&call->output);
    bool in_message = kind == FAULT_MISROUTE || kind == FAULT_LOSE || kind == FAULT_DOUBLE;
    if (in_message && call->input.bytes > 0)
        replace_message(call);
    return kind != FAULT_ERROR;
}

static int refuse(const struct interception *call)
{
    PMPI_Comm_call_errhandler(call->comm, MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
}

static int end(struct interception *call, int status)
{
    if (call->old_output)
        memcpy(call->output.data, call->old_output, call->output.bytes);
    fault_corrupt_buffers(call->kind, &call->input, &call->output);
    free(call->old_output);
    free(call->message);
    return status;
}

#define INTERCEPT(call, in_place, real_call)                                                       \
    (begin(&(call), in_place) ? end(&(call), real_call) : refuse(&(call)))

static struct interception reduction(const char *name, const void *send, void *recv, int count,
                                     MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return (struct interception){.name = name,
                                 .comm = comm,
                                 .input = buffer(send, (size_t)count, type, 1),
                                 .output = buffer(recv, (size_t)count, type, 1),
                                 .send = send,
                                 .type = type,
                                 .op = op};
}

static struct interception movement(const char *name, const void *send, struct fault_buffer input,
                                    struct fault_buffer output, MPI_Comm comm)
{
    return (struct interception){
        .name = name, .comm = comm, .input = input, .output = output, .send = send};
}

int MPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    struct interception call = reduction("all_reduce", send, recv, count, type, op, comm);
    return INTERCEPT(call, send == MPI_IN_PLACE,
                     PMPI_Allreduce(call.send, recv, count, type, op, comm));
}

int MPI_Reduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm)
{
    struct interception call = reduction("reduce", send, recv, count, type, op, comm);
    if (rank_in(comm) != root)
        call.output = no_buffer;
    return INTERCEPT(call, send == MPI_IN_PLACE,
                     PMPI_Reduce(call.send, recv, count, type, op, root, comm));
}

int MPI_Reduce_scatter_block(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm)
{
    struct interception call = reduction("reduce_scatter", send, recv, count, type, op, comm);
    call.input = buffer(send, (size_t)count, type, size_of(comm));
    call.bytes = call.output.bytes * (size_t)size_of(comm);
    return INTERCEPT(call, send == MPI_IN_PLACE,
                     PMPI_Reduce_scatter_block(call.send, recv, count, type, op, comm));
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    struct fault_buffer both = buffer(data, (size_t)count, type, 1);
    bool is_root = rank_in(comm) == root;
    struct interception call =
        movement("broadcast", data, is_root ? both : no_buffer, is_root ? no_buffer : both, comm);
    return INTERCEPT(call, true, PMPI_Bcast((void *)call.send, count, type, root, comm));
}

int MPI_Allgather(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                  int recv_count, MPI_Datatype recv_type, MPI_Comm comm)
{
    struct interception call =
        movement("all_gather", send, buffer(send, (size_t)send_count, send_type, 1),
                 buffer(recv, (size_t)recv_count, recv_type, size_of(comm)), comm);
    return INTERCEPT(
        call, send == MPI_IN_PLACE,
        PMPI_Allgather(call.send, send_count, send_type, recv, recv_count, recv_type, comm));
}

int MPI_Gather(const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count,
               MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    struct interception call =
        movement("gather", send, buffer(send, (size_t)send_count, send_type, 1), no_buffer, comm);
    if (rank_in(comm) == root)
        call.output = buffer(recv, (size_t)recv_count, recv_type, size_of(comm));
    call.bytes = call.input.bytes * (size_t)size_of(comm);
    return INTERCEPT(
        call, send == MPI_IN_PLACE,
        PMPI_Gather(call.send, send_count, send_type, recv, recv_count, recv_type, root, comm));
}

int MPI_Scatter(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                int recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    struct interception call =
        movement("scatter", send, no_buffer, buffer(recv, (size_t)recv_count, recv_type, 1), comm);
    if (rank_in(comm) == root)
        call.input = buffer(send, (size_t)send_count, send_type, size_of(comm));
    call.bytes = call.output.bytes * (size_t)size_of(comm);
    return INTERCEPT(
        call, recv == MPI_IN_PLACE,
        PMPI_Scatter(call.send, send_count, send_type, recv, recv_count, recv_type, root, comm));
}

int MPI_Alltoall(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                 int recv_count, MPI_Datatype recv_type, MPI_Comm comm)
{
    struct interception call =
        movement("alltoall", send, buffer(send, (size_t)send_count, send_type, size_of(comm)),
                 buffer(recv, (size_t)recv_count, recv_type, size_of(comm)), comm);
    return INTERCEPT(
        call, send == MPI_IN_PLACE,
        PMPI_Alltoall(call.send, send_count, send_type, recv, recv_count, recv_type, comm));
}

int MPI_Alltoallv(const void *send, const int *send_counts, const int *send_offsets,
                  MPI_Datatype send_type, void *recv, const int *recv_counts,
                  const int *recv_offsets, MPI_Datatype recv_type, MPI_Comm comm)
{
    struct interception call =
        movement("alltoallv", send, segments(send, send_counts, send_offsets, send_type, comm),
                 segments(recv, recv_counts, recv_offsets, recv_type, comm), comm);
    return INTERCEPT(call, send == MPI_IN_PLACE,
                     PMPI_Alltoallv(call.send, send_counts, send_offsets, send_type, recv,
                                    recv_counts, recv_offsets, recv_type, comm));
}

int MPI_Sendrecv(const void *send, int send_count, MPI_Datatype send_type, int to, int send_tag,
                 void *recv, int recv_count, MPI_Datatype recv_type, int from, int recv_tag,
                 MPI_Comm comm, MPI_Status *status)
{
    struct interception call =
        movement("sendrecv", send, buffer(send, (size_t)send_count, send_type, 1),
                 buffer(recv, (size_t)recv_count, recv_type, 1), comm);
    return INTERCEPT(call, false,
                     PMPI_Sendrecv(call.send, send_count, send_type, to, send_tag, recv, recv_count,
                                   recv_type, from, recv_tag, comm, status));
}

int MPI_Sendrecv_replace(void *data, int count, MPI_Datatype type, int to, int send_tag, int from,
                         int recv_tag, MPI_Comm comm, MPI_Status *status)
{
    struct interception call =
        movement("sendrecv", data, no_buffer, buffer(data, (size_t)count, type, 1), comm);
    return INTERCEPT(
        call, true,
        PMPI_Sendrecv_replace(data, count, type, to, send_tag, from, recv_tag, comm, status));
}

// The product has one nonblocking call under way at a time, and waits for it with MPI_Test.
static struct interception pending;

static int leave_pending(const struct interception *call, int status)
{
    pending = *call;
    return status;
}

#define START(call, real_call)                                                                     \
    (begin(&(call), false) ? leave_pending(&(call), real_call) : refuse(&(call)))

int MPI_Test(MPI_Request *request, int *ended, MPI_Status *status)
{
    int code = PMPI_Test(request, ended, status);
    if (*ended && pending.name) {
        end(&pending, code);
        pending.name = NULL;
    }
    return code;
}

int MPI_Iallreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    struct interception call = reduction("start_all_reduce", send, recv, count, type, op, comm);
    return START(call, PMPI_Iallreduce(call.send, recv, count, type, op, comm, request));
}

int MPI_Ireduce_scatter_block(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                              MPI_Comm comm, MPI_Request *request)
{
    struct interception call = reduction("start_reduce_scatter", send, recv, count, type, op, comm);
    call.input = buffer(send, (size_t)count, type, size_of(comm));
    return START(call, PMPI_Ireduce_scatter_block(call.send, recv, count, type, op, comm, request));
}

int MPI_Iallgather(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                   int recv_count, MPI_Datatype recv_type, MPI_Comm comm, MPI_Request *request)
{
    struct interception call =
        movement("start_all_gather", send, buffer(send, (size_t)send_count, send_type, 1),
                 buffer(recv, (size_t)recv_count, recv_type, size_of(comm)), comm);
    return START(call, PMPI_Iallgather(call.send, send_count, send_type, recv, recv_count,
                                       recv_type, comm, request));
}

int MPI_Finalize(void)
{
    return enter("finalize", 0, false) == FAULT_ERROR ? MPI_ERR_OTHER : PMPI_Finalize();
}
