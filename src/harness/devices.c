// Gives each of this process's ranks a device.
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"
#include "harness/session.h"

static struct error *too_few(const struct session *session, int visible)
{
    const struct options *options = session->options;
    int processes = session->job.host.size;
    int needed = processes * session->job.ranks_per_process;
    return fail(CODE_UNSUPPORTED,
                "Invalid number of GPUs: %d requested but only %d were found. This host needs %d "
                "process%s x %d thread%s (-t) x %d GPU%s (-g) = %d; start fewer processes here, "
                "or lower -g",
                needed, visible, processes, processes == 1 ? "" : "es", (int)options->threads,
                plural((size_t)options->threads), (int)options->gpus, plural((size_t)options->gpus),
                needed);
}

// A process that sees too few devices for its whole host may be bound to its own, as under Slurm's
// --gpus-per-task. Whether that is so shows when the ranks compare their devices.
static struct error *first_device(const struct session *session, int visible, int *first)
{
    int each = session->job.ranks_per_process;
    int64_t given = session->options->first_device;
    if (given == OPTION_UNSET) {
        if (visible < each)
            return too_few(session, visible);
        *first = job_self(&session->job)->local_index % (visible / each) * each;
    } else if (given + each > visible) {
        return fail(CODE_UNSUPPORTED,
                    "Invalid number of GPUs: %lld requested but only %d were found. "
                    "NCCL_TESTS_DEVICE=%lld + %d for this process",
                    (long long)given + each, visible, (long long)given, each);
    } else {
        *first = (int)given;
    }
    return NULL;
}

static struct error *open_own(struct session *session, int *visible)
{
    int each = session->job.ranks_per_process, first = 0;
    heartbeat_advance(session->heartbeat, ACTIVITY_WORKING, 0);
    TRY(session->memory->count(visible));
    if (session->memory->on_gpu)
        TRY(first_device(session, *visible, &first));
    session->ranks = NEW(struct rank, each);
    for (int i = 0; i < each; i++) {
        session->ranks[i].number = session->job.world.index * each + i;
        TRY(session->memory->open(&session->ranks[i].device, first + i,
                                  session->options->default_stream != 0));
        session->rank_count++;
    }
    return NULL;
}

// The most ranks of `group` that have any one of this process's devices.
static int count_sharers(const struct session *session, const struct group *group)
{
    size_t each = (size_t)session->rank_count, max = 0;
    uint64_t *mine = NEW(uint64_t, each);
    for (size_t i = 0; i < each; i++)
        mine[i] = hash_text(0, session->ranks[i].device.uuid);
    uint64_t *all = group_all_gather(group, mine, each * sizeof *mine);
    for (size_t k = 0; k < each; k++) {
        size_t sharers = 0;
        for (size_t i = 0; i < (size_t)group->size * each; i++)
            sharers += all[i] == mine[k];
        max = max_size(max, sharers);
    }
    free(all);
    free(mine);
    return (int)max;
}

static struct error *refuse_sharing(const struct session *session, int visible)
{
    if (session->library.may_share_gpu)
        return NULL;
    if (session->options->first_device != OPTION_UNSET)
        return session->backend->needs_gpu
                   ? fail(CODE_USAGE, "NCCL_TESTS_DEVICE puts several ranks on one GPU (%s)",
                          session->ranks[0].device.bus_id)
                   : NULL;
    if (visible < session->job.host.size * session->job.ranks_per_process)
        return too_few(session, visible);
    return fail(CODE_USAGE, "several ranks have one GPU (%s); check CUDA_VISIBLE_DEVICES",
                session->ranks[0].device.bus_id);
}

struct error *devices_open(struct session *session)
{
    int visible = 0;
    TRY(session_agree(session, open_own(session, &visible)));
    if (!session->memory->on_gpu)
        return NULL;
    bool shares_in_host = count_sharers(session, &session->job.host) > 1;
    // Containers on one machine pass for hosts, both with us and with NCCL.
    session->device_sharers = count_sharers(session, &session->job.world);
    TRY(session_agree(session, shares_in_host ? refuse_sharing(session, visible) : NULL));
    session_note(session, FINDING_SHARED_GPU,
                 session->device_sharers > 1
                     ? "share a GPU with other ranks, so they take turns and "
                       "the times say nothing about the hardware"
                     : NULL);
    return NULL;
}
