// What the watchdog's files share.
#ifndef HARNESS_WATCHDOG_NATIVE_STATE_H
#define HARNESS_WATCHDOG_NATIVE_STATE_H

#include "harness/watchdog/native/peer_sockets.h"
#include "harness/watchdog/native/stack.h"
#include "harness/watchdog/watchdog.h"

#define TICK 0.25 // seconds between looks at the pulses

// The answers to one question to all processes.
struct inquiry {
    unsigned serial;
    struct witness *witnesses;
    struct whereabouts *whereabouts;
    bool *reached_next_host; // by host
    int missing;
};

struct watchdog {
    // Written by the watched threads.
    struct pulse pulses[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    pthread_mutex_t lock; // for the next three
    struct station station;
    uint64_t stations;
    struct error *abort_for;
    const char *_Atomic backend;
    atomic_int settled; // the exit code, or -1
    atomic_bool joined, stopping;

    // Constant, from the start or from `joined` on.
    struct launcher launcher;
    double fixed_limit;
    pthread_t own_thread;
    int signals, wake_up; // descriptors
    struct wire wire;
    struct recorder *recorder;

    // The watchdog thread's own.
    uint64_t fingerprint; // of the pulses
    double looked_at, stalled;
    double quiet_until; // no inquiry before: another process leads one, or the job is only slow
    struct inquiry *inquiry;
    unsigned questions;
    bool is_ending;

    unsigned next_host_at_start, next_host_now; // masks of the addresses that answered
    double inspected_at;                        // or 0
    struct message inspection;
    struct stack_sample sample;
};

// watchdog.c: reads the pulses, and gives this process's state and its least advanced thread.
int watchdog_look(struct watchdog *watchdog, struct witness *witness, struct whereabouts *where);
// Handles messages, signals and aborts for up to `seconds`; returns after the first that come.
void watchdog_serve(struct watchdog *watchdog, double seconds);

// status_query.c
void greet_next_host(struct watchdog *watchdog, unsigned addresses);
void handle_question(struct watchdog *watchdog, const struct message *message,
                     const union socket_address *sender);
// Asks all processes, for at most `seconds`, and then the kernels of those that are silent.
struct inquiry inquire(struct watchdog *watchdog, enum message_kind kind, double seconds);
void inquiry_free(struct inquiry *inquiry);

// hang_report.c
struct ending ending_new(enum code code, const char *kind, char *text);
struct ending describe_hang(const struct job *job, const struct inquiry *inquiry,
                            const struct hang *hang);
struct ending describe_early_hang(const struct whereabouts *where);
// The processes that had died when the job was told to end.
struct ending describe_lost(const struct job *job, const struct hang *hang);

// termination.c
// Processes that act on the same event take turns, so that the first makes the others needless.
double turn_of(int process);
_Noreturn void end_job(struct watchdog *watchdog, struct ending ending, bool first_is_silent);
_Noreturn void end_on_signal(struct watchdog *watchdog, int number);
_Noreturn void end_on_error(struct watchdog *watchdog, const struct error *error);
void handle_ending(struct watchdog *watchdog, const struct message *message);

#endif
