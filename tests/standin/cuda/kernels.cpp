// Built with alignment checks, so that a misaligned access traps here as it would on a GPU.
#include "tests/standin/cuda/kernels.h"

#include <cstring>
#include <vector_functions.h>

// Kernels run one at a time, under the stand-in's lock.
static uint3 threadIdx, blockIdx;
static dim3 blockDim, gridDim;

template <typename T, typename U> static T atomicAdd(T *address, U value)
{
    T old = *address;
    *address = old + value;
    return old;
}

template <typename T, typename U> static T atomicMin(T *address, U value)
{
    T old = *address;
    *address = value < old ? value : old;
    return old;
}

#ifndef __launch_bounds__
#define __launch_bounds__(...)
#endif

#include "memory/cuda/kernels.cuh"

// Backwards, since nothing may rely on the order of threads.
template <void (*kernel)(kernel_arguments)>
static void run(dim3 grid, dim3 block, const void *argument)
{
    kernel_arguments arguments;
    memcpy(&arguments, argument, sizeof arguments);
    gridDim = grid;
    blockDim = block;
    for (unsigned b = grid.x * grid.y * grid.z; b-- > 0;) {
        blockIdx = {b % grid.x, b / grid.x % grid.y, b / grid.x / grid.y};
        for (unsigned t = block.x * block.y * block.z; t-- > 0;) {
            threadIdx = {t % block.x, t / block.x % block.y, t / block.x / block.y};
            kernel(arguments);
        }
    }
}

const cpu_kernel cpu_kernels[] = {
    {"collbench_fill", sizeof(kernel_arguments), run<collbench_fill>},
    {"collbench_check", sizeof(kernel_arguments), run<collbench_check>},
    {},
};
