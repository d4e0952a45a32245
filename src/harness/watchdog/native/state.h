// What the watchdog's files share.
#ifndef HARNESS_WATCHDOG_NATIVE_STATE_H
#define HARNESS_WATCHDOG_NATIVE_STATE_H

#include "harness/watchdog/native/peer_sockets.h"
#include "harness/watchdog/native/stack.h"
#include "harness/watchdog/watchdog.h"

#define TICK 0.25 // seconds between looks at the heartbeats

// The answers to one question to all processes.
struct status_query {
    unsigned serial;
    struct peer_status *peers;
    struct location *locations;
    bool *reached_next_host; // by host
    int missing;
};

struct watchdog {
    // Written by the watched threads.
    struct heartbeat heartbeats[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    pthread_mutex_t lock; // for the next three
    struct phase phase;
    uint64_t phases;
    struct error *abort_for;
    const char *_Atomic backend;
    atomic_int settled; // the exit code, or -1
    atomic_bool joined, stopping;
    atomic_bool is_leaving; // the last phase has begun

    // Constant, from the start or from `joined` on.
    struct launcher launcher;
    double fixed_limit;
    pthread_t own_thread;
    int signals, wake_up; // descriptors
    struct peer_sockets sockets;
    struct recorder *recorder;

    // The watchdog thread's own.
    uint64_t fingerprint; // of the heartbeats
    double looked_at, stalled;
    double
        quiet_until; // no status query before: another process leads one, or the job is only slow
    struct status_query *query;
    unsigned questions;
    bool is_terminating;

    unsigned next_host_at_start, next_host_now; // masks of the addresses that answered
    double inspected_at;                        // or 0
    struct message inspection;
    struct stack_sample sample;
};

// watchdog.c: reads the heartbeats, and gives this process's state and its least advanced thread.
int watchdog_look(struct watchdog *watchdog, struct peer_status *peer, struct location *where);
// Handles messages, signals and aborts for up to `seconds`; returns after the first that come.
void watchdog_serve(struct watchdog *watchdog, double seconds);

// status_query.c
void ping_next_host(struct watchdog *watchdog, unsigned addresses);
void handle_question(struct watchdog *watchdog, const struct message *message,
                     const union socket_address *sender);
// Asks all processes, for at most `seconds`, and then the kernels of those that are silent.
struct status_query query_peers(struct watchdog *watchdog, enum message_kind kind, double seconds);
void status_query_free(struct status_query *query);

// hang_report.c
struct termination termination_new(enum code code, enum finding_kind kind, char *text);
struct termination describe_hang(const struct job *job, const struct status_query *query,
                                 const struct hang *hang);
struct termination describe_early_hang(const struct location *where);
// The processes that had died when the job was told to end.
struct termination describe_lost(const struct job *job, const struct hang *hang);

// termination.c
// Processes that act on the same event take turns, so that the first makes the others needless.
double turn_of(int process);
_Noreturn void end_job(struct watchdog *watchdog, struct termination termination,
                       bool first_is_silent);
_Noreturn void end_on_signal(struct watchdog *watchdog, int number);
_Noreturn void end_on_error(struct watchdog *watchdog, const struct error *error);
void handle_termination(struct watchdog *watchdog, const struct message *message);

#endif
