// What the launcher's environment variables say about this process, before MPI is asked.
#ifndef JOB_LAUNCHER_H
#define JOB_LAUNCHER_H

#include <stdbool.h>

#include "base/error.h"

struct launcher {
    const char *name;  // NULL where none was seen
    char evidence[64]; // the variable that gave `size`, as it was before MPI started
    const char *remedy;
    int rank;
    int size;      // a lower bound where the launcher gives only a rank
    bool is_alone; // the launcher connects it to no other process, so it needs no MPI
};

struct launcher launcher_detect(void);

// Removes what would make MPI_Init look for a launcher that it may be unable to talk to.
void launcher_hide(void);

// Refuses a world of one process where the launcher started more. `library` is "" without MPI.
struct error *launcher_check_world(const struct launcher *launcher, int world_size,
                                   const char *library);

// Whether the scheduler says that this process's host has GPUs for the job.
bool launcher_gave_gpus(void);

#endif
