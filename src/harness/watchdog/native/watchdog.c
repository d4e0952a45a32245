// The watchdog's thread: it reads the heartbeats, and leads a status query when they stop.
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "harness/watchdog/native/state.h"

enum { PINGS = 8 }; // tries for each address of the next host

static bool is_behind(const struct heartbeat *a, const struct heartbeat *b)
{
    return a->advances != b->advances ? a->advances < b->advances : a->iteration < b->iteration;
}

// Time in which this thread did not run either is no stall: the whole job may have been suspended.
static void note_progress(struct watchdog *watchdog, uint64_t fingerprint, bool printing)
{
    double now = clock_now();
    if (fingerprint == watchdog->fingerprint && !printing)
        watchdog->stalled += fmin(now - watchdog->looked_at, 8 * TICK);
    else
        watchdog->stalled = 0;
    watchdog->fingerprint = fingerprint;
    watchdog->looked_at = now;
}

int watchdog_look(struct watchdog *watchdog, struct peer_status *peer, struct location *where)
{
    pthread_mutex_lock(&watchdog->lock);
    struct phase phase = watchdog->phase;
    uint64_t phases = watchdog->phases, fingerprint = phases;
    const struct heartbeat *last = watchdog->heartbeats;
    double allowance = 0;
    for (int i = 0; i == 0 || i < phase.threads; i++) {
        const struct heartbeat *heartbeat = &watchdog->heartbeats[i];
        fingerprint = hash_add(hash_add(fingerprint, heartbeat->advances), heartbeat->iteration);
        allowance = fmax(allowance, heartbeat->allowance);
        last = is_behind(heartbeat, last) ? heartbeat : last;
    }
    *peer = (struct peer_status){.state = PEER_ANSWERS,
                                 .group = phase.group,
                                 .phase = phases,
                                 .advances = last->advances,
                                 .iteration = last->iteration,
                                 .activity = last->activity};
    const char *part = last->part;
    pthread_mutex_unlock(&watchdog->lock);

    peer->printing = watchdog->joined && recorder_is_printing(watchdog->recorder);
    note_progress(watchdog, fingerprint, peer->printing);
    double fixed = watchdog->fixed_limit;
    *where = (struct location){.size = phase.size,
                               .limit = fixed < 0   ? phase.limit + allowance
                                        : fixed > 0 ? fixed
                                                    : INFINITY};
    snprintf(where->phase, sizeof where->phase, "%s", phase.name);
    snprintf(where->part, sizeof where->part, "%s", part ? part : "");
    snprintf(where->collective, sizeof where->collective, "%s",
             phase.collective ? phase.collective : "");
    peer->writing = watchdog->joined && recorder_is_writing(watchdog->recorder);
    peer->limit = where->limit;
    peer->time_left = where->limit - watchdog->stalled;
    return (int)(last - watchdog->heartbeats);
}

static void handle_messages(struct watchdog *watchdog)
{
    struct message message;
    union socket_address sender;
    while (peer_sockets_receive(&watchdog->sockets, &message, &sender)) {
        if (message.target != message.to)
            peer_sockets_relay(&watchdog->sockets, &message, message.target, EVERY_ADDRESS);
        else if (message.kind == MESSAGE_END || message.kind == MESSAGE_EXIT)
            handle_termination(watchdog, &message);
        else
            handle_question(watchdog, &message, &sender);
    }
}

