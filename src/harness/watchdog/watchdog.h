// A thread in every process that ends the whole job on a hang, a signal, or an error that the
// processes cannot agree on. See doc/failures.md.
#ifndef HARNESS_WATCHDOG_WATCHDOG_H
#define HARNESS_WATCHDOG_WATCHDOG_H

#include <stdatomic.h>

#include "harness/watchdog/hang_analysis.h"
#include "job/job.h"
#include "records/recorder.h"

#define MAX_THREADS 64

// How a thread shows its progress: plain stores, which the watchdog reads a few times a second.
struct pulse {
    _Alignas(64) _Atomic uint64_t moves; // all threads of a group make the same moves
    _Atomic uint64_t iteration;
    _Atomic enum activity activity;
    _Atomic double allowance; // seconds that the activity may take, beyond the station's limit
    const char *_Atomic part; // of a step, such as "timed loop"; or NULL
};

static inline void pulse_move(struct pulse *pulse, enum activity activity, double allowance)
{
    atomic_store_explicit(&pulse->allowance, allowance, memory_order_relaxed);
    atomic_store_explicit(&pulse->activity, activity, memory_order_relaxed);
    uint64_t moves = atomic_load_explicit(&pulse->moves, memory_order_relaxed);
    atomic_store_explicit(&pulse->moves, moves + 1, memory_order_relaxed);
}

static inline void pulse_count(struct pulse *pulse, uint64_t iteration)
{
    atomic_store_explicit(&pulse->iteration, iteration, memory_order_relaxed);
}

// A stretch of the run. All processes pass the same stations in the same order.
struct station {
    const char *phase;
    const char *collective; // or NULL
    size_t size;
    int group;
    int threads;            // that take part; 0 for the main thread alone
    double limit;           // seconds without progress
    enum activity activity; // to begin with
    bool is_last;           // processes end from here
};

struct watchdog;

// Call it before any other thread exists. `limit` replaces every station's; 0 turns them off, and a
// negative one leaves them.
struct error *watchdog_start(struct watchdog **started, const struct launcher *launcher,
                             double limit, const struct station *first);
// All processes call it. From here on the watchdogs can reach each other.
void watchdog_join(struct watchdog *watchdog, const struct job *job, struct recorder *recorder);
void watchdog_name_backend(struct watchdog *watchdog, const char *name);

// From the main thread, while the others rest. Resets the pulses.
void watchdog_enter(struct watchdog *watchdog, const struct station *station);
// From the thread itself, once.
struct pulse *watchdog_adopt(struct watchdog *watchdog, int thread);

// From any thread, for an error that the other processes do not know of.
_Noreturn void watchdog_abort(struct watchdog *watchdog, struct error *error);

// The run's outcome is written: whatever ends the process from here on exits with `code`.
void watchdog_settle(struct watchdog *watchdog, enum code code);
void watchdog_stop(struct watchdog *watchdog);

#endif
