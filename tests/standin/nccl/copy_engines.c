// Collectives on copy engines (NCCL's ce_coll.cc). A sender writes straight into its receiver's
// window, at an offset that it works out from its own pointers: the receiver has no say.
#include "tests/standin/nccl/library.h"

#include <stdlib.h>
#include <string.h>

bool wants_copy_engines(const ncclConfig_t *config)
{
    const char *policy = getenv("NCCL_CTA_POLICY");
    if (pretended_version() < 22800)
        return false;
    if (policy)
        return strcmp(policy, "2") == 0 || strcasestr(policy, "ZERO");
    return config && config->CTAPolicy > 0 && config->CTAPolicy & NCCL_CTA_POLICY_ZERO;
}

// NCCL looks only at where the two pointers point, also on ranks that use just one of them.
void choose_copy_engines(ncclComm_t comm, struct header *header, const void *send, const void *recv,
                         bool in_place)
{
    struct window_place source = find_window(comm, send, 0), target = find_window(comm, recv, 0);
    header->by_copy_engine = comm->copy_engines && header->primitive >= ALL_GATHER &&
                             header->primitive <= ALLTOALL && source.window > 0 &&
                             target.window > 0;
    header->target = target;
    header->in_place = in_place;
}

// In place, NCCL adds the receiver's block to the root's own pointer, which is right only where
// the root is 0 and each rank receives at its own block.
static size_t block_in_target(const struct header *sender, int from, int to)
{
    if (sender->primitive != SCATTER)
        return (size_t)from;
    return sender->in_place && from != to ? (size_t)to : 0;
}

ncclResult_t write_by_copy_engines(const struct operation *operation, ncclComm_t comm)
{
    size_t block = operation->block_bytes;
    for (int from = 0; from < comm->ranks; from++) {
        const struct header *sender = &operation->peers[from];
        if (sender->primitive == SCATTER && from != sender->root)
            continue;
        struct window_place place = sender->target;
        place.offset += (long)(block * block_in_target(sender, from, comm->rank));
        char *target = window_address(comm, place, block);
        if (!target)
            return refuse(ncclInvalidUsage, "rank %d writes outside the window of rank %d", from,
                          comm->rank);
        memcpy(target, operation->received + (size_t)from * block, block);
    }
    return ncclSuccess;
}
