// Control traffic goes to the PMPI entry points, so that an MPI profiler sees the measured
// collectives and nothing else.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "job/world.h"

static MPI_Comm comm_of(const struct group *group)
{
    return *(MPI_Comm *)group->channel;
}

static struct group group_of(MPI_Comm comm)
{
    MPI_Comm *channel = NEW(MPI_Comm, 1);
    *channel = comm;
    struct group group = {.channel = channel};
    PMPI_Comm_rank(comm, &group.index);
    PMPI_Comm_size(comm, &group.size);
    return group;
}

// MPI's own handler would exit with the error's number, which may read as one of our exit codes.
static void control_failed(MPI_Comm *comm, int *code, ...)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    PMPI_Error_string(*code, text, &length);
    printf("Test failure: MPI could not carry control traffic: %s\n", text);
    fflush(stdout);
    PMPI_Abort(*comm, CODE_COMMUNICATION);
}

struct group world_join(bool alone)
{
    if (alone)
        setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Errhandler handler;
    PMPI_Comm_create_errhandler(control_failed, &handler);
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    PMPI_Errhandler_free(&handler);
    return group_of(MPI_COMM_WORLD);
}

void world_leave(struct group *world)
{
    free(world->channel);
    MPI_Finalize();
}

void world_library(char *text, size_t size)
{
    // Another implementation behind the same ABI may write more than our header allows for.
    char version[MPI_MAX_LIBRARY_VERSION_STRING + 8192] = "";
    int length;
    PMPI_Get_library_version(version, &length);
    snprintf(text, size, "%.*s", (int)strcspn(version, ",\n"), version);
    for (char *tab; (tab = strchr(text, '\t'));)
        *tab = ' ';
}

struct group group_split(const struct group *group, int colour)
{
    MPI_Comm comm;
    PMPI_Comm_split(comm_of(group), colour, group->index, &comm);
    return group_of(comm);
}

void group_free(struct group *group)
{
    PMPI_Comm_free(group->channel);
    free(group->channel);
    group->channel = NULL;
}

void group_barrier(const struct group *group)
{
    PMPI_Barrier(comm_of(group));
}

void group_broadcast(const struct group *group, int from, void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += GIB)
        PMPI_Bcast((char *)data + done, (int)min_size(bytes - done, GIB), MPI_BYTE, from,
                   comm_of(group));
}

static MPI_Op op_of(enum combine how)
{
    return how == COMBINE_SUM ? MPI_SUM : how == COMBINE_MIN ? MPI_MIN : MPI_MAX;
}

void group_combine(const struct group *group, enum combine how, double *values, size_t count)
{
    PMPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_DOUBLE, op_of(how), comm_of(group));
}

uint64_t group_combine_integer(const struct group *group, enum combine how, uint64_t value)
{
    // Some libraries compare unsigned values as signed, so hand them signed ones in the same order.
    uint64_t shift = how == COMBINE_SUM ? 0 : (uint64_t)1 << 63;
    value ^= shift;
    PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, op_of(how), comm_of(group));
    return value ^ shift;
}

void *group_gather(const struct group *group, const void *mine, size_t bytes)
{
    void *all = group->index == 0 ? allocate((size_t)group->size, bytes) : NULL;
    PMPI_Gather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, 0, comm_of(group));
    return all;
}

void *group_all_gather(const struct group *group, const void *mine, size_t bytes)
{
    void *all = allocate((size_t)group->size, bytes);
    PMPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, comm_of(group));
    return all;
}

void *group_gather_pieces(const struct group *group, const void *mine, size_t bytes, size_t *total)
{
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
    void *all = allocate((size_t)group->size, piece_bytes);
    PMPI_Alltoall(mine, (int)piece_bytes, MPI_BYTE, all, (int)piece_bytes, MPI_BYTE,
                  comm_of(group));
    return all;
}
