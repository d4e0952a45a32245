// Kernel launches, and the hooks through which code from nvcc names its kernels.
#include "tests/standin/cuda/kernels.h"
#include "tests/standin/cuda/runtime.h"

#include <string.h>

enum { MAX_KERNELS = 16, MAX_ARGUMENT_BYTES = 4096, MAX_BLOCK = 1024, MAX_GRID_YZ = 65535 };

static struct {
    const void *stub;
    const struct cpu_kernel *kernel;
} registered[MAX_KERNELS];
static int registered_count;

struct launch {
    struct work work;
    const struct cpu_kernel *kernel;
    int device;
    dim3 grid, block;
    char argument[];
};

static _Thread_local struct {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} configuration;

static enum progress run_launch(struct work *work)
{
    const struct launch *launch = (struct launch *)work;
    standin_expose(launch->device);
    launch->kernel->run(launch->grid, launch->block, launch->argument);
    return WORK_DONE;
}

static const struct cpu_kernel *kernel_of(const void *stub)
{
    for (int i = 0; i < registered_count; i++)
        if (registered[i].stub == stub)
            return registered[i].kernel;
    return NULL;
}

static bool is_launchable(dim3 grid, dim3 block)
{
    size_t threads = (size_t)block.x * block.y * block.z;
    return threads > 0 && threads <= MAX_BLOCK && grid.x > 0 && grid.y > 0 && grid.z > 0 &&
           grid.y <= MAX_GRID_YZ && grid.z <= MAX_GRID_YZ;
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    (void)shared_bytes;
    ENTER;
    CHECK(find_stream(&stream));
    const struct cpu_kernel *kernel = kernel_of(stub);
    if (!kernel)
        return refuse(cudaErrorInvalidDeviceFunction, "the stand-in lacks this kernel");
    if (!is_launchable(grid, block) || kernel->argument_bytes > MAX_ARGUMENT_BYTES)
        return refuse(cudaErrorInvalidConfiguration, "a launch is empty or too large");
    if (stream->device != standin_current_device())
        return refuse(cudaErrorInvalidResourceHandle, "a launch on another device's stream");

    struct launch *launch = new_work(sizeof *launch + kernel->argument_bytes, run_launch);
    launch->kernel = kernel;
    launch->device = stream->device;
    launch->grid = grid;
    launch->block = block;
    memcpy(launch->argument, arguments[0], kernel->argument_bytes);
    return standin_enqueue(stream, stream->device, &launch->work);
}

// Further parameters that nvcc passes are of no use here.
void __cudaRegisterFunction(void **module, const void *stub, const char *symbol, const char *name)
{
    (void)module;
    (void)symbol;
    for (const struct cpu_kernel *kernel = cpu_kernels; kernel->name; kernel++) {
        if (strcmp(kernel->name, name) == 0 && registered_count < MAX_KERNELS) {
            registered[registered_count].stub = stub;
            registered[registered_count++].kernel = kernel;
        }
    }
}

void __cudaRegisterVar(void)
{
}

void **__cudaRegisterFatBinary(void)
{
    static void *module;
    return &module;
}

void __cudaRegisterFatBinaryEnd(void)
{
}

void __cudaUnregisterFatBinary(void)
{
}

char __cudaInitModule(void)
{
    return 1;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    configuration.grid = grid;
    configuration.block = block;
    configuration.shared_bytes = shared_bytes;
    configuration.stream = stream;
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    *grid = configuration.grid;
    *block = configuration.block;
    *shared_bytes = configuration.shared_bytes;
    *stream = configuration.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *stub)
{
    *kernel = stub;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
