// Under SimGrid all ranks take turns in one process, so any of them can end the job by itself. No
// limit is needed: SimGrid sees when no rank can go on.
#include "harness/watchdog/watchdog.h"

#include <simgrid/actor.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "records/output/failure.h"

struct watchdog {
    struct heartbeat heartbeat;
    const struct job *job;     // NULL until joined
    struct recorder *recorder; // process 0's, in every process
    const char *backend, *phase;
    int settled; // the exit code, or -1
    bool stopped;
};

_Noreturn static void end_job(const struct watchdog *watchdog, enum code code,
                              struct finding finding)
{
    print_failure(code, process_self().host_name, watchdog->backend, finding.message);
    recorder_store(watchdog->recorder, finding);
    recorder_end(watchdog->recorder, code);
    _exit(watchdog->settled >= 0 ? watchdog->settled : (int)code);
}

// After a deadlock or MPI_Abort, SimGrid removes the ranks and would exit with 0.
static void rank_ended(int failed, void *context)
{
    (void)failed;
    struct watchdog *watchdog = context;
    if (!watchdog->stopped)
        end_job(watchdog, CODE_HANG,
                finding_new(FINDING_HANG, "SimGrid ended the run (%s); its own messages say why",
                            watchdog->phase));
    free(watchdog);
}

struct error *watchdog_start(struct watchdog **started, const struct launcher *launcher,
                             double limit, const struct phase *first)
{
    (void)launcher, (void)limit;
    *started = aligned_alloc(_Alignof(struct watchdog), sizeof **started);
    if (!*started)
        return fail(CODE_INTERNAL, "out of memory");
    **started = (struct watchdog){.phase = first->name, .settled = -1};
    sg_actor_on_exit(rank_ended, *started);
    return NULL;
}

void watchdog_join(struct watchdog *watchdog, const struct job *job, struct recorder *recorder)
{
    group_broadcast(&job->world, 0, &recorder, sizeof recorder);
    watchdog->job = job;
    watchdog->recorder = recorder;
}

void watchdog_name_backend(struct watchdog *watchdog, const char *name)
{
    watchdog->backend = name;
}

void watchdog_enter(struct watchdog *watchdog, const struct phase *phase)
{
    watchdog->phase = phase->name;
}

struct heartbeat *watchdog_adopt(struct watchdog *watchdog, int thread)
{
    (void)thread;
    return &watchdog->heartbeat;
}

void watchdog_abort(struct watchdog *watchdog, struct error *error)
{
    const struct job *job = watchdog->job;
    char *who = job_name_processes(job, &job->world.index, 1);
    struct finding finding = finding_new(FINDING_ERROR, "%s: %s", who, error->message);
    free(who);
    finding_name_processes(&finding, job, &job->world.index, 1);
    end_job(watchdog, error->code, finding);
}

void watchdog_settle(struct watchdog *watchdog, enum code code)
{
    watchdog->settled = (int)code;
}

void watchdog_stop(struct watchdog *watchdog)
{
    watchdog->stopped = true;
}
