// The driver's calls, which NCCL looks up through the runtime. Those left out stay NULL in NCCL.
#include "tests/standin/cuda/for_nccl/regions.h"

#include <cuda.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

int driver_succeed(void);

static char *address(CUdeviceptr pointer)
{
    return (char *)pointer; // NOLINT(performance-no-int-to-ptr): the driver's pointers are numbers
}

static CUresult describe_error(CUresult error, const char **text)
{
    *text = cudaGetErrorString((cudaError_t)error);
    return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return CUDA_SUCCESS;
}

// There is no multicast, no fabric between hosts, and no GPUDirect RDMA.
static CUresult get_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    (void)device;
    *value = attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
    return CUDA_SUCCESS;
}

static CUresult get_context_device(CUdevice *device)
{
    return (CUresult)cudaGetDevice(device);
}

static CUresult get_context(CUcontext *context)
{
    CUdevice device = 0;
    CUresult result = get_context_device(&device);
    *context = (CUcontext)address((CUdeviceptr)device + 1);
    return result;
}

static CUresult get_granularity(size_t *granularity)
{
    *granularity = GRANULE;
    return CUDA_SUCCESS;
}

// Nothing reads device memory, so all handles are alike. Host memory is refused, as in a container
// without NUMA calls, and NCCL takes it from /dev/shm instead.
static CUresult any_handle(CUmemGenericAllocationHandle *handle)
{
    *handle = 1;
    return CUDA_SUCCESS;
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t bytes,
                       const CUmemAllocationProp *properties)
{
    (void)bytes;
    bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    return on_device ? any_handle(handle) : CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult retain(CUmemGenericAllocationHandle *handle, void *pointer)
{
    LOCKED;
    return region_of(pointer).is_virtual ? any_handle(handle) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult export_handle(int *file)
{
    *file = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return *file >= 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

static CUresult get_properties(CUmemAllocationProp *properties)
{
    properties->type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties->location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    return get_context_device(&properties->location.id);
}

static CUresult reserve(CUdeviceptr *pointer, size_t bytes)
{
    *pointer = (CUdeviceptr)reserve_addresses(bytes);
    return *pointer ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult unreserve(CUdeviceptr pointer, size_t bytes)
{
    return munmap(address(pointer), bytes) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult map(CUdeviceptr pointer, size_t bytes)
{
    LOCKED;
    add_region(address(pointer), bytes, true);
    return CUDA_SUCCESS;
}

static CUresult unmap(CUdeviceptr pointer, size_t bytes)
{
    LOCKED;
    drop_regions(address(pointer), bytes);
    return CUDA_SUCCESS;
}

static CUresult get_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr pointer)
{
    LOCKED;
    struct region region = region_of(address(pointer));
    if (base)
        *base = (CUdeviceptr)region.base;
    if (bytes)
        *bytes = region.bytes;
    return region.base ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static CUresult get_pointer_attribute(int *value, CUpointer_attribute attribute,
                                      CUdeviceptr pointer)
{
    LOCKED;
    struct region region = region_of(address(pointer));
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *value = region.device;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)
        *value = !region.is_virtual;
    else
        return CUDA_ERROR_NOT_SUPPORTED;
    return region.base ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Each function declares the leading parameters that it uses.
static const struct {
    const char *name;
    void *function;
} entry_points[] = {
    {"cuCtxGetCurrent", get_context},
    {"cuCtxGetDevice", get_context_device},
    {"cuCtxSetCurrent", driver_succeed},
    {"cuDeviceGet", get_device},
    {"cuDeviceGetAttribute", get_attribute},
    {"cuGetErrorName", describe_error},
    {"cuGetErrorString", describe_error},
    {"cuLaunchKernel", driver_succeed},
    {"cuLaunchKernelEx", driver_succeed},
    {"cuMemAddressFree", unreserve},
    {"cuMemAddressReserve", reserve},
    {"cuMemCreate", create},
    {"cuMemExportToShareableHandle", export_handle},
    {"cuMemGetAddressRange", get_range},
    {"cuMemGetAllocationGranularity", get_granularity},
    {"cuMemGetAllocationPropertiesFromHandle", get_properties},
    {"cuMemImportFromShareableHandle", any_handle},
    {"cuMemMap", map},
    {"cuMemRelease", driver_succeed},
    {"cuMemRetainAllocationHandle", retain},
    {"cuMemSetAccess", driver_succeed},
    {"cuMemUnmap", unmap},
    {"cuPointerGetAttribute", get_pointer_attribute},
    {"cuStreamBatchMemOp", driver_succeed},
};

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *status)
{
    (void)version;
    (void)flags;
    *function = NULL;
    for (size_t i = 0; i < sizeof entry_points / sizeof *entry_points; i++)
        if (strcmp(entry_points[i].name, name) == 0)
            *function = entry_points[i].function;
    if (status)
        *status = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *status)
{
    return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}
