// An endpoint's communicator, from its creation to its end.
#ifndef BACKENDS_NCCL_COMMUNICATOR_H
#define BACKENDS_NCCL_COMMUNICATOR_H

#include "backends/backend.h"
#include "backends/nccl/library.h"

enum { BUFFERS_PER_ENDPOINT = 2 };

// An endpoint's `state`.
struct nccl_comm {
    ncclComm_t comm;
    struct backend_settings settings;
    void *handles[BUFFERS_PER_ENDPOINT]; // NULL where NCCL registered nothing

    // Of the present call.
    ncclDataType_t type;
    size_t element_bytes;
    ncclRedOp_t op;
    bool owns_op;      // made for mulsum
    bool by_transfers; // NCCL has no single call for it, or a faulty one
};

struct error *nccl_rendezvous(struct connection *connection);
struct error *nccl_connect(const struct endpoints *endpoints, const struct connection *connection);
struct error *nccl_attach(const struct endpoints *endpoints, const struct connection *connection,
                          const struct buffer *buffers);
struct error *nccl_disconnect(const struct endpoints *endpoints);
struct error *nccl_poll(const struct endpoints *endpoints, bool *idle);

struct error *nccl_drop_op(struct nccl_comm *communicator);

// Waits until no endpoint's communicator is in progress; a failure is put down to
// `call`.
struct error *nccl_await(const struct endpoints *endpoints, const char *call);

// Takes the result of a call that may start work. NCCL_COMM_BLOCKING=0 overrides our settings, and
// then the work is not even queued when the call returns.
static inline struct error *nccl_settle(const struct endpoints *endpoints, const char *call,
                                        ncclResult_t result)
{
    return result == ncclInProgress ? nccl_await(endpoints, call) : nccl_error(call, result);
}

// Ends a group, even if a call in it failed with `error`, and returns the first failure.
struct error *nccl_end_group(const struct endpoints *endpoints, const char *call,
                             struct error *error);

#endif
