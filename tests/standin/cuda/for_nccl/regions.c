// NCCL's own memory, and the runtime's calls for it.
#include "tests/standin/cuda/for_nccl/regions.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static struct region *regions;

char *reserve_addresses(size_t bytes)
{
    void *base = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    return base == MAP_FAILED ? NULL : base;
}

void add_region(char *base, size_t bytes, bool is_virtual)
{
    struct region *region = standin_zeroed(sizeof *region);
    *region = (struct region){base, bytes, standin_current_device(), is_virtual, regions};
    regions = region;
}

void drop_regions(const char *base, size_t bytes)
{
    for (struct region **link = &regions; *link;) {
        struct region *region = *link;
        if ((uintptr_t)region->base - (uintptr_t)base < bytes) {
            *link = region->next;
            free(region);
        } else {
            link = &region->next;
        }
    }
}

struct region region_of(const void *pointer)
{
    for (const struct region *each = regions; each; each = each->next)
        if ((uintptr_t)pointer - (uintptr_t)each->base < each->bytes)
            return *each;
    const struct allocation *found = standin_allocation(pointer, 1);
    if (!found)
        return (struct region){0};
    bool is_virtual = found->kind == MEMORY_VIRTUAL;
    size_t bytes = is_virtual ? (found->bytes + GRANULE - 1) / GRANULE * GRANULE : found->bytes;
    return (struct region){found->base, bytes, found->device, is_virtual, NULL};
}

cudaError_t cudaMalloc(void **pointer, size_t bytes)
{
    LOCKED;
    *pointer = reserve_addresses(bytes);
    if (*pointer)
        add_region(*pointer, bytes, false);
    return *pointer || bytes == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *pointer)
{
    LOCKED;
    struct region region = region_of(pointer);
    if (region.base != pointer)
        return cudaErrorInvalidValue;
    drop_regions(region.base, region.bytes);
    munmap(region.base, region.bytes);
    return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    (void)pool;
    (void)stream;
    return cudaMalloc(pointer, bytes);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream)
{
    (void)stream;
    return cudaFree(pointer);
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    cudaError_t error = cudaMalloc(pointer, bytes);
    if (error == cudaSuccess && mprotect(*pointer, bytes, PROT_READ | PROT_WRITE) != 0)
        return cudaErrorMemoryAllocation;
    return error;
}

cudaError_t cudaFreeHost(void *pointer)
{
    return cudaFree(pointer);
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned flags)
{
    (void)flags;
    *on_device = on_host;
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    LOCKED;
    struct region region = region_of(pointer);
    attributes->type = region.base ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
    attributes->device = region.device;
    attributes->devicePointer = region.base ? (void *)pointer : NULL;
    attributes->hostPointer = NULL;
    return cudaSuccess;
}

// Nothing reads a peer's device memory, so its size is all that a handle carries.
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *pointer)
{
    LOCKED;
    struct region region = region_of(pointer);
    memcpy(handle->reserved, &region.bytes, sizeof region.bytes);
    return region.base && !region.is_virtual ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned flags)
{
    (void)flags;
    size_t bytes;
    memcpy(&bytes, handle.reserved, sizeof bytes);
    return cudaMalloc(pointer, bytes);
}

cudaError_t cudaIpcCloseMemHandle(void *pointer)
{
    return cudaFree(pointer);
}
