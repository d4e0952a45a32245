#include "watchdog/watchdog.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"

struct watchdog {
    struct pulse pulses[MAX_THREADS];
    pthread_t thread;
    atomic_bool stopping;
    _Atomic uint64_t stations;
    double limit;
    const char *backend;
    struct recorder *recorder;
};

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    uint64_t seen = 0;
    double stalled = 0;
    while (!watchdog->stopping) {
        usleep(10000);
        uint64_t now = watchdog->stations << 32;
        for (int i = 0; i < MAX_THREADS; i++)
            now += watchdog->pulses[i].moves + watchdog->pulses[i].iteration;
        stalled = now == seen ? stalled + 0.01 : 0;
        seen = now;
        if (watchdog->limit > 0 && stalled > watchdog->limit)
            watchdog_abort(watchdog, fail(CODE_HANG, "no progress for %g s", watchdog->limit));
    }
    return NULL;
}

struct watchdog *watchdog_start(const struct launcher *launcher, double limit,
                                const struct station *first)
{
    (void)launcher, (void)first;
    struct watchdog *watchdog = aligned_alloc(_Alignof(struct watchdog), sizeof *watchdog);
    *watchdog = (struct watchdog){.limit = limit, .backend = ""};
    pthread_create(&watchdog->thread, NULL, watch, watchdog);
    return watchdog;
}

void watchdog_join(struct watchdog *watchdog, const struct job *job, struct recorder *recorder)
{
    (void)job;
    watchdog->recorder = recorder;
}

void watchdog_name_backend(struct watchdog *watchdog, const char *name)
{
    watchdog->backend = name;
}

void watchdog_enter(struct watchdog *watchdog, const struct station *station)
{
    (void)station;
    watchdog->stations++;
}

struct pulse *watchdog_adopt(struct watchdog *watchdog, int thread)
{
    return &watchdog->pulses[thread];
}

void watchdog_abort(struct watchdog *watchdog, struct error *error)
{
    print_failure(error->code, process_self().host_name, watchdog->backend, error->message);
    recorder_end(watchdog->recorder, error->code);
    _exit((int)error->code);
}

void watchdog_settle(struct watchdog *watchdog, enum code code)
{
    (void)watchdog, (void)code;
}

void watchdog_stop(struct watchdog *watchdog)
{
    watchdog->stopping = true;
    pthread_join(watchdog->thread, NULL);
    free(watchdog);
}
