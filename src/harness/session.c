#include "harness/session.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "base/file.h"
#include "harness/gather_inventory.h"
#include "harness/time_limits.h"
#include "job/gather_unique.h"
#include "records/output/failure.h"

// A phase counts as waiting for the others, except where its code says that it works alone.
static struct phase setup_phase(const char *name, int processes)
{
    return (struct phase){
        .name = name, .limit = setup_limit(processes), .activity = ACTIVITY_BARRIER};
}

void session_enter(const struct session *session, const char *name)
{
    struct phase phase = setup_phase(name, session->job.world.size);
    watchdog_enter(session->watchdog, &phase);
}

struct error *session_agree(const struct session *session, struct error *mine)
{
    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    struct error *error = job_agree(&session->job, mine);
    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    return error;
}

struct error *session_read_text(const struct session *session, const char *path, size_t limit,
                                char **text)
{
    *text = NULL;
    bool reads = job_is_first(&session->job) && path;
    TRY(session_agree(session, reads ? file_read_text(path, limit, text) : NULL));
    size_t bytes = *text ? strlen(*text) + 1 : 0;
    group_broadcast(&session->job.world, 0, &bytes, sizeof bytes);
    if (bytes > 0 && !*text)
        *text = NEW(char, bytes);
    group_broadcast(&session->job.world, 0, *text, bytes);
    return NULL;
}

void session_note(const struct session *session, enum finding_kind kind, const char *text)
{
    const struct job *job = &session->job;
    struct unique_texts unique = gather_unique(&job->world, &text, text ? 1 : 0);
    for (const struct unique_text *entry = unique.entries;
         entry && entry < unique.entries + unique.count; entry++) {
        char *who = job_name_processes(job, entry->processes, entry->count);
        struct finding finding = finding_new(kind, "%s %s", who, entry->text);
        finding_name_processes(&finding, job, entry->processes, entry->count);
        recorder_finding(session->recorder, finding);
        free(who);
    }
    unique_texts_free(&unique);
}

struct error *session_start(struct session *session, const struct options *options)
{
    struct launcher launcher = launcher_detect();
    double limit = options->timeout == OPTION_UNSET ? -1 : fmax(options->timeout, 0);
    struct phase first = setup_phase("start-up (MPI_Init)", launcher.size);
    *session = (struct session){.options = options};
    // Libraries log through stdio, and their lines must keep their place between ours.
    setvbuf(stdout, NULL, _IOLBF, 0);
    TRY(watchdog_start(&session->watchdog, &launcher, limit, &first));
    session->heartbeat = watchdog_adopt(session->watchdog, 0);
    job_start(&session->job, &launcher);
    session->recorder = job_is_first(&session->job) ? recorder_new() : NULL;
    watchdog_join(session->watchdog, &session->job, session->recorder);
    session_enter(session, "the launch checks");
    return NULL;
}

static uint64_t agree_on_seed(const struct session *session)
{
    uint32_t drawn = 0;
    if (session->options->seed != OPTION_UNSET)
        return (uint64_t)session->options->seed;
    if (getentropy(&drawn, sizeof drawn) != 0)
        drawn = (uint32_t)job_self(&session->job)->pid;
    group_broadcast(&session->job.world, 0, &drawn, sizeof drawn);
    return drawn;
}

static struct error *check_world(const struct session *session)
{
    const struct job *job = &session->job;
    if (!session->options->allow_singleton)
        TRY(launcher_check_world(&job->launcher, job->world.size, job->library));
    if ((int64_t)job->world.size * options_ranks_per_process(session->options) > VF_MAX_RANKS)
        return fail(CODE_UNSUPPORTED, "more than %d ranks", VF_MAX_RANKS);
    return NULL;
}

static struct error *open_files(const struct session *session)
{
    TRY(recorder_open_results(session->recorder, session->options->results_path));
    return recorder_open_json(session->recorder, session->options->json_path);
}

struct error *session_check_launch(struct session *session, const char *command)
{
    const struct options *options = session->options;
    TRY(session_agree(session, check_world(session)));
    describe_launch(session, command);
    TRY(session_agree(session, open_files(session)));
    TRY(launch_compare(session, command));
    session->job.ranks_per_process = options_ranks_per_process(options);
    session->seed = agree_on_seed(session);
    gather_quick_inventory(session);
    if (session->recorder && options->warnings)
        fputs(options->warnings, stderr);
    return NULL;
}

struct error *session_open(struct session *session)
{
    const struct options *options = session->options;
    session_enter(session, "opening the devices");
    TRY(backend_choose(session));
    TRY(launch_compare_libraries(session));
    TRY(devices_open(session));
    launch_check_cores(session);
    session->pool = thread_pool_start((int)options->threads, session->watchdog);
    if (session_total_ranks(session) == 1)
        recorder_finding(session->recorder,
                         finding_new(FINDING_SINGLE_RANK, "this run has one rank, so nothing was "
                                                          "communicated and no link is measured"));
    return NULL;
}

static void close_devices(struct session *session)
{
    thread_pool_stop(session->pool);
    for (int i = 0; i < session->rank_count; i++)
        session->memory->close(&session->ranks[i].device);
    free(session->ranks);
    free(session->rank_infos);
}

static enum code report(const struct session *session, struct error *error)
{
    enum code code = error->code;
    if (session->recorder) {
        // A verdict has its findings already.
        if (code != CODE_FAILED && code != CODE_INCONCLUSIVE)
            recorder_store(session->recorder, finding_new(FINDING_ERROR, "%s", error->message));
        recorder_end(session->recorder, code);
        print_failure(code, job_self(&session->job)->host_name,
                      session->backend ? session->backend->failure_word : NULL, error->message);
    }
    watchdog_settle(session->watchdog, code);
    error_free(error);
    return code;
}

// A launcher ends all processes once one fails, so a failure is written before anyone leaves. A
// pass is written last, when nothing can spoil it.
enum code session_end(struct session *session, struct error *error)
{
    if (error && !error->agreed)
        watchdog_abort(session->watchdog, error);
    session_enter(session, "teardown");
    if (!error)
        error = session_agree(session, recorder_failure(session->recorder));
    enum code code = error ? report(session, error) : CODE_PASSED;
    close_devices(session);
    error_free(session_agree(session, NULL));
    struct phase last = setup_phase("teardown (MPI_Finalize)", session->job.world.size);
    last.activity = ACTIVITY_CALLING;
    last.is_last = true;
    watchdog_enter(session->watchdog, &last);
    job_leave(&session->job);
    watchdog_stop(session->watchdog);

    recorder_end(session->recorder, code);
    error = recorder_failure(session->recorder);
    if (error) {
        print_failure(error->code, job_self(&session->job)->host_name, NULL, error->message);
        code = code == CODE_PASSED ? error->code : code;
    }
    error_free(error);
    recorder_free(session->recorder);
    free(session->own_inventory);
    inventories_free(&session->inventories);
    job_free(&session->job);
    return code;
}
