// Device and pinned memory. Each allocation lies between two pages that always fault.
#include "tests/standin/cuda/runtime.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MALLOC_ALIGNMENT = 256, VIRTUAL_GRANULE = 2 << 20, JUNK = 0xcb };

static struct allocation *allocations;

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t charge(enum memory_kind kind, size_t bytes)
{
    if (kind == MEMORY_PINNED)
        return 0;
    return round_up(bytes, kind == MEMORY_VIRTUAL ? VIRTUAL_GRANULE : MALLOC_ALIGNMENT);
}

static size_t free_bytes(int device)
{
    size_t left = device_total_bytes();
    for (const struct allocation *each = allocations; each; each = each->next)
        if (each->device == device)
            left -= charge(each->kind, each->bytes);
    return left;
}

static void protect(const struct allocation *allocation, bool exposed)
{
    int access = exposed || allocation->kind == MEMORY_PINNED ? PROT_READ | PROT_WRITE : PROT_NONE;
    if (mprotect(allocation->pages, allocation->page_bytes, access) != 0)
        abort();
}

void standin_expose(int device)
{
    static int exposed = NO_DEVICE;
    if (device == exposed)
        return;
    for (const struct allocation *each = allocations; each; each = each->next)
        if ((each->device == device || each->device == exposed) && each->kind != MEMORY_PINNED)
            protect(each, each->device == device);
    exposed = device;
}

struct allocation *standin_allocation(const void *pointer, size_t bytes)
{
    for (struct allocation *each = allocations; each; each = each->next) {
        uintptr_t offset = (uintptr_t)pointer - (uintptr_t)each->base;
        if (offset <= each->bytes && bytes <= each->bytes - offset)
            return each;
    }
    return NULL;
}

cudaError_t standin_allocate(enum memory_kind kind, size_t bytes, void **pointer)
{
    CHECK(check_not_capturing());
    *pointer = NULL;
    int device = standin_current_device();
    if (bytes == 0)
        return cudaSuccess;
    if (bytes > SIZE_MAX / 2 || charge(kind, bytes) > free_bytes(device))
        return failure(cudaErrorMemoryAllocation);
    size_t page = page_size(), page_bytes = round_up(bytes, page);
    char *mapping = mmap(NULL, page_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapping == MAP_FAILED)
        return failure(cudaErrorMemoryAllocation);

    // As near to the end as alignment allows, so that a kernel that runs over it faults.
    size_t slack = kind == MEMORY_VIRTUAL ? 0 : page_bytes - round_up(bytes, MALLOC_ALIGNMENT);
    struct allocation *allocation = standin_zeroed(sizeof *allocation);
    *allocation = (struct allocation){.kind = kind,
                                      .device = device,
                                      .base = mapping + page + slack,
                                      .bytes = bytes,
                                      .pages = mapping + page,
                                      .page_bytes = page_bytes,
                                      .next = allocations};
    allocations = allocation;
    protect(allocation, true);
    memset(allocation->pages, JUNK, page_bytes);
    protect(allocation, false);
    *pointer = allocation->base;
    return cudaSuccess;
}

cudaError_t standin_free(enum memory_kind kind, void *pointer)
{
    CHECK(check_not_capturing());
    if (!pointer)
        return cudaSuccess;
    struct allocation *allocation = standin_allocation(pointer, 1);
    if (!allocation || allocation->base != pointer || allocation->kind != kind)
        return refuse(cudaErrorInvalidValue, "freeing what this allocator did not hand out");
    if (allocation->registrations > 0)
        return refuse(cudaErrorInvalidValue, "freeing memory that is still registered");
    // cudaFree and cudaFreeHost wait for the device; unmapping virtual memory does not.
    if (kind != MEMORY_VIRTUAL)
        CHECK(drain_device(allocation->device));

    struct allocation **link = &allocations;
    while (*link != allocation)
        link = &(*link)->next;
    *link = allocation->next;
    munmap(allocation->pages - page_size(), allocation->page_bytes + 2 * page_size());
    free(allocation);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    ENTER;
    *available = free_bytes(standin_current_device());
    *total = device_total_bytes();
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes)
{
    ENTER;
    return standin_allocate(MEMORY_DEVICE, bytes, pointer);
}

cudaError_t cudaFree(void *pointer)
{
    ENTER;
    return standin_free(MEMORY_DEVICE, pointer);
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes)
{
    ENTER;
    return standin_allocate(MEMORY_PINNED, bytes, pointer);
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    return cudaMallocHost(pointer, bytes);
}

cudaError_t cudaFreeHost(void *pointer)
{
    ENTER;
    return standin_free(MEMORY_PINNED, pointer);
}
