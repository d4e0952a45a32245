// Joining the world, and forming groups within it.
#include "job/world.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "job/mpi/channel.h"

static struct group group_of(MPI_Comm comm)
{
    struct group group = {0};
    PMPI_Comm_rank(comm, &group.index);
    PMPI_Comm_size(comm, &group.size);
    channel_open(&group, comm);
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

// Without a launcher, Open MPI is spared the start of one.
static void start_mpi(bool has_launcher)
{
    if (!has_launcher)
        setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Errhandler handler;
    PMPI_Comm_create_errhandler(control_failed, &handler);
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    PMPI_Errhandler_free(&handler);
}

static bool mpi_is_started(void)
{
    int started;
    PMPI_Initialized(&started);
    return started;
}

struct group world_join(const struct launcher *launcher)
{
    if (launcher->is_alone)
        return (struct group){.size = 1};
    start_mpi(launcher->name != NULL);
    return group_of(MPI_COMM_WORLD);
}

void world_need_mpi(void)
{
    if (mpi_is_started())
        return;
    launcher_hide();
    start_mpi(false);
}

void world_leave(struct group *world)
{
    channel_close(world);
    if (mpi_is_started())
        MPI_Finalize();
}

void world_library(char *text, size_t size)
{
    // Another implementation behind the same ABI may write more than our header allows for.
    char version[MPI_MAX_LIBRARY_VERSION_STRING + 8192] = "";
    int length;
    PMPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    // MPICH and its descendants write "MPICH Version:      5.0.2".
    size_t used = 0;
    *text = '\0';
    char *rest = version;
    for (char *word; used < size && (word = strsep(&rest, " \t"));)
        if (*word && strcmp(word, "Version:") != 0)
            used += (size_t)snprintf(text + used, size - used, "%s%s", used ? " " : "", word);
}

struct group group_split(const struct group *group, int colour)
{
    if (!group->channel)
        return *group;
    MPI_Comm comm;
    PMPI_Comm_split(comm_of(group), colour, group->index, &comm);
    return group_of(comm);
}

void group_free(struct group *group)
{
    if (group->channel)
        PMPI_Comm_free(group->channel);
    channel_close(group);
    group->channel = NULL;
}
