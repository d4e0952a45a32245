// Error texts, and the version that the stand-in pretends to be.
#include "tests/standin/nccl/library.h"

#include <stdarg.h>
#include <stdio.h>

static char last_error[512];

ncclResult_t failure(ncclResult_t result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return result;
}

ncclResult_t reported(ncclResult_t result)
{
    standin_report(last_error);
    return result;
}

int pretended_version(void)
{
    return (int)standin_setting("STANDIN_NCCL_VERSION", NCCL_VERSION_CODE);
}

ncclResult_t needs_version(int version, const char *feature)
{
    if (pretended_version() < version)
        return refuse(ncclInvalidUsage, "NCCL %d has no %s", pretended_version(), feature);
    return ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version)
{
    *version = pretended_version();
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "unhandled cuda error",
        [ncclSystemError] = "unhandled system error",
        [ncclInternalError] = "internal error",
        [ncclInvalidArgument] = "invalid argument",
        [ncclInvalidUsage] = "invalid usage",
        [ncclRemoteError] = "remote process exited or there was a network error",
        [ncclInProgress] = "NCCL operation in progress",
    };
    return (size_t)result < sizeof texts / sizeof *texts ? texts[result] : "unknown result code";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return last_error;
}
