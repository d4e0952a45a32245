// The two libraries behind the front, and which of their handles belong together.
#include "tests/standin/real_nccl/front.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *standin_library;

static struct pair {
    struct twin real, standin;
    struct pair *next;
} * pairs;

static void *required(void *found)
{
    if (found)
        return found;
    standin_report(dlerror());
    abort();
}

void *real_function(const char *name)
{
    return required(dlsym(RTLD_NEXT, name));
}

void *standin_function(const char *name)
{
    return required(dlsym(standin_library, name));
}

// The stand-in behaves as the real version does. It has our soname, so only its path finds it.
__attribute__((constructor)) static void load_standin(void)
{
    int version = 0;
    char text[16];
    REAL(ncclGetVersion)(&version);
    snprintf(text, sizeof text, "%d", version);
    setenv("STANDIN_NCCL_VERSION", text, 1);
    standin_library = required(dlopen("$ORIGIN/../../standin/libnccl.so.2", RTLD_NOW));
}

void add_twin(struct twin real, struct twin standin)
{
    LOCKED;
    struct pair *pair = standin_zeroed(sizeof *pair);
    *pair = (struct pair){real, standin, pairs};
    pairs = pair;
}

static struct pair **link_to(struct twin real)
{
    struct pair **link = &pairs;
    while (*link && ((*link)->real.comm != real.comm || (*link)->real.op != real.op))
        link = &(*link)->next;
    return link;
}

struct twin take_twin(struct twin real)
{
    LOCKED;
    struct pair **link = link_to(real), *pair = *link;
    if (!pair)
        return (struct twin){0};
    struct twin standin = pair->standin;
    *link = pair->next;
    free(pair);
    return standin;
}

ncclComm_t twin_comm(ncclComm_t comm)
{
    LOCKED;
    const struct pair *pair = *link_to((struct twin){comm, NO_OPERATOR});
    return pair ? pair->standin.comm : NULL;
}

ncclRedOp_t twin_op(ncclComm_t comm, ncclRedOp_t op)
{
    LOCKED;
    const struct pair *pair = *link_to((struct twin){comm, op});
    return pair ? pair->standin.op : op;
}
