// Which GPUs there are, and what they say about themselves.
#include "tests/standin/cuda/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Kernels run thread by thread, so a small GPU is a quick one.
enum { MAX_GPUS = 64, MULTIPROCESSORS = 2, THREADS_PER_MULTIPROCESSOR = 1024 };
enum { SHARED_BYTES = 227 << 10 };

static struct {
    bool known, has_driver, work_failed;
    int count;
    int physical[MAX_GPUS];
} gpus;

static _Thread_local int current_device;

// As in CUDA, the list ends at its first entry that names no GPU.
static void find_gpus(void)
{
    long installed = standin_setting("STANDIN_GPUS", 4);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    gpus.known = true;
    gpus.has_driver = !standin_setting("STANDIN_NO_DRIVER", 0);
    while (gpus.has_driver && gpus.count < MAX_GPUS) {
        long index = gpus.count;
        if (visible) {
            char *end;
            index = strtol(visible, &end, 10);
            if (end == visible)
                return;
            visible = end + (*end == ',');
        }
        if (index < 0 || index >= installed)
            return;
        gpus.physical[gpus.count++] = (int)index;
    }
}

cudaError_t runtime_state(void)
{
    if (!gpus.known)
        find_gpus();
    if (!gpus.has_driver)
        return failure(cudaErrorInsufficientDriver);
    if (gpus.count == 0)
        return failure(cudaErrorNoDevice);
    return gpus.work_failed ? failure(cudaErrorLaunchFailure) : cudaSuccess;
}

void note_failed_work(void)
{
    gpus.work_failed = true;
}

int standin_current_device(void)
{
    return runtime_state() == cudaSuccess ? current_device : NO_DEVICE;
}

int standin_capability(void)
{
    return (int)standin_setting("STANDIN_CAPABILITY", 90);
}

size_t device_total_bytes(void)
{
    return (size_t)standin_setting("STANDIN_MEMORY_MIB", 16384) << 20;
}

static int pci_domain(void)
{
    return (int)standin_setting("STANDIN_HOST", 0);
}

int standin_pci_bus(int physical)
{
    return 0x10 + 3 * physical;
}

static int pci_bus(int device)
{
    return standin_pci_bus(gpus.physical[device]);
}

void standin_bus_id(int device, char *text, size_t room)
{
    snprintf(text, room, "%04X:%02X:00.0", pci_domain(), pci_bus(device));
}

static cudaError_t check_device(int device)
{
    if (device < 0 || device >= gpus.count)
        return refuse(cudaErrorInvalidDevice, "no such device");
    return cudaSuccess;
}

static cudaUUID_t uuid_of(int device)
{
    cudaUUID_t uuid = {{(char)pci_bus(device), (char)pci_domain(), (char)(pci_domain() >> 8)}};
    char host[256] = "";
    if (!getenv("STANDIN_HOST"))
        gethostname(host, sizeof host - 1);
    for (size_t i = 0; host[i]; i++) {
        char *byte = &uuid.bytes[3 + i % (sizeof uuid.bytes - 3)];
        *byte = (char)(*byte * 31 + host[i]);
    }
    return uuid;
}

static struct cudaDeviceProp properties_of(int device)
{
    return (struct cudaDeviceProp){
        .name = "Stand-in GPU",
        .uuid = uuid_of(device),
        .totalGlobalMem = device_total_bytes(),
        .major = standin_capability() / 10,
        .minor = standin_capability() % 10,
        .l2CacheSize = (int)standin_setting("STANDIN_L2_BYTES", 0),
        .warpSize = 32,
        .maxThreadsPerBlock = 1024,
        .multiProcessorCount = MULTIPROCESSORS,
        .maxThreadsPerMultiProcessor = THREADS_PER_MULTIPROCESSOR,
        .pciDomainID = pci_domain(),
        .pciBusID = pci_bus(device),
    };
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 0;
    ENTER;
    *count = gpus.count;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    ENTER;
    CHECK(check_device(device));
    current_device = device;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device)
{
    ENTER;
    *device = current_device;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    ENTER;
    CHECK(check_device(device));
    *properties = properties_of(device);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    struct cudaDeviceProp all;
    CHECK(cudaGetDeviceProperties(&all, device));
    const struct {
        enum cudaDeviceAttr attribute;
        int value;
    } known[] = {
        {cudaDevAttrComputeCapabilityMajor, all.major},
        {cudaDevAttrComputeCapabilityMinor, all.minor},
        {cudaDevAttrWarpSize, all.warpSize},
        {cudaDevAttrMaxThreadsPerBlock, all.maxThreadsPerBlock},
        {cudaDevAttrMultiProcessorCount, all.multiProcessorCount},
        {cudaDevAttrMaxThreadsPerMultiProcessor, all.maxThreadsPerMultiProcessor},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, SHARED_BYTES},
        {cudaDevAttrGPUDirectRDMASupported, 0},
        {cudaDevAttrPciDomainId, all.pciDomainID},
        {cudaDevAttrPciBusId, all.pciBusID},
        {cudaDevAttrPciDeviceId, all.pciDeviceID},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].attribute == attribute) {
            *value = known[i].value;
            return cudaSuccess;
        }
    }
    return refuse(cudaErrorInvalidValue, "the stand-in lacks this device attribute");
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int room, int device)
{
    ENTER;
    CHECK(check_device(device));
    standin_bus_id(device, text, (size_t)room);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *text)
{
    ENTER;
    for (*device = 0; *device < gpus.count; ++*device) {
        char own[32];
        standin_bus_id(*device, own, sizeof own);
        if (strcasecmp(own, text) == 0)
            return cudaSuccess;
    }
    return failure(cudaErrorInvalidDevice);
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    ENTER;
    CHECK(check_device(device));
    CHECK(check_device(peer));
    *can = device != peer;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = standin_setting("STANDIN_NO_DRIVER", 0) ? 0 : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}
