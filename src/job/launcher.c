#include "job/launcher.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "job/machine.h"

#define MATCHING_MPIRUN                                                                            \
    "Start it with that library's own mpirun, or rebuild with MPI_HOME set to the launcher's MPI"
#define MATCHING_PMI                                                                               \
    "Use srun --mpi=pmix (or pmi2; srun --mpi=list shows which), or that library's own mpirun"

// Innermost first: an mpirun inside a Slurm step passes the step's variables on. SLURM_NTASKS is
// no evidence, since a batch script has it too.
static const struct kind {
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

// Its size is 0 or less where the kind's variables are absent.
static struct launcher read_launcher(const struct kind *kind)
{
    int rank = variable(kind->rank);
    struct launcher launcher = {.name = kind->name,
                                .remedy = kind->remedy,
                                .rank = rank > 0 ? rank : 0,
                                .size = kind->size ? variable(kind->size) : rank + 1};
    const char *evidence = kind->size ? kind->size : kind->rank;
    if (launcher.size > 0)
        snprintf(launcher.evidence, sizeof launcher.evidence, "%s=%s", evidence, getenv(evidence));
    return launcher;
}

// A Slurm step of one task may be part of a heterogeneous one, or hold a launcher that gives no
// size.
static bool step_may_be_larger(void)
{
    const char *space = getenv("PMIX_NAMESPACE");
    return getenv("SLURM_HET_SIZE") || getenv("PALS_RANKID") || getenv("PMI_ID") ||
           (space && strncmp(space, "slurm.", 6) != 0);
}

static struct launcher mpi_launcher(void)
{
    for (const struct kind *kind = launchers; kind < launchers + COUNT_OF(launchers); kind++) {
        struct launcher launcher = read_launcher(kind);
        bool is_single = kind->size && launcher.size == 1;
        if (launcher.size <= 0 ||
            (is_single && strcmp(kind->name, "srun") == 0 && step_may_be_larger()))
            continue;
        launcher.is_alone = is_single;
        return launcher;
    }
    return (struct launcher){.size = 1};
}

// torchrun mostly runs inside another launcher, whose variables then describe torchrun itself.
// WORLD_SIZE alone is no evidence, since Kubernetes operators give it to the whole container.
struct launcher launcher_detect(void)
{
    static const struct kind torchrun = {"torchrun", "RANK", "WORLD_SIZE",
                                         "Use mpirun or srun, or one process with -g"};
    if (machine_is_simulated())
        return (struct launcher){.size = 1};
    struct launcher mpi = mpi_launcher(), torch = read_launcher(&torchrun);
    torch.is_alone = true;
    bool is_torchrun = getenv("TORCHELASTIC_RUN_ID") && torch.size > (mpi.name ? 1 : 0) &&
                       variable("OMPI_COMM_WORLD_SIZE") <= 1;
    return is_torchrun ? torch : mpi;
}

static bool is_launchers(const char *entry)
{
    static const char *const patterns[] = {"SLURM_*",        "PMI_*",
                                           "PALS_*",         "PMIX_RANK=*",
                                           "PMIX_ID=*",      "PMIX_NAMESPACE=*",
                                           "PMIX_SERVER_*",  "OMPI_COMM_WORLD_*",
                                           "OMPI_MCA_ess*",  "OMPI_MCA_pmix=*",
                                           "OMPI_MCA_orte_*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], entry, 0) == 0)
            return strchr(entry, '=') != NULL;
    return false;
}

void launcher_hide(void)
{
    for (size_t i = 0; environ[i];) {
        char *name = text_format("%.*s", (int)strcspn(environ[i], "="), environ[i]);
        if (!is_launchers(environ[i]) || unsetenv(name) != 0)
            i++;
        free(name);
    }
}

struct error *launcher_check_world(const struct launcher *launcher, int world_size,
                                   const char *library)
{
    if (world_size > 1 || launcher->size == 1)
        return NULL;
    char *cause = launcher->is_alone
                      ? text_format("it offers MPI no way to connect them. %s", launcher->remedy)
                  : *library ? text_format("%s did not connect them. %s", library, launcher->remedy)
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

bool launcher_gave_gpus(void)
{
    const char *count = getenv("SLURM_GPUS_ON_NODE");
    return count && strtol(count, NULL, 10) > 0;
}
