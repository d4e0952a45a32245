// Linked into the MPICH builds of scripts/portability. MPICH spins for a whole time slice while it
// waits, so ranks that share a core take milliseconds for each message. This yields when idle.
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>

unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*progress)(void *);
    if (!progress)
        *(void **)&progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
    unsigned events = progress(worker);
    if (events == 0)
        sched_yield();
    return events;
}
