// The communication calls and their operators, in both libraries.
#include "tests/standin/real_nccl/front.h"

// For calls whose parameters end in `comm, stream`, and for those with an operator as well.
#define MOVE(name, ...)                                                                            \
    BOTH(REAL(name)(__VA_ARGS__, comm, stream), STANDIN(name)(__VA_ARGS__, twin_comm(comm), stream))
#define COMBINE(name)                                                                              \
    BOTH(REAL(name)(send, recv, count, type, op, comm, stream),                                    \
         STANDIN(name)(send, recv, count, type, twin_op(comm, op), twin_comm(comm), stream))

ncclResult_t ncclAllReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    return COMBINE(ncclAllReduce);
}

ncclResult_t ncclReduceScatter(const void *send, void *recv, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    return COMBINE(ncclReduceScatter);
}

ncclResult_t ncclReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    return BOTH(REAL(ncclReduce)(send, recv, count, type, op, root, comm, stream),
                STANDIN(ncclReduce)(send, recv, count, type, twin_op(comm, op), root,
                                    twin_comm(comm), stream));
}

ncclResult_t ncclAllGather(const void *send, void *recv, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream)
{
    return MOVE(ncclAllGather, send, recv, count, type);
}

ncclResult_t ncclAlltoAll(const void *send, void *recv, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream)
{
    return MOVE(ncclAlltoAll, send, recv, count, type);
}

ncclResult_t ncclBroadcast(const void *send, void *recv, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream)
{
    return MOVE(ncclBroadcast, send, recv, count, type, root);
}

ncclResult_t ncclGather(const void *send, void *recv, size_t count, ncclDataType_t type, int root,
                        ncclComm_t comm, cudaStream_t stream)
{
    return MOVE(ncclGather, send, recv, count, type, root);
}

ncclResult_t ncclScatter(const void *send, void *recv, size_t count, ncclDataType_t type, int root,
                         ncclComm_t comm, cudaStream_t stream)
{
    return MOVE(ncclScatter, send, recv, count, type, root);
}

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream)
{
    return MOVE(ncclBcast, buffer, count, type, root);
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    return MOVE(ncclSend, send, count, type, peer);
}

ncclResult_t ncclRecv(void *recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    return MOVE(ncclRecv, recv, count, type, peer);
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *op, void *scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm)
{
    struct twin twin = {.comm = twin_comm(comm)};
    CHECK(REAL(ncclRedOpCreatePreMulSum)(op, scalar, type, residence, comm));
    CHECK(STANDIN(ncclRedOpCreatePreMulSum)(&twin.op, scalar, type, residence, twin.comm));
    add_twin((struct twin){comm, *op}, twin);
    return ncclSuccess;
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm)
{
    CHECK(REAL(ncclRedOpDestroy)(op, comm));
    struct twin twin = take_twin((struct twin){comm, op});
    return STANDIN(ncclRedOpDestroy)(twin.op, twin.comm);
}
