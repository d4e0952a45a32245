// Turns a call's transfers into messages, for which each receiver tells its senders where to write.
#include <stdlib.h>

#include "backends/verbs/verbs_comm.h"
#include "base/alloc.h"
#include "base/numbers.h"

// Stripes are whole packets at any MTU.
#define STRIPE_UNIT ((size_t)4096)

struct target {
    struct span span;
    uint64_t bytes; // 0 where a pair of ranks has fewer transfers than others
};

// A row of `max` targets for each rank, taken in order.
struct targets {
    struct target *rows;
    size_t max, *taken;
};

static struct target *next_target(const struct targets *targets, int peer)
{
    size_t index = targets->taken[peer]++;
    return index < targets->max ? &targets->rows[(size_t)peer * targets->max + index] : NULL;
}

static struct span span_of(const struct verbs_comm *verbs, const struct layout_transfer *transfer)
{
    const struct call *call = &verbs->endpoint->call;
    bool input = transfer->direction == SEND_INPUT;
    uintptr_t address = (uintptr_t)(input ? call->send : call->recv) + transfer->offset;
    const struct ibv_mr *first = verbs->regions[0];
    const struct ibv_mr *region = verbs->regions[address - (uintptr_t)first->addr >= first->length];
    return (struct span){address, input ? call->send_stride : call->recv_stride,
                         transfer->direction == RECEIVE ? region->rkey : region->lkey};
}

static size_t max_from_one_peer(const struct layout *layout)
{
    size_t *counts = NEW(size_t, layout->ranks), max = 1;
    for (size_t i = 0; i < layout->transfer_count; i++)
        if (layout->transfers[i].direction == RECEIVE)
            max = max_size(max, ++counts[layout->transfers[i].peer]);
    free(counts);
    return max;
}

static struct targets exchange_targets(const struct verbs_comm *verbs)
{
    const struct layout *layout = verbs->endpoint->call.layout;
    const struct group *group = verbs->connection.group;
    size_t max = group_combine_integer(group, COMBINE_MAX, max_from_one_peer(layout));
    struct targets mine = {NEW(struct target, max * (size_t)layout->ranks), max,
                           NEW(size_t, layout->ranks)};
    for (size_t i = 0; i < layout->transfer_count; i++) {
        const struct layout_transfer *transfer = &layout->transfers[i];
        struct target *target =
            transfer->direction == RECEIVE ? next_target(&mine, transfer->peer) : NULL;
        if (target)
            *target = (struct target){span_of(verbs, transfer), transfer->bytes};
    }
    struct target *theirs = group_exchange(group, mine.rows, max * sizeof *theirs);
    free(mine.rows);
    free(mine.taken);
    return (struct targets){theirs, max, NEW(size_t, layout->ranks)};
}

// Both ends cut a transfer alike, so the receiver knows how many writes each queue pair brings.
static void cut(const struct verbs_comm *verbs, const struct layout_transfer *transfer,
                struct rdma_message piece, struct rdma_message **pieces, size_t *count)
{
    size_t width = (size_t)verbs->width, row = width * STRIPE_UNIT;
    size_t limit = min_size(verbs->port_infos[verbs->endpoint->rank].largest_message,
                            verbs->port_infos[transfer->peer].largest_message);
    size_t size = min_size((transfer->bytes + row - 1) / row * STRIPE_UNIT, limit);
    for (size_t i = 0; i * size < transfer->bytes; i++) {
        piece.pair = verbs_pairs_to(verbs, transfer->peer) + i % width;
        piece.bytes = (uint32_t)min_size(size, transfer->bytes - i * size);
        APPEND(*pieces, *count, piece);
        piece.from.address += size;
        piece.to.address += size;
    }
}

// In place, the block is either where it belongs already, or its result is undefined.
static void add_own_block(struct verbs_stage *stage, struct span from, const struct target *to)
{
    if (from.address < to->span.address + to->bytes && to->span.address < from.address + to->bytes)
        return;
    stage->own_from = from;
    stage->own_to = to->span;
    stage->own_bytes = to->bytes;
}

static struct error *add_transfer(struct verbs_comm *verbs, const struct targets *targets,
                                  const struct layout_transfer *transfer)
{
    struct verbs_stage *stage = &verbs->stages[transfer->stage];
    bool own = transfer->peer == verbs->endpoint->rank;
    if (transfer->direction == RECEIVE) {
        if (!own)
            cut(verbs, transfer, (struct rdma_message){0}, &stage->receives, &stage->receive_count);
        return NULL;
    }
    const struct target *target = next_target(targets, transfer->peer);
    if (!target || target->bytes != transfer->bytes)
        return fail(CODE_INTERNAL, "rank %d of the group does not expect a message of %zu bytes",
                    transfer->peer, transfer->bytes);
    if (own)
        add_own_block(stage, span_of(verbs, transfer), target);
    else
        cut(verbs, transfer,
            (struct rdma_message){.from = span_of(verbs, transfer), .to = target->span},
            &stage->sends, &stage->send_count);
    return NULL;
}

struct error *stages_build(struct verbs_comm *verbs)
{
    const struct layout *layout = verbs->endpoint->call.layout;
    stages_free(verbs);
    verbs->stages = NEW(struct verbs_stage, layout->stages);
    verbs->stage_count = layout->stages;
    struct targets targets = exchange_targets(verbs);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < layout->transfer_count; i++)
        error = add_transfer(verbs, &targets, &layout->transfers[i]);
    free(targets.rows);
    free(targets.taken);
    return error;
}

void stages_free(struct verbs_comm *verbs)
{
    for (int i = 0; i < verbs->stage_count; i++) {
        free(verbs->stages[i].sends);
        free(verbs->stages[i].receives);
    }
    free(verbs->stages);
}
