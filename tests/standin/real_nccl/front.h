// The libnccl.so.2 of scripts/with-nccl. Each call goes to the real NCCL and, if that accepts it,
// to the NCCL stand-in, which moves the data. Calls that are not defined here reach the real one
// alone. See doc/with-nccl.md.
#ifndef TESTS_STANDIN_REAL_NCCL_FRONT_H
#define TESTS_STANDIN_REAL_NCCL_FRONT_H

#include "tests/standin/nccl/library.h"

// Older versions lack some calls; the product asks for the version before it makes those.
#define REAL(name) ((__typeof__(name) *)real_function(#name))
#define STANDIN(name) ((__typeof__(name) *)standin_function(#name))
void *real_function(const char *name);
void *standin_function(const char *name);

static inline bool accepted(ncclResult_t result)
{
    return result == ncclSuccess || result == ncclInProgress;
}

// An error before ncclInProgress, and the real NCCL's before the stand-in's.
static inline ncclResult_t worse(ncclResult_t real, ncclResult_t standin)
{
    return !accepted(real) || standin == ncclSuccess ? real : standin;
}

// The stand-in's call is made only if the real NCCL accepts its own.
#define BOTH(real_call, standin_call)                                                              \
    __extension__({                                                                                \
        ncclResult_t real_ = (real_call);                                                          \
        accepted(real_) ? worse(real_, (standin_call)) : real_;                                    \
    })

// The caller holds the real NCCL's communicators and operators. Each has a twin in the stand-in.
// A communicator's own entry has the operator NO_OPERATOR.
#define NO_OPERATOR ncclSum
struct twin {
    ncclComm_t comm;
    ncclRedOp_t op;
};
void add_twin(struct twin real, struct twin standin);
// Returns the twin. Forget it before the real one is freed, and another thread gets its address.
struct twin take_twin(struct twin real);
// NULL, which the stand-in refuses, for a communicator that has no twin.
ncclComm_t twin_comm(ncclComm_t comm);
ncclRedOp_t twin_op(ncclComm_t comm, ncclRedOp_t op);

#endif
