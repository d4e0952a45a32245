// A process's threads (-t). The main thread is thread 0.
#ifndef HARNESS_THREAD_POOL_H
#define HARNESS_THREAD_POOL_H

#include "harness/watchdog/watchdog.h"

struct thread_pool;

typedef struct error *thread_pool_task(void *context, int thread, struct heartbeat *heartbeat);

struct thread_pool *thread_pool_start(int threads, struct watchdog *watchdog);
void thread_pool_stop(struct thread_pool *pool);

// Runs `task` in every thread. An error ends the job: other ranks are waiting for this one.
void thread_pool_run(struct thread_pool *pool, thread_pool_task *task, void *context);

// Within a task: a barrier for all threads of all processes in `group`.
void thread_pool_barrier(struct thread_pool *pool, int thread, const struct group *group);

#endif
