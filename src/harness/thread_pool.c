#include "harness/thread_pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct member {
    struct crew *crew;
    int index;
    pthread_t thread;
    struct pulse *pulse;
};

struct crew {
    struct watchdog *watchdog;
    struct member members[MAX_THREADS];
    int size;
    pthread_barrier_t barrier;
    crew_task *task; // NULL tells the threads to end
    void *context;
};

static void wait_for_all(struct crew *crew)
{
    if (crew->size > 1)
        pthread_barrier_wait(&crew->barrier);
}

static void do_task(const struct member *member)
{
    struct crew *crew = member->crew;
    struct error *error = crew->task(crew->context, member->index, member->pulse);
    if (error)
        watchdog_abort(crew->watchdog, error);
    pulse_move(member->pulse, ACTIVITY_MEETING, 0);
    wait_for_all(crew);
}

static void *serve(void *argument)
{
    struct member *member = argument;
    member->pulse = watchdog_adopt(member->crew->watchdog, member->index);
    for (wait_for_all(member->crew); member->crew->task; wait_for_all(member->crew))
        do_task(member);
    return NULL;
}

struct crew *crew_start(int threads, struct watchdog *watchdog)
{
    struct crew *crew = NEW(struct crew, 1);
    crew->watchdog = watchdog;
    crew->size = threads;
    pthread_barrier_init(&crew->barrier, NULL, (unsigned)threads);
    crew->members[0] = (struct member){.crew = crew, .pulse = watchdog_adopt(watchdog, 0)};
    for (int i = 1; i < threads; i++) {
        struct member *member = &crew->members[i];
        *member = (struct member){.crew = crew, .index = i};
        int failure = pthread_create(&member->thread, NULL, serve, member);
        if (failure)
            watchdog_abort(watchdog,
                           fail(CODE_INTERNAL, "cannot start a thread: %s", strerror(failure)));
    }
    return crew;
}

void crew_stop(struct crew *crew)
{
    if (!crew)
        return;
    crew->task = NULL;
    wait_for_all(crew);
    for (int i = 1; i < crew->size; i++)
        pthread_join(crew->members[i].thread, NULL);
    pthread_barrier_destroy(&crew->barrier);
    free(crew);
}

void crew_run(struct crew *crew, crew_task *task, void *context)
{
    crew->task = task;
    crew->context = context;
    wait_for_all(crew);
    do_task(&crew->members[0]);
}

void crew_meet(struct crew *crew, int thread, const struct group *group)
{
    pulse_move(crew->members[thread].pulse, ACTIVITY_MEETING, 0);
    wait_for_all(crew);
    if (thread == 0)
        group_barrier(group);
    wait_for_all(crew);
}
