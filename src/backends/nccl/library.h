// libnccl, loaded at run time: its calls, its version and its errors. What is newer than 2.18 is
// declared here, so that a build with old headers still uses all that the loaded library has.
#ifndef BACKENDS_NCCL_LIBRARY_H
#define BACKENDS_NCCL_LIBRARY_H

#include <nccl.h>

#include "base/error.h"

#if NCCL_VERSION_CODE < NCCL_VERSION(2, 18, 0)
#error "collbench needs the headers of NCCL 2.18 or later: set NCCL_HOME, or build with CUDA=0"
#endif

// The first version that has each.
enum {
    SINCE_OLDEST = NCCL_VERSION(2, 18, 0),
    SINCE_REGISTRATION = NCCL_VERSION(2, 19, 0), // also ncclMemAlloc
    SINCE_FP8 = NCCL_VERSION(2, 24, 0),
    SINCE_WINDOWS = NCCL_VERSION(2, 27, 0),
    SINCE_CTA_POLICY = NCCL_VERSION(2, 27, 0),
    SINCE_ZERO_CTA = NCCL_VERSION(2, 28, 0),
    SINCE_ALLTOALL = NCCL_VERSION(2, 28, 0), // also ncclGather and ncclScatter
};

enum { CTA_POLICY_ZERO = 2 }; // NCCL_CTA_POLICY_ZERO

typedef ncclResult_t nccl_rooted_copy(const void *send, void *recv, size_t count,
                                      ncclDataType_t type, int root, ncclComm_t comm,
                                      cudaStream_t stream);

// Each call has its name without "nccl". Those newer than the library are NULL.
struct nccl_library {
    int version;
    bool has_zero_cta_variable; // NCCL_CTA_POLICY asks for the copy engines
    __typeof__(ncclGetVersion) *GetVersion;
    __typeof__(ncclGetErrorString) *GetErrorString;
    __typeof__(ncclGetLastError) *GetLastError;
    __typeof__(ncclGetUniqueId) *GetUniqueId;
    __typeof__(ncclCommInitRankConfig) *CommInitRankConfig;
    __typeof__(ncclCommGetAsyncError) *CommGetAsyncError;
    __typeof__(ncclCommFinalize) *CommFinalize;
    __typeof__(ncclCommDestroy) *CommDestroy;
    __typeof__(ncclGroupStart) *GroupStart;
    __typeof__(ncclGroupEnd) *GroupEnd;
    __typeof__(ncclRedOpCreatePreMulSum) *RedOpCreatePreMulSum;
    __typeof__(ncclRedOpDestroy) *RedOpDestroy;
    __typeof__(ncclAllReduce) *AllReduce;
    __typeof__(ncclReduce) *Reduce;
    __typeof__(ncclReduceScatter) *ReduceScatter;
    __typeof__(ncclBroadcast) *Broadcast;
    __typeof__(ncclAllGather) *AllGather;
    __typeof__(ncclSend) *Send;
    __typeof__(ncclRecv) *Recv;

    ncclResult_t (*MemAlloc)(void **buffer, size_t bytes);
    ncclResult_t (*MemFree)(void *buffer);
    ncclResult_t (*CommRegister)(ncclComm_t comm, void *buffer, size_t bytes, void **handle);
    ncclResult_t (*CommDeregister)(ncclComm_t comm, void *handle);
    ncclResult_t (*CommWindowRegister)(ncclComm_t comm, void *buffer, size_t bytes, void **window,
                                       int flags);
    ncclResult_t (*CommWindowDeregister)(ncclComm_t comm, void *window);
    ncclResult_t (*AlltoAll)(const void *send, void *recv, size_t count, ncclDataType_t type,
                             ncclComm_t comm, cudaStream_t stream);
    nccl_rooted_copy *Gather, *Scatter;
};

// Written once, when the back end loads.
extern struct nccl_library nccl;

struct error *nccl_load(void);

// "2.28.9"
void nccl_version_text(int version, char *text, size_t size);

// The last warning that NCCL gave in this process, or "".
const char *nccl_last_error(void);

struct error *nccl_failure(const char *call, ncclResult_t result) __attribute__((returns_nonnull));

// ncclInProgress passes: whoever ends the group must wait for the communicators.
static inline struct error *nccl_error(const char *call, ncclResult_t result)
{
    return result == ncclSuccess || result == ncclInProgress ? NULL : nccl_failure(call, result);
}

#define NCCL_CALL(function, ...) nccl_error("nccl" #function, nccl.function(__VA_ARGS__))

#endif