void watchdog_serve(struct watchdog *watchdog, double seconds)
{
    bool joined = watchdog->joined;
    struct pollfd waiting[] = {{joined ? watchdog->sockets.datagrams : -1, POLLIN, 0},
                               {joined ? watchdog->sockets.listener : -1, POLLIN, 0},
                               {watchdog->is_terminating ? -1 : watchdog->signals, POLLIN, 0},
                               {watchdog->is_terminating ? -1 : watchdog->wake_up, POLLIN, 0}};
    poll(waiting, COUNT_OF(waiting), (int)ceil(fmax(seconds, 0) * 1000));
    if (waiting[0].revents)
        handle_messages(watchdog);
    int tcp_probe = waiting[1].revents ? accept4(waiting[1].fd, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (tcp_probe >= 0)
        close(tcp_probe);
    struct signalfd_siginfo signal;
    if (waiting[2].revents && read(watchdog->signals, &signal, sizeof signal) == sizeof signal)
        end_on_signal(watchdog, (int)signal.ssi_signo);
    eventfd_t count;
    if (!waiting[3].revents || eventfd_read(watchdog->wake_up, &count) != 0)
        return;
    pthread_mutex_lock(&watchdog->lock);
    const struct error *error = watchdog->abort_for;
    pthread_mutex_unlock(&watchdog->lock);
    if (error)
        end_on_error(watchdog, error);
}

static bool is_suspect(const struct hang *hang, int process)
{
    for (size_t i = 0; i < hang->count; i++)
        if (hang->suspects[i] == process)
            return true;
    return false;
}

_Noreturn static void conclude(struct watchdog *watchdog, struct status_query *query)
{
    const struct job *job = watchdog->sockets.job;
    struct hang hang = hang_judge_silence(query->peers, job->world.size);
    if (hang.count == 0) {
        // Whatever an interrupted thread does next, the first answers say where it was.
        struct status_query close = query_peers(watchdog, MESSAGE_ASK_CLOSELY, 1);
        for (int i = 0; i < job->world.size; i++) {
            query->peers[i].stack = close.peers[i].stack;
            query->peers[i].lost_next_host = close.peers[i].lost_next_host;
            memcpy(query->locations[i].stack, close.locations[i].stack,
                   sizeof close.locations->stack);
        }
        status_query_free(&close);
        hang = hang_judge(query->peers, job->world.size);
    }
    // The larger side of a cut reports, if the launcher can hear it.
    bool smaller_side = hang.cause == HANG_SPLIT ? 2 * hang.count > (size_t)job->world.size
                                                 : is_suspect(&hang, job->world.index);
    if ((hang.cause == HANG_CUT_OFF || hang.cause == HANG_SPLIT) && smaller_side)
        for (double end = clock_now() + 1; clock_now() < end;)
            watchdog_serve(watchdog, end - clock_now());
    end_job(watchdog, describe_hang(job, query, &hang), query->peers[0].state != PEER_ANSWERS);
}

static void investigate(struct watchdog *watchdog)
{
    struct status_query query = query_peers(watchdog, MESSAGE_ASK, 0.7);
    double time_left = hang_time_left(query.peers, watchdog->sockets.job->world.size);
    if (time_left == 0 && clock_now() >= watchdog->quiet_until && !watchdog->stopping)
        conclude(watchdog, &query);
    watchdog->quiet_until = fmax(watchdog->quiet_until, clock_now() + fmin(time_left, 1.5));
    status_query_free(&query);
}

// Before the processes know each other, the launcher ends the rest once one has reported.
static double early_turn(int process)
{
    return process == 0 ? 0 : process == 1 ? 1.5 : 3;
}

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    stack_prepare();
    for (int pings = 0; !watchdog->stopping; watchdog_serve(watchdog, TICK)) {
        struct peer_status self;
        struct location where;
        watchdog_look(watchdog, &self, &where);
        if (!watchdog->joined) {
            if (-self.time_left >= early_turn(watchdog->launcher.rank))
                end_job(watchdog, describe_early_hang(&where), true);
            continue;
        }
        if (pings < PINGS) {
            ping_next_host(watchdog, ~watchdog->next_host_at_start);
            pings++;
        }
        if (-self.time_left >= turn_of(watchdog->sockets.job->world.index) &&
            clock_now() >= watchdog->quiet_until)
            investigate(watchdog);
    }
    return NULL;
}

