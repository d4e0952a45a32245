// Communicators, groups, memory and registrations, in both libraries.
#include "tests/standin/real_nccl/front.h"

#include <stdlib.h>
#include <string.h>

// The real id is a socket address in its first 48 bytes. The stand-in's, a path, rides behind it.
enum { ID_HALF = NCCL_UNIQUE_ID_BYTES / 2 };

// What the caller gets for a registered buffer or a window.
struct registered {
    void *real, *standin;
};

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    ncclUniqueId standin;
    CHECK(REAL(ncclGetUniqueId)(id));
    CHECK(STANDIN(ncclGetUniqueId)(&standin));
    memcpy(id->internal + ID_HALF, standin.internal, ID_HALF);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    ncclUniqueId standin_id = {{0}};
    memcpy(standin_id.internal, id.internal + ID_HALF, ID_HALF);
    memset(id.internal + ID_HALF, 0, ID_HALF);
    ncclComm_t twin = NULL;
    ncclResult_t result =
        BOTH(REAL(ncclCommInitRankConfig)(comm, ranks, id, rank, config),
             STANDIN(ncclCommInitRankConfig)(&twin, ranks, standin_id, rank, config));
    if (twin)
        add_twin((struct twin){*comm, NO_OPERATOR}, (struct twin){twin, NO_OPERATOR});
    return result;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank)
{
    return ncclCommInitRankConfig(comm, ranks, id, rank, NULL);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    ncclResult_t standin = ncclSuccess;
    CHECK(REAL(ncclCommGetAsyncError)(comm, state));
    CHECK(STANDIN(ncclCommGetAsyncError)(twin_comm(comm), &standin));
    *state = worse(*state, standin);
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    return BOTH(REAL(ncclCommFinalize)(comm), STANDIN(ncclCommFinalize)(twin_comm(comm)));
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    struct twin twin = take_twin((struct twin){comm, NO_OPERATOR});
    return BOTH(REAL(ncclCommDestroy)(comm), STANDIN(ncclCommDestroy)(twin.comm));
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    struct twin twin = take_twin((struct twin){comm, NO_OPERATOR});
    return BOTH(REAL(ncclCommAbort)(comm), STANDIN(ncclCommAbort)(twin.comm));
}

ncclResult_t ncclGroupStart(void)
{
    return BOTH(REAL(ncclGroupStart)(), STANDIN(ncclGroupStart)());
}

// A group that the real NCCL fails must end in the stand-in too, and launch nothing.
ncclResult_t ncclGroupEnd(void)
{
    ncclResult_t real = REAL(ncclGroupEnd)();
    if (!accepted(real))
        STANDIN(note_in_group)(real);
    return worse(real, STANDIN(ncclGroupEnd)());
}

// The real NCCL's memory has no pages, so the caller gets the stand-in's.
ncclResult_t ncclMemAlloc(void **pointer, size_t bytes)
{
    CHECK(REAL(ncclMemAlloc)(pointer, bytes));
    CHECK(REAL(ncclMemFree)(*pointer));
    return STANDIN(ncclMemAlloc)(pointer, bytes);
}

ncclResult_t ncclMemFree(void *pointer)
{
    return STANDIN(ncclMemFree)(pointer);
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    struct registered *both = *handle = standin_zeroed(sizeof *both);
    return BOTH(REAL(ncclCommRegister)(comm, buffer, bytes, &both->real),
                STANDIN(ncclCommRegister)(twin_comm(comm), buffer, bytes, &both->standin));
}

static struct registered take_registered(void *handle)
{
    struct registered both = handle ? *(struct registered *)handle : (struct registered){0};
    free(handle);
    return both;
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle)
{
    struct registered both = take_registered(handle);
    return BOTH(REAL(ncclCommDeregister)(comm, both.real),
                STANDIN(ncclCommDeregister)(twin_comm(comm), both.standin));
}

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *buffer, size_t bytes,
                                    ncclWindow_t *window, int flags)
{
    struct registered *both = standin_zeroed(sizeof *both);
    ncclWindow_t *real = (ncclWindow_t *)&both->real, *standin = (ncclWindow_t *)&both->standin;
    *window = (ncclWindow_t)both;
    return BOTH(REAL(ncclCommWindowRegister)(comm, buffer, bytes, real, flags),
                STANDIN(ncclCommWindowRegister)(twin_comm(comm), buffer, bytes, standin, flags));
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window)
{
    struct registered both = take_registered(window);
    return BOTH(REAL(ncclCommWindowDeregister)(comm, both.real),
                STANDIN(ncclCommWindowDeregister)(twin_comm(comm), both.standin));
}
