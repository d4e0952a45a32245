#include "job/launcher.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"

#define MATCHING_MPIRUN                                                                            \
    "Start it with that library's own mpirun, or rebuild with MPI_HOME set to the launcher's MPI"
#define MATCHING_PMI                                                                               \
    "Use srun --mpi=pmix (or pmi2; srun --mpi=list shows which), or that library's own mpirun"

// Innermost first: an mpirun inside a Slurm step passes the step's variables on. SLURM_NTASKS is
// no evidence, since a batch script has it too.
static const struct {
    const char *name, *rank, *size, *remedy;
} launchers[] = {
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", MATCHING_MPIRUN},
    {"MVAPICH's mpirun", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", MATCHING_MPIRUN},
    {"a PMI launcher", "PMI_RANK", "PMI_SIZE", MATCHING_MPIRUN},
    {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", MATCHING_PMI},
    {"a PMIx launcher", "PMIX_RANK", "PMIX_SIZE", MATCHING_MPIRUN},
    {"a PMIx launcher", "PMIX_RANK", NULL, MATCHING_MPIRUN},
    {"a PMI launcher", "PMI_RANK", NULL, MATCHING_MPIRUN},
    {"PALS", "PALS_RANKID", NULL, MATCHING_MPIRUN},
};

// -1 where the variable holds no count.
static int variable(const char *name)
{
    const char *text = name ? getenv(name) : NULL;
    int64_t value;
    return text && parse_integer(text, 10, &value) && value >= 0 && value < INT_MAX ? (int)value
                                                                                    : -1;
}

struct launcher launcher_detect(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        int rank = variable(launchers[i].rank);
        int size = launchers[i].size ? variable(launchers[i].size) : rank + 1;
        if (size <= 0)
            continue;
        struct launcher launcher = {.name = launchers[i].name,
                                    .remedy = launchers[i].remedy,
                                    .rank = rank > 0 ? rank : 0,
                                    .size = size};
        const char *evidence = launchers[i].size ? launchers[i].size : launchers[i].rank;
        snprintf(launcher.evidence, sizeof launcher.evidence, "%s=%s", evidence, getenv(evidence));
        return launcher;
    }
    return (struct launcher){.size = 1};
}

struct error *launcher_check_world(const struct launcher *launcher, int world_size,
                                   const char *library)
{
    if (world_size > 1 || launcher->size == 1)
        return NULL;
    char *cause = *library ? text_format("%s did not connect them. %s", library, launcher->remedy)
                           : text_format("it was built without MPI. Rebuild with `make MPI=1`");
    struct error *error =
        fail(CODE_USAGE,
             "%s started several processes (%s), but this one sees a world of 1, so nothing "
             "would cross the network: %s. If you mean each process to run alone, add "
             "--allow-singleton",
             launcher->name, launcher->evidence, cause);
    free(cause);
    return error;
}
