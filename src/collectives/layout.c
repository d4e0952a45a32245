#include "collectives/collective.h"

#include <stdlib.h>

#include "base/alloc.h"

void layout_add_transfer(struct layout *layout, struct layout_transfer transfer)
{
    if (transfer.bytes > 0)
        APPEND(layout->transfers, layout->transfer_count, transfer);
}

static bool travels_directly(const struct collective *collective)
{
    return !collective->reduces && !collective->route;
}

static void add_inputs(struct layout *layout, const struct collective *collective,
                       const struct shape *shape)
{
    for (int to = 0; to < shape->ranks; to++) {
        size_t count = collective->block(shape, layout->rank, to);
        size_t offset = collective->personal ? layout->send_bytes : 0;
        if (count == 0)
            continue;
        if (collective->personal || layout->input_count == 0) {
            int receiver = collective->personal ? to : VF_EVERY_RANK;
            APPEND(layout->inputs, layout->input_count,
                   (struct vf_block){offset, count, layout->rank, receiver});
            layout->send_bytes += count * shape->element;
        }
        // Where a rank gets one block for the many that it gives, it lands on the rank's own.
        if (to == layout->rank && (collective->reduces || collective->rooted))
            layout->in_place_output = offset;
        if (travels_directly(collective))
            layout_add_transfer(layout, (struct layout_transfer){0, to, SEND_INPUT, offset,
                                                                 count * shape->element});
        else if (!collective->personal)
            return;
    }
}

static void add_outputs(struct layout *layout, const struct collective *collective,
                        const struct shape *shape)
{
    int receiver = collective->personal ? layout->rank : VF_EVERY_RANK;
    int senders = collective->reduces ? 1 : shape->ranks; // all blocks of a reduction are alike
    for (int from = 0; from < senders; from++) {
        size_t count = collective->block(shape, from, layout->rank);
        size_t offset = layout->recv_bytes;
        if (count == 0)
            continue;
        int sender = collective->reduces ? VF_EVERY_RANK : from;
        APPEND(layout->outputs, layout->output_count,
               (struct vf_block){offset, count, sender, receiver});
        layout->recv_bytes += count * shape->element;
        if (from == layout->rank && !collective->personal)
            layout->in_place_input = offset;
        if (travels_directly(collective))
            layout_add_transfer(
                layout, (struct layout_transfer){0, from, RECEIVE, offset, count * shape->element});
    }
}

void layout_build(struct layout *layout, const struct collective *collective,
                  const struct shape *shape, enum vf_type type, enum vf_op op, int rank)
{
    *layout = (struct layout){.primitive = collective->primitive,
                              .type = type,
                              .op = collective->reduces ? op : VF_COPY,
                              .rank = rank,
                              .ranks = shape->ranks,
                              .root = shape->root,
                              .count = shape->count,
                              .stages = 1};
    add_inputs(layout, collective, shape);
    add_outputs(layout, collective, shape);
    if (collective->route)
        collective->route(shape, layout);
}

void layout_free(struct layout *layout)
{
    free(layout->inputs);
    free(layout->outputs);
    free(layout->transfers);
    *layout = (struct layout){0};
}
