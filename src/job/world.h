// The processes that the launcher started: over MPI, or this one alone in a build without it.
#ifndef JOB_WORLD_H
#define JOB_WORLD_H

#include <stdbool.h>

#include "job/group.h"

// `alone` says that no launcher was seen, and spares the library the start of one.
struct group world_join(bool alone);
void world_leave(struct group *world);

// "Open MPI v4.1.4", or "" in a build without MPI.
void world_library(char *text, size_t size);

#endif