// Threads inherit the mask, so that these signals reach the watchdog alone and break no call.
static int take_over_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    const int termination[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(termination); i++) {
        struct sigaction action;
        bool under_nohup = termination[i] == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 &&
                           action.sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaddset(&signals, termination[i]);
    }
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN); // a reader that has gone is a failed write, and ends the run in order
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct error *watchdog_start(struct watchdog **started, const struct launcher *launcher,
                             double limit, const struct phase *first)
{
    struct watchdog *watchdog = aligned_alloc(_Alignof(struct watchdog), sizeof *watchdog);
    if (!watchdog)
        return fail(CODE_UNSUPPORTED, "no memory for the watchdog");
    *watchdog = (struct watchdog){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .phase = *first,
                                  .settled = -1,
                                  .launcher = *launcher,
                                  .fixed_limit = limit,
                                  .signals = take_over_signals(),
                                  .wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .looked_at = clock_now()};
    if (watchdog->signals < 0 || watchdog->wake_up < 0 ||
        pthread_create(&watchdog->own_thread, NULL, watch, watchdog) != 0) {
        free(watchdog);
        return fail(CODE_INTERNAL, "cannot start the watchdog: too many threads or open files");
    }
    *started = watchdog;
    return NULL;
}

static void report_failed_sockets(const struct watchdog *watchdog)
{
    const struct job *job = watchdog->sockets.job;
    int *processes = NULL;
    size_t count = 0;
    for (int i = 0; watchdog->recorder && i < job->world.size; i++)
        if (!peer_sockets_work(&watchdog->sockets, i))
            APPEND(processes, count, i);
    if (count == 0)
        return;
    char *who = job_name_processes(job, processes, count);
    recorder_finding(
        watchdog->recorder,
        finding_new(FINDING_SKIPPED,
                    "%s could not open the watchdog's sockets. A hang still ends the "
                    "run, but its report may name nobody; check the limit of open files",
                    who));
    free(who);
    free(processes);
}

void watchdog_join(struct watchdog *watchdog, const struct job *job, struct recorder *recorder)
{
    peer_sockets_open(&watchdog->sockets, job);
    watchdog->recorder = recorder;
    report_failed_sockets(watchdog);
    watchdog->joined = true;
    eventfd_write(watchdog->wake_up, 1);
}

void watchdog_name_backend(struct watchdog *watchdog, const char *name)
{
    watchdog->backend = name;
}

void watchdog_enter(struct watchdog *watchdog, const struct phase *phase)
{
    pthread_mutex_lock(&watchdog->lock);
    watchdog->phase = *phase;
    watchdog->phases++;
    watchdog->is_leaving = phase->is_last;
    for (int i = 0; i == 0 || i < phase->threads; i++) {
        struct heartbeat *heartbeat = &watchdog->heartbeats[i];
        heartbeat_advance(heartbeat, phase->activity, 0);
        heartbeat->advances = heartbeat->iteration = 0;
        heartbeat->part = NULL;
    }
    pthread_mutex_unlock(&watchdog->lock);
}

struct heartbeat *watchdog_adopt(struct watchdog *watchdog, int thread)
{
    watchdog->threads[thread] = pthread_self();
    return &watchdog->heartbeats[thread];
}

void watchdog_abort(struct watchdog *watchdog, struct error *error)
{
    pthread_mutex_lock(&watchdog->lock);
    watchdog->abort_for = error_first(watchdog->abort_for, error);
    pthread_mutex_unlock(&watchdog->lock);
    eventfd_write(watchdog->wake_up, 1);
    for (;;)
        pause();
}

void watchdog_settle(struct watchdog *watchdog, enum code code)
{
    watchdog->settled = (int)code;
}

void watchdog_stop(struct watchdog *watchdog)
{
    watchdog->stopping = true;
    eventfd_write(watchdog->wake_up, 1);
    pthread_join(watchdog->own_thread, NULL);
    peer_sockets_close(&watchdog->sockets);
    close(watchdog->signals);
    close(watchdog->wake_up);
    free(watchdog);
}
