// A process's threads (-t). The main thread is thread 0.
#ifndef HARNESS_THREAD_POOL_H
#define HARNESS_THREAD_POOL_H

#include "harness/watchdog/watchdog.h"

struct crew;

typedef struct error *crew_task(void *context, int thread, struct pulse *pulse);

struct crew *crew_start(int threads, struct watchdog *watchdog);
void crew_stop(struct crew *crew);

// Runs `task` in every thread. An error ends the job: other ranks are waiting for this one.
void crew_run(struct crew *crew, crew_task *task, void *context);

// Within a task: a barrier for all threads of all processes in `group`.
void crew_meet(struct crew *crew, int thread, const struct group *group);

#endif
