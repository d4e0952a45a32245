// Names that an archive built for another glibc or CUDA asks for.
#include <cuda_runtime_api.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if CUDART_VERSION >= 13000
// CUDA 12's layout is the same as far as the last field that NCCL reads.
cudaError_t cudaGetDeviceProperties_v2(void *properties, int device)
{
    struct cudaDeviceProp all = {0};
    cudaError_t error = cudaGetDeviceProperties(&all, device);
    memcpy(properties, &all, offsetof(struct cudaDeviceProp, sharedMemPerBlock));
    return error;
}
#endif

#if !__GLIBC_PREREQ(2, 38)
#define FORWARD_STRTO(type, name)                                                                  \
    type __isoc23_##name(const char *text, char **end, int base)                                   \
    {                                                                                              \
        return name(text, end, base);                                                              \
    }

FORWARD_STRTO(long, strtol)
FORWARD_STRTO(long long, strtoll)
FORWARD_STRTO(unsigned long, strtoul)
FORWARD_STRTO(unsigned long long, strtoull)

#define FORWARD_SCANF(type, name)                                                                  \
    int __isoc23_##name(type source, const char *format, ...)                                      \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        int count = v##name(source, format, arguments);                                            \
        va_end(arguments);                                                                         \
        return count;                                                                              \
    }

FORWARD_SCANF(const char *, sscanf)
FORWARD_SCANF(FILE *, fscanf)
#endif
