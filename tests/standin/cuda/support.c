// The lock, the handles and other groundwork of both stand-ins.
#include "tests/standin/standin.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle *newest_handle;

long standin_setting(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text && *text ? strtol(text, NULL, 10) : fallback;
}

double standin_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void *standin_zeroed(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory)
        abort();
    return memory;
}

void standin_report(const char *message)
{
    fprintf(stderr, "stand-in: %s\n", message);
}

int standin_lock(void)
{
    return pthread_mutex_lock(&lock);
}

void standin_unlock(const int *unused)
{
    (void)unused;
    standin_expose(NO_DEVICE);
    pthread_mutex_unlock(&lock);
}

// On a crowded machine a yield gives away a whole time slice, and a short sleep does not.
void standin_nap(void)
{
    standin_unlock(NULL);
    nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
    standin_lock();
}

void *standin_new_handle(enum handle_kind kind, size_t bytes)
{
    struct handle *handle = standin_zeroed(bytes);
    *handle = (struct handle){kind, newest_handle};
    newest_handle = handle;
    return handle;
}

bool standin_is(const void *handle, enum handle_kind kind)
{
    return handle && ((const struct handle *)handle)->kind == kind;
}

void *standin_next(const void *after, enum handle_kind kind)
{
    struct handle *handle = after ? ((const struct handle *)after)->older : newest_handle;
    while (handle && handle->kind != kind)
        handle = handle->older;
    return handle;
}
