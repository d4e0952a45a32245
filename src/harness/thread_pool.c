#include "harness/thread_pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct pool_thread {
    struct thread_pool *pool;
    int index;
    pthread_t thread;
    struct heartbeat *heartbeat;
};

struct thread_pool {
    struct watchdog *watchdog;
    struct pool_thread threads[MAX_THREADS];
    int size;
    pthread_barrier_t barrier;
    thread_pool_task *task; // NULL tells the threads to end
    void *context;
};

static void wait_for_all(struct thread_pool *pool)
{
    if (pool->size > 1)
        pthread_barrier_wait(&pool->barrier);
}

static void do_task(const struct pool_thread *self)
{
    struct thread_pool *pool = self->pool;
    struct error *error = pool->task(pool->context, self->index, self->heartbeat);
    if (error)
        watchdog_abort(pool->watchdog, error);
    heartbeat_advance(self->heartbeat, ACTIVITY_BARRIER, 0);
    wait_for_all(pool);
}

static void *serve(void *argument)
{
    struct pool_thread *self = argument;
    self->heartbeat = watchdog_adopt(self->pool->watchdog, self->index);
    for (wait_for_all(self->pool); self->pool->task; wait_for_all(self->pool))
        do_task(self);
    return NULL;
}

struct thread_pool *thread_pool_start(int threads, struct watchdog *watchdog)
{
    struct thread_pool *pool = NEW(struct thread_pool, 1);
    pool->watchdog = watchdog;
    pool->size = threads;
    pthread_barrier_init(&pool->barrier, NULL, (unsigned)threads);
    pool->threads[0] = (struct pool_thread){.pool = pool, .heartbeat = watchdog_adopt(watchdog, 0)};
    for (int i = 1; i < threads; i++) {
        struct pool_thread *self = &pool->threads[i];
        *self = (struct pool_thread){.pool = pool, .index = i};
        int failure = pthread_create(&self->thread, NULL, serve, self);
        if (failure)
            watchdog_abort(watchdog,
                           fail(CODE_INTERNAL, "cannot start a thread: %s", strerror(failure)));
    }
    return pool;
}

void thread_pool_stop(struct thread_pool *pool)
{
    if (!pool)
        return;
    pool->task = NULL;
    wait_for_all(pool);
    for (int i = 1; i < pool->size; i++)
        pthread_join(pool->threads[i].thread, NULL);
    pthread_barrier_destroy(&pool->barrier);
    free(pool);
}

void thread_pool_run(struct thread_pool *pool, thread_pool_task *task, void *context)
{
    pool->task = task;
    pool->context = context;
    wait_for_all(pool);
    do_task(&pool->threads[0]);
}

void thread_pool_barrier(struct thread_pool *pool, int thread, const struct group *group)
{
    heartbeat_advance(pool->threads[thread].heartbeat, ACTIVITY_BARRIER, 0);
    wait_for_all(pool);
    if (thread == 0)
        group_barrier(group);
    wait_for_all(pool);
}
