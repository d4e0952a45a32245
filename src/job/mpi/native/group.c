// Control traffic goes to the PMPI entry points, so that an MPI profiler sees the measured
// collectives and nothing else. A group of one makes no call, since MPI may not have started.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "job/mpi/channel.h"

void channel_open(struct group *group, MPI_Comm comm)
{
    MPI_Comm *channel = group->channel = NEW(MPI_Comm, 1);
    *channel = comm;
}

void channel_close(struct group *group)
{
    free(group->channel);
}

void group_barrier(const struct group *group)
{
    if (group->size > 1)
        PMPI_Barrier(comm_of(group));
}

void group_broadcast(const struct group *group, int from, void *data, size_t bytes)
{
    for (size_t done = 0; group->size > 1 && done < bytes; done += GIB)
        PMPI_Bcast((char *)data + done, (int)min_size(bytes - done, GIB), MPI_BYTE, from,
                   comm_of(group));
}

static MPI_Op op_of(enum combine how)
{
    return how == COMBINE_SUM ? MPI_SUM : how == COMBINE_MIN ? MPI_MIN : MPI_MAX;
}

void group_combine(const struct group *group, enum combine how, double *values, size_t count)
{
    if (group->size > 1)
        PMPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_DOUBLE, op_of(how), comm_of(group));
}

uint64_t group_combine_integer(const struct group *group, enum combine how, uint64_t value)
{
    // Some libraries compare unsigned values as signed, so hand them signed ones in the same order.
    uint64_t shift = how == COMBINE_SUM ? 0 : (uint64_t)1 << 63;
    value ^= shift;
    if (group->size > 1)
        PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, op_of(how), comm_of(group));
    return value ^ shift;
}

static void *copy_of(const void *mine, size_t bytes)
{
    void *copy = allocate(1, bytes);
    return bytes ? memcpy(copy, mine, bytes) : copy;
}

void *group_gather(const struct group *group, const void *mine, size_t bytes)
{
    if (group->size == 1)
        return copy_of(mine, bytes);
    void *all = group->index == 0 ? allocate((size_t)group->size, bytes) : NULL;
    PMPI_Gather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, 0, comm_of(group));
    return all;
}

void *group_all_gather(const struct group *group, const void *mine, size_t bytes)
{
    if (group->size == 1)
        return copy_of(mine, bytes);
    void *all = allocate((size_t)group->size, bytes);
    PMPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, comm_of(group));
    return all;
}

void *group_gather_pieces(const struct group *group, const void *mine, size_t bytes, size_t *total)
{
    *total = bytes;
    if (group->size == 1)
        return copy_of(mine, bytes);
    int length = (int)bytes;
    int *lengths = group_gather(group, &length, sizeof length);
    int *starts = NEW(int, lengths ? group->size : 0);
    *total = 0;
    for (int i = 0; lengths && i < group->size; i++) {
        starts[i] = (int)*total;
        *total += (size_t)lengths[i];
    }
    void *all = lengths ? allocate(*total, 1) : NULL;
    PMPI_Gatherv(mine, length, MPI_BYTE, all, lengths, starts, MPI_BYTE, 0, comm_of(group));
    free(starts);
    free(lengths);
    return all;
}

void *group_exchange(const struct group *group, const void *mine, size_t piece_bytes)
{
    if (group->size == 1)
        return copy_of(mine, piece_bytes);
    void *all = allocate((size_t)group->size, piece_bytes);
    PMPI_Alltoall(mine, (int)piece_bytes, MPI_BYTE, all, (int)piece_bytes, MPI_BYTE,
                  comm_of(group));
    return all;
}
