// Ends the whole job with one report. Process 0 makes it, since it has the files; only when that
// process is silent does another.
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "harness/watchdog/native/state.h"
#include "records/output/failure.h"

// mpirun follows SIGTERM with SIGKILL after a second, and the results must be closed by then.
#define STATUS_QUERY_SECONDS 0.2
#define FIRST_TRUSTED 1.5     // seconds that process 0 gets to report
#define FORCED_EXIT_SECONDS 3 // seconds that reporting may take, should a disk or stdout hang

double turn_of(int process)
{
    return process == 0 ? 0 : 0.2 + 0.1 * log2(process + 1);
}

static enum code exit_code(const struct watchdog *watchdog, enum code code)
{
    int settled = watchdog->settled;
    return settled >= 0 ? (enum code)settled : code;
}

static void *exit_regardless(void *code)
{
    sleep(FORCED_EXIT_SECONDS);
    _exit((int)(intptr_t)code);
}

static void arm_forced_exit(enum code code)
{
    pthread_t thread;
    pthread_create(&thread, NULL, exit_regardless, (void *)(intptr_t)code);
}

static struct finding finding_of(const struct job *job, const struct termination *termination)
{
    struct finding finding = finding_new(termination->kind, "%s", termination->text);
    finding.rank = termination->rank;
    if (termination->host_process != NOBODY)
        finding.host = job->processes[termination->host_process].host_name;
    return finding;
}

// A stopped process cannot end by itself. Woken, it finds the order to exit waiting.
static void wake_stopped_neighbours(const struct job *job)
{
    for (const struct process *other = job->processes; other < job->processes + job->world.size;
         other++) {
        char status[512];
        if (other->pid_key == job_self(job)->pid_key &&
            file_peek(status, sizeof status, "/proc/%d/status", other->pid) &&
            strstr(status, "State:\tT"))
            kill(other->pid, SIGCONT);
    }
}

static void record(struct watchdog *watchdog, const struct termination *termination)
{
    const struct job *job = watchdog->joined ? watchdog->sockets.job : NULL;
    if (!job)
        return;
    recorder_store(watchdog->recorder, finding_of(job, termination));
    recorder_end(watchdog->recorder, termination->code);
}

_Noreturn static void leave(struct watchdog *watchdog, const struct termination *termination)
{
    const struct job *job = watchdog->joined ? watchdog->sockets.job : NULL;
    flush_library_output();
    if (job)
        wake_stopped_neighbours(job);
    // Open MPI 4's mpirun can crash or hang if the processes inside MPI_Finalize end before the one
    // that they wait for.
    if (job && watchdog->is_leaving && termination->host_process != NOBODY &&
        termination->host_process != job->world.index)
        sleep(1);
    _exit((int)exit_code(watchdog, termination->code));
}

// A signal or a communication error is often the echo of a process that died.
static void note_lost_processes(struct watchdog *watchdog)
{
    const struct job *job = watchdog->sockets.job;
    struct status_query query = query_peers(watchdog, MESSAGE_ASK, STATUS_QUERY_SECONDS);
    struct hang lost = hang_judge_silence(query.peers, job->world.size);
    if (lost.cause == HANG_GONE) {
        struct termination termination = describe_lost(job, &lost);
        recorder_finding(watchdog->recorder, finding_of(job, &termination));
    }
    free(lost.suspects);
    status_query_free(&query);
}

_Noreturn static void announce(struct watchdog *watchdog, const struct termination *termination)
{
    const struct job *job = watchdog->joined ? watchdog->sockets.job : NULL;
    struct process self = job ? *job_self(job) : process_self();
    watchdog->is_terminating = true;
    arm_forced_exit(exit_code(watchdog, termination->code));
    if (job && job_is_first(job) && termination->code != CODE_HANG)
        note_lost_processes(watchdog);
    // The file comes first where time is short, and not at all where it is what hangs.
    if (termination->code != CODE_HANG)
        record(watchdog, termination);
    print_failure(termination->code, self.host_name, watchdog->backend, termination->text);
    if (termination->code == CODE_HANG && !(job && recorder_is_writing(watchdog->recorder)))
        record(watchdog, termination);
    struct message order = {.kind = MESSAGE_EXIT, .termination = *termination};
    for (int repeat = 0; job && repeat < 2; repeat++)
        for (int i = 0; i < job->world.size; i++)
            if (i != job->world.index)
                peer_sockets_send(&watchdog->sockets, &order, i, EVERY_ADDRESS);
    leave(watchdog, termination);
}

void end_job(struct watchdog *watchdog, struct termination termination, bool first_is_silent)
{
    int index = watchdog->joined ? watchdog->sockets.job->world.index : 0;
    watchdog->is_terminating = true;
    watchdog->query = NULL;
    double start = clock_now(), time_left = first_is_silent ? 0 : FIRST_TRUSTED + turn_of(index);
    for (double asked = 0; index > 0 && clock_now() - start < time_left;) {
        if (clock_now() - asked > TICK) {
            peer_sockets_send(&watchdog->sockets,
                              &(struct message){.kind = MESSAGE_END, .termination = termination}, 0,
                              EVERY_ADDRESS);
            asked = clock_now();
        }
        watchdog_serve(watchdog, TICK);
    }
    announce(watchdog, &termination);
}

void handle_termination(struct watchdog *watchdog, const struct message *message)
{
    if (message->kind == MESSAGE_END) {
        if (!watchdog->is_terminating)
            announce(watchdog, &message->termination);
        return;
    }
    arm_forced_exit(exit_code(watchdog, message->termination.code));
    record(watchdog, &message->termination);
    // Each passes the order on once, round any link that the first sender cannot use.
    const struct group *world = &watchdog->sockets.job->world;
    struct message order = *message;
    peer_sockets_send(&watchdog->sockets, &order, (world->index + 1) % world->size, EVERY_ADDRESS);
    peer_sockets_send(&watchdog->sockets, &order, (world->index + world->size - 1) % world->size,
                      EVERY_ADDRESS);
    leave(watchdog, &message->termination);
}

void end_on_signal(struct watchdog *watchdog, int number)
{
    enum code code = (enum code)(CODE_SIGNAL + number);
    if (watchdog->settled >= 0 || (!watchdog->joined && watchdog->launcher.rank > 0)) {
        arm_forced_exit(exit_code(watchdog, code));
        flush_library_output();
        _exit((int)exit_code(watchdog, code));
    }
    static const char *const names[] = {[SIGINT] = "SIGINT",
                                        [SIGTERM] = "SIGTERM",
                                        [SIGHUP] = "SIGHUP",
                                        [SIGUSR1] = "SIGUSR1",
                                        [SIGUSR2] = "SIGUSR2"};
    char *text = text_format("interrupted by %s; the run is not complete", names[number]);
    end_job(watchdog, termination_new(code, FINDING_INTERRUPTED, text), false);
}

void end_on_error(struct watchdog *watchdog, const struct error *error)
{
    const struct job *job = watchdog->sockets.job;
    char *who = job_name_processes(job, &job->world.index, 1);
    struct termination termination =
        termination_new(error->code, FINDING_ERROR, text_format("%s: %s", who, error->message));
    free(who);
    termination.host_process = job->world.index;
    termination.rank = termination.host_process * job->ranks_per_process;
    end_job(watchdog, termination, false);
}
