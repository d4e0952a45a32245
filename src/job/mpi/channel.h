// What a group's `channel` points to. It starts with the group's MPI_Comm.
#ifndef JOB_MPI_CHANNEL_H
#define JOB_MPI_CHANNEL_H

#include <mpi.h>

#include "job/group.h"

// All members call both. The communicator stays the caller's to free.
void channel_open(struct group *group, MPI_Comm comm);
void channel_close(struct group *group);

static inline MPI_Comm comm_of(const struct group *group)
{
    return group->channel ? *(MPI_Comm *)group->channel : MPI_COMM_SELF;
}

#endif
