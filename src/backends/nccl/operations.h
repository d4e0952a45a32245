// Issues an endpoint's call to NCCL.
#ifndef BACKENDS_NCCL_OPERATIONS_H
#define BACKENDS_NCCL_OPERATIONS_H

#include "backends/backend.h"

const char *nccl_unsupported(const struct endpoint *endpoint, enum primitive primitive,
                             enum vf_type type, enum vf_op op);

struct error *nccl_prepare(const struct endpoints *endpoints);
struct error *nccl_launch(const struct endpoints *endpoints, size_t slot);
struct error *nccl_begin_batch(const struct endpoints *endpoints);
struct error *nccl_end_batch(const struct endpoints *endpoints);

#endif
