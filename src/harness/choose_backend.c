// Which back end and which memory a run uses. It never falls back to a slower path.
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "harness/session.h"
#include "job/machine.h"
#include "job/world.h"
#include "probe/gpus.h"

#define CPU_REMEDY "To measure MPI and host memory instead, add --backend mpi"

// A container may hide the PCI bus and still have a GPU, or hide the GPUs that the job was given.
static bool has_hardware(const struct memory_entry *memory)
{
    if (machine_is_simulated())
        return false;
    size_t on_the_bus;
    free(probe_gpus("", memory->pci_vendor, &on_the_bus));
    if (on_the_bus > 0 || launcher_gave_gpus())
        return true;
    int devices = 0;
    if (memory->built)
        error_free(memory->built->count(&devices));
    return devices > 0;
}

// The `_perf` names take the first, whatever the hosts have.
static int wanted_backend(const struct session *session)
{
    const struct options *options = session->options;
    if (options->backend != OPTION_UNSET)
        return (int)options->backend;
    int id = 0;
    while (options->table.command != COMMAND_PERF && backends[id].needed_memory &&
           !group_combine_integer(&session->job.world, COMBINE_MAX,
                                  has_hardware(default_memory(&backends[id]))))
        id++;
    return id;
}

static struct error *refuse_foreign_flags(const struct session *session)
{
    const struct options *options = session->options;
    const char *name = session->backend->name;
    if (!session->backend->many_ranks_per_process && options_ranks_per_process(options) > 1)
        return fail(CODE_UNSUPPORTED,
                    "the %s back end has one rank per process; launch more processes instead of "
                    "raising -g or -t",
                    name);
    if (!session->backend->needs_gpu &&
        (options->loop.graph_launches || options->registration || options->cta_policy > 0))
        return fail(CODE_UNSUPPORTED, "-G, -R and -x belong to NCCL, not to the %s back end", name);
    bool rdma_flags = options->rdma_ports || options->gid_index >= 0 ||
                      options->service_level >= 0 || options->traffic_class >= 0 ||
                      options->queue_pairs >= 0;
    if (rdma_flags && !session->backend->takes_rdma_settings)
        return fail(CODE_USAGE,
                    "the port, GID, service level, traffic class and queue pair options need "
                    "--backend verbs; %s has variables of its own for them",
                    name);
    return NULL;
}

static struct error *pick_memory(struct session *session)
{
    const struct backend_entry *backend = &backends[session->backend_id];
    int64_t wanted = session->options->buffers;
    const struct memory_entry *memory =
        wanted == OPTION_UNSET ? default_memory(backend) : &memories[wanted];
    bool needs_gpu = session->backend->needs_gpu;
    if (needs_gpu && memory != default_memory(backend))
        return fail(CODE_UNSUPPORTED, "%s takes no %s buffers. " CPU_REMEDY, backend->title,
                    memory_names[wanted]);
    session->memory = memory->built;
    if (!session->memory)
        return fail(CODE_UNSUPPORTED, "this build has no %s; %s", memory->title,
                    memory->build_hint);
    int devices;
    struct error *error = session->memory->count(&devices);
    if (error)
        text_append(&error->message, needs_gpu ? ". " CPU_REMEDY : "; or use --buffers host");
    return error;
}

static int or_default(int64_t option)
{
    return option == OPTION_UNSET ? -1 : (int)option;
}

static struct error *load(struct session *session)
{
    const struct options *options = session->options;
    int id = session->backend_id;
    heartbeat_advance(session->heartbeat, ACTIVITY_WORKING, 0);
    session->backend = backends[id].built;
    if (!session->backend)
        return fail(CODE_UNSUPPORTED, "this build has no %s back end; %s%s", backend_names[id],
                    backends[id].build_hint, backends[id].needed_memory ? ". " CPU_REMEDY : "");
    watchdog_name_backend(session->watchdog, session->backend->failure_word);
    TRY(refuse_foreign_flags(session));
    TRY(pick_memory(session));
    if (session->backend->needs_mpi)
        world_need_mpi();
    session->settings = (struct backend_settings){
        .registration = (enum registration)options->registration,
        .cta_policy = or_default(options->cta_policy),
        .rdma = {options->rdma_ports, or_default(options->gid_index),
                 or_default(options->service_level), or_default(options->traffic_class),
                 or_default(options->queue_pairs)}};
    return session->backend->load(session->memory, &session->settings, &session->library);
}

struct error *backend_choose(struct session *session)
{
    session->backend_id = wanted_backend(session);
    if (session->recorder) {
        recorder_lock_run(session->recorder)->backend =
            text_copy(backend_names[session->backend_id]);
        recorder_unlock_run(session->recorder);
    }
    TRY(session_agree(session, load(session)));
    char *notices = text_format("%s", session->library.notices), *rest = notices;
    for (char *line; (line = next_line(&rest));)
        if (*line)
            recorder_finding(session->recorder, finding_new(FINDING_SETTING_LOWERED, "%s", line));
    free(notices);
    return NULL;
}
