// The processes that the launcher started: over MPI, or this one alone in a build without it.
#ifndef JOB_WORLD_H
#define JOB_WORLD_H

#include "job/group.h"
#include "job/launcher.h"

// A process that the launcher left alone does not start MPI.
struct group world_join(const struct launcher *launcher);
// Starts MPI in such a process after all, for the back end that measures it.
void world_need_mpi(void);
void world_leave(struct group *world);

// "Open MPI v4.1.4", or "" in a build without MPI.
void world_library(char *text, size_t size);

#endif
