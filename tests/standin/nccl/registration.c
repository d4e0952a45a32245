// NCCL's allocator, registered buffers and windows.
#include "tests/standin/nccl/library.h"

// Stands behind the handles of both buffers and windows.
struct registration {
    struct handle handle;
    ncclComm_t comm;
    char *base;
    size_t bytes;
    int window; // its number, if it is symmetric
};

static struct registration *next_of(ncclComm_t comm, enum handle_kind kind,
                                    struct registration *after)
{
    do
        after = standin_next(after, kind);
    while (after && after->comm != comm);
    return after;
}

static struct registration *first_of(ncclComm_t comm)
{
    struct registration *buffer = next_of(comm, HANDLE_BUFFER, NULL);
    return buffer ? buffer : next_of(comm, HANDLE_WINDOW, NULL);
}

static struct registration *add(ncclComm_t comm, enum handle_kind kind, void *base, size_t bytes)
{
    struct registration *registration = standin_new_handle(kind, sizeof *registration);
    registration->comm = comm;
    registration->base = base;
    registration->bytes = bytes;
    standin_allocation(base, bytes)->registrations++;
    trace_note("%s %zu", kind == HANDLE_WINDOW ? "window" : "register", bytes);
    return registration;
}

static void drop(struct registration *registration)
{
    standin_allocation(registration->base, registration->bytes)->registrations--;
    registration->handle.kind = HANDLE_ENDED;
}

bool has_registrations(ncclComm_t comm)
{
    return first_of(comm) != NULL;
}

void drop_registrations(ncclComm_t comm)
{
    for (struct registration *registration; (registration = first_of(comm));)
        drop(registration);
}

static bool holds(const struct registration *registration, uintptr_t offset, size_t bytes)
{
    return offset < registration->bytes && bytes <= registration->bytes - offset;
}

static struct registration *holder_of(ncclComm_t comm, enum handle_kind kind, const void *buffer,
                                      size_t bytes)
{
    for (struct registration *each = NULL; (each = next_of(comm, kind, each));)
        if (holds(each, (uintptr_t)buffer - (uintptr_t)each->base, bytes))
            return each;
    return NULL;
}

struct window_place find_window(ncclComm_t comm, const void *buffer, size_t bytes)
{
    const struct registration *holder = holder_of(comm, HANDLE_WINDOW, buffer, bytes);
    if (!holder || holder->window == 0)
        return (struct window_place){0, OFFSET_NO_WINDOW};
    return (struct window_place){holder->window, (const char *)buffer - holder->base};
}

char *window_address(ncclComm_t comm, struct window_place place, size_t bytes)
{
    for (struct registration *each = NULL; (each = next_of(comm, HANDLE_WINDOW, each));)
        if (each->window == place.window && holds(each, (uintptr_t)place.offset, bytes))
            return each->base + place.offset;
    return NULL;
}

bool is_registered(ncclComm_t comm, const void *buffer, size_t bytes)
{
    return holder_of(comm, HANDLE_BUFFER, buffer, bytes) ||
           holder_of(comm, HANDLE_WINDOW, buffer, bytes);
}

static ncclResult_t check_range(ncclComm_t comm, const void *buffer, size_t bytes)
{
    CHECK(check_comm(comm));
    if (bytes == 0)
        return refuse(ncclInvalidArgument, "registering no bytes");
    return check_buffer(comm, buffer, bytes);
}

static ncclResult_t deregister(ncclComm_t comm, void *handle, enum handle_kind kind)
{
    CHECK(check_comm(comm));
    struct registration *registration = handle;
    if (!registration)
        return ncclSuccess;
    if (!standin_is(registration, kind) || registration->comm != comm)
        return refuse(ncclInvalidArgument, "this communicator has no such registration");
    if (comm->batches > 0)
        return refuse(ncclInvalidUsage, "deregistering while a stream or graph may use the buffer");
    drop(registration);
    return ncclSuccess;
}

static ncclResult_t register_window(ncclComm_t comm, void *buffer, size_t bytes,
                                    ncclWindow_t *window, int flags)
{
    CHECK(needs_version(22700, "ncclCommWindowRegister"));
    CHECK(check_range(comm, buffer, bytes));
    if (standin_allocation(buffer, bytes)->kind != MEMORY_VIRTUAL)
        return refuse(ncclInvalidArgument, "a window needs memory from ncclMemAlloc");
    if ((uintptr_t)buffer % NCCL_WIN_REQUIRED_ALIGNMENT != 0)
        return refuse(ncclInvalidArgument, "a window is not aligned");
    struct registration *registration = add(comm, HANDLE_WINDOW, buffer, bytes);
    registration->window = flags & NCCL_WIN_COLL_SYMMETRIC ? ++comm->windows : 0;
    struct operation operation = {
        .header = {WINDOW, bytes}, .window = (ncclWindow_t)registration, .window_out = window};
    return submit(comm, NULL, &operation);
}

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *buffer, size_t bytes,
                                    ncclWindow_t *window, int flags)
{
    LOCKED;
    return note_in_group(register_window(comm, buffer, bytes, window, flags));
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window)
{
    LOCKED;
    CHECK(needs_version(22700, __func__));
    return deregister(comm, window, HANDLE_WINDOW);
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    LOCKED;
    CHECK(needs_version(21900, __func__));
    CHECK(check_range(comm, buffer, bytes));
    *handle = add(comm, HANDLE_BUFFER, buffer, bytes);
    return ncclSuccess;
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle)
{
    LOCKED;
    CHECK(needs_version(21900, __func__));
    return deregister(comm, handle, HANDLE_BUFFER);
}

ncclResult_t ncclMemAlloc(void **pointer, size_t bytes)
{
    LOCKED;
    CHECK(needs_version(21900, __func__));
    if (standin_current_device() < 0)
        return failure(ncclUnhandledCudaError, "no usable GPU");
    cudaError_t error = standin_allocate(MEMORY_VIRTUAL, bytes, pointer);
    if (error != cudaSuccess)
        return failure(ncclUnhandledCudaError, "Cuda failure '%s'", cudaGetErrorString(error));
    return ncclSuccess;
}

ncclResult_t ncclMemFree(void *pointer)
{
    LOCKED;
    CHECK(needs_version(21900, __func__));
    if (standin_free(MEMORY_VIRTUAL, pointer) != cudaSuccess)
        return failure(ncclUnhandledCudaError, "cannot free %p", pointer);
    return ncclSuccess;
}
