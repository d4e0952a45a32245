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
struct heartbeat {
    _Alignas(64) _Atomic uint64_t advances; // all threads of a group make the same advances
    _Atomic uint64_t iteration;
    _Atomic enum activity activity;
    _Atomic double allowance; // seconds that the activity may take, beyond the phase's limit
    const char *_Atomic part; // of a test case, such as "timed loop"; or NULL
};

static inline void heartbeat_advance(struct heartbeat *heartbeat, enum activity activity,
                                     double allowance)
{
    atomic_store_explicit(&heartbeat->allowance, allowance, memory_order_relaxed);
    atomic_store_explicit(&heartbeat->activity, activity, memory_order_relaxed);
    uint64_t advances = atomic_load_explicit(&heartbeat->advances, memory_order_relaxed);
    atomic_store_explicit(&heartbeat->advances, advances + 1, memory_order_relaxed);
}

static inline void heartbeat_iteration(struct heartbeat *heartbeat, uint64_t iteration)
{
    atomic_store_explicit(&heartbeat->iteration, iteration, memory_order_relaxed);
}

// A stretch of the run. All processes pass the same phases in the same order.
struct phase {
    const char *name;
    const char *collective; // or NULL
    size_t size;
    int group;
    int threads;            // that take part; 0 for the main thread alone
    double limit;           // seconds without progress
    enum activity activity; // to begin with
    bool is_last;           // processes end from here
};

struct watchdog;

// Call it before any other thread exists. `limit` replaces every phase's; 0 turns them off, and a
// negative one leaves them.
struct error *watchdog_start(struct watchdog **started, const struct launcher *launcher,
                             double limit, const struct phase *first);
// All processes call it. From here on the watchdogs can reach each other.
void watchdog_join(struct watchdog *watchdog, const struct job *job, struct recorder *recorder);
void watchdog_name_backend(struct watchdog *watchdog, const char *name);

// From the main thread, while the others rest. Resets the heartbeats.
void watchdog_enter(struct watchdog *watchdog, const struct phase *phase);
// From the thread itself, once.
struct heartbeat *watchdog_adopt(struct watchdog *watchdog, int thread);

// From any thread, for an error that the other processes do not know of.
_Noreturn void watchdog_abort(struct watchdog *watchdog, struct error *error);

// The run's outcome is written: whatever ends the process from here on exits with `code`.
void watchdog_settle(struct watchdog *watchdog, enum code code);
void watchdog_stop(struct watchdog *watchdog);

#endif
