// An all_gather by recursive doubling, from sends and receives.
#include "collectives/collective.h"

// Adds a transfer of the blocks of `count` ranks from `first` on, as far as they exist.
static void move(const struct shape *shape, struct layout *layout, int peer,
                 enum direction direction, int first, int count)
{
    size_t block = shape->count * shape->element;
    if (count > shape->ranks - first)
        count = shape->ranks - first;
    if (count > 0)
        layout_add_transfer(layout,
                            (struct layout_transfer){layout->stages - 1, peer, direction,
                                                     (size_t)first * block, (size_t)count * block});
}

// The cube is the largest power of two that fits. Each rank beyond it hands its block to a twin in
// the cube first, and gets the whole result from that twin last.
static void route(const struct shape *shape, struct layout *layout)
{
    int rank = layout->rank, cube = 1;
    while (cube * 2 <= shape->ranks)
        cube *= 2;
    int twin = rank ^ cube;
    bool inside = rank < cube, has_twin = twin < shape->ranks;

    if (inside) {
        move(shape, layout, rank, SEND_INPUT, 0, 1);
        move(shape, layout, rank, RECEIVE, rank, 1);
    }
    if (has_twin)
        move(shape, layout, twin, inside ? RECEIVE : SEND_INPUT, inside ? twin : 0, 1);

    for (int width = 1; width < cube; width *= 2) {
        int peer = rank ^ width;
        layout->stages++;
        for (int base = 0; inside && base <= cube; base += cube) {
            move(shape, layout, peer, SEND_OUTPUT, base + rank / width * width, width);
            move(shape, layout, peer, RECEIVE, base + peer / width * width, width);
        }
    }

    if (cube < shape->ranks)
        layout->stages++;
    if (has_twin)
        move(shape, layout, twin, inside ? SEND_OUTPUT : RECEIVE, 0, shape->ranks);
}

const struct collective hypercube = {
    .name = "hypercube",
    .primitive = PRIMITIVE_TRANSFERS,
    .shared_out = true,
    .block = block_between_all,
    .bus_factor = factor_one,
    .algorithm_factor = factor_others,
    .route = route,
};
