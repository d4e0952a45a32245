// Faults in NCCL itself, for which no host is to blame.
#ifndef BACKENDS_NCCL_KNOWN_FAULTS_H
#define BACKENDS_NCCL_KNOWN_FAULTS_H

#include "backends/backend.h"

// The back end's `workaround` and `known_fault`.
const char *nccl_workaround(const struct backend_settings *settings, enum primitive primitive,
                            int root, bool in_place);
const char *nccl_known_fault(const struct layout *layout, size_t offset);

#endif
