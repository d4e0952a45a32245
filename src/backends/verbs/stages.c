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

// A row of `most` targets for each rank, taken in order.
struct targets {
    struct target *rows;
    size_t most, *taken;
};

static struct target *next_target(const struct targets *targets, int peer)
{
    size_t index = targets->taken[peer]++;
    return index < targets->most ? &targets->rows[(size_t)peer * targets->most + index] : NULL;
}

static struct span span_of(const struct mesh *mesh, const struct transfer *transfer)
{
    const struct call *call = &mesh->endpoint->call;
    bool input = transfer->direction == SEND_INPUT;
    uintptr_t address = (uintptr_t)(input ? call->send : call->recv) + transfer->offset;
    const struct ibv_mr *first = mesh->regions[0];
    const struct ibv_mr *region = mesh->regions[address - (uintptr_t)first->addr >= first->length];
    return (struct span){address, input ? call->send_stride : call->recv_stride,
                         transfer->direction == RECEIVE ? region->rkey : region->lkey};
}

static size_t most_from_one_peer(const struct layout *layout)
{
    size_t *counts = NEW(size_t, layout->ranks), most = 1;
    for (size_t i = 0; i < layout->transfer_count; i++)
        if (layout->transfers[i].direction == RECEIVE)
            most = max_size(most, ++counts[layout->transfers[i].peer]);
    free(counts);
    return most;
}

static struct targets exchange_targets(const struct mesh *mesh)
{
    const struct layout *layout = mesh->endpoint->call.layout;
    const struct group *group = mesh->connection.group;
    size_t most = group_combine_integer(group, COMBINE_MAX, most_from_one_peer(layout));
    struct targets mine = {NEW(struct target, most * (size_t)layout->ranks), most,
                           NEW(size_t, layout->ranks)};
    for (size_t i = 0; i < layout->transfer_count; i++) {
        const struct transfer *transfer = &layout->transfers[i];
        struct target *target =
            transfer->direction == RECEIVE ? next_target(&mine, transfer->peer) : NULL;
        if (target)
            *target = (struct target){span_of(mesh, transfer), transfer->bytes};
    }
    struct target *theirs = group_exchange(group, mine.rows, most * sizeof *theirs);
    free(mine.rows);
    free(mine.taken);
    return (struct targets){theirs, most, NEW(size_t, layout->ranks)};
}

// Both ends cut a transfer alike, so the receiver knows how many writes each queue pair brings.
static void cut(const struct mesh *mesh, const struct transfer *transfer, struct piece piece,
                struct piece **pieces, size_t *count)
{
    size_t width = (size_t)mesh->width, row = width * STRIPE_UNIT;
    size_t limit = min_size(mesh->cards[mesh->endpoint->rank].largest_message,
                            mesh->cards[transfer->peer].largest_message);
    size_t size = min_size((transfer->bytes + row - 1) / row * STRIPE_UNIT, limit);
    for (size_t i = 0; i * size < transfer->bytes; i++) {
        piece.pair = mesh_pairs_to(mesh, transfer->peer) + i % width;
        piece.bytes = (uint32_t)min_size(size, transfer->bytes - i * size);
        APPEND(*pieces, *count, piece);
        piece.from.address += size;
        piece.to.address += size;
    }
}

// In place, the block is either where it belongs already, or its result is undefined.
static void add_own_block(struct stage *stage, struct span from, const struct target *to)
{
    if (from.address < to->span.address + to->bytes && to->span.address < from.address + to->bytes)
        return;
    stage->own_from = from;
    stage->own_to = to->span;
    stage->own_bytes = to->bytes;
}

static struct error *add_transfer(struct mesh *mesh, const struct targets *targets,
                                  const struct transfer *transfer)
{
    struct stage *stage = &mesh->stages[transfer->stage];
    bool own = transfer->peer == mesh->endpoint->rank;
    if (transfer->direction == RECEIVE) {
        if (!own)
            cut(mesh, transfer, (struct piece){0}, &stage->receives, &stage->receive_count);
        return NULL;
    }
    const struct target *target = next_target(targets, transfer->peer);
    if (!target || target->bytes != transfer->bytes)
        return fail(CODE_INTERNAL, "rank %d of the group does not expect a message of %zu bytes",
                    transfer->peer, transfer->bytes);
    if (own)
        add_own_block(stage, span_of(mesh, transfer), target);
    else
        cut(mesh, transfer, (struct piece){.from = span_of(mesh, transfer), .to = target->span},
            &stage->sends, &stage->send_count);
    return NULL;
}

struct error *stages_build(struct mesh *mesh)
{
    const struct layout *layout = mesh->endpoint->call.layout;
    stages_free(mesh);
    mesh->stages = NEW(struct stage, layout->stages);
    mesh->stage_count = layout->stages;
    struct targets targets = exchange_targets(mesh);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < layout->transfer_count; i++)
        error = add_transfer(mesh, &targets, &layout->transfers[i]);
    free(targets.rows);
    free(targets.taken);
    return error;
}

void stages_free(struct mesh *mesh)
{
    for (int i = 0; i < mesh->stage_count; i++) {
        free(mesh->stages[i].sends);
        free(mesh->stages[i].receives);
    }
    free(mesh->stages);
}
