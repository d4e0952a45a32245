#include "modes/replay/replay_comms.h"

#include <stdlib.h>

#include "base/alloc.h"

static size_t route_count(const struct grid *grid)
{
    return 2 * (size_t)(grid->pp + 1);
}

// There is one for each sender, or all, and each direction; it is made when it is first needed.
static const struct traffic *route_of(struct replay_comms *replay_comms,
                                      const struct action *action)
{
    int stages = replay_comms->schedule->workload->grid.pp;
    struct traffic *route =
        &replay_comms->routes[2 * (action->stage + 1) + (action->direction > 0)];
    if (route->targets)
        return route;
    int *targets = NEW(int, stages);
    for (int from = 0; from < stages; from++) {
        int to = from + action->direction;
        bool sends = action->stage == EVERY_STAGE || action->stage == from;
        targets[from] = sends && to >= 0 && to < stages ? to : -1;
    }
    route->targets = targets;
    return route;
}

static bool takes_part(const struct grid *grid, const struct action *action, int rank)
{
    int stage = grid_stage_of(grid, rank);
    bool receives =
        action->collective == &stage_transfer && action->stage + action->direction == stage;
    return (action->stage == EVERY_STAGE || action->stage == stage || receives) &&
           grid_group_of(grid, action->group, rank) != NOBODY;
}

static struct sequence_item item_of(struct replay_comms *replay_comms, size_t index, bool computes)
{
    const struct schedule *schedule = replay_comms->schedule;
    const struct grid *grid = &schedule->workload->grid;
    const struct action *action = &schedule->workload->actions[index];
    const struct scheduled_op *entry = &schedule->entries[index];
    int rank = replay_comms->session->ranks->number;
    bool is_own = action->stage == EVERY_STAGE || action->stage == grid_stage_of(grid, rank);
    struct sequence_item item = {
        .compute_seconds = computes && is_own ? action->compute_seconds : 0,
        .test = {.collective = action->collective, .origin = action_origin(action)}};
    if (!action->collective)
        return item;
    item.test.type = schedule->type;
    item.test.op = action->collective->reduces ? VF_SUM : VF_COPY;
    item.test.root = action->root;
    item.test.bytes = entry->size;
    item.test.idle = !takes_part(grid, action, rank);
    item.shape = entry->shape;
    item.shape.traffic =
        action->collective == &stage_transfer ? route_of(replay_comms, action) : NULL;
    item.test.route = (uintptr_t)item.shape.traffic;
    item.overlaps = entry->overlaps;
    item.comm = &replay_comms->comms[action->group][item.overlaps];
    for (enum role role = 0; role < ROLE_COUNT; role++)
        item.offsets[role] = entry->offsets[role];
    return item;
}

static struct error *form_comm(struct replay_comms *replay_comms, enum group_kind kind,
                               bool overlaps)
{
    struct session *session = replay_comms->session;
    const struct grid *grid = &replay_comms->schedule->workload->grid;
    struct comm *comm = &replay_comms->comms[kind][overlaps];
    int rank = session->ranks->number, colour = grid_group_of(grid, kind, rank);
    bool needs_queue = overlaps && session->backend->poll;
    if (needs_queue && !replay_comms->second_queue.memory) {
        struct device opened;
        struct error *error = session->memory->open(&opened, session->ranks->device.index, false);
        replay_comms->second_queue = error ? replay_comms->second_queue : opened;
        TRY(session_agree(session, error));
    }
    comm_form(session, comm, colour == NOBODY ? grid->ranks + rank : colour, PATTERN_ANY);
    if (needs_queue)
        comm->all.each->device = &replay_comms->second_queue;
    return NULL;
}

static struct error *size_buffers(void *context, size_t *needs)
{
    const struct replay_comms *replay_comms = context;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        needs[role] = replay_comms->schedule->buffer_bytes[role];
    return NULL;
}

struct error *replay_comms_open(struct replay_comms *replay_comms, struct session *session,
                                const struct schedule *schedule, bool computes)
{
    const struct workload *workload = schedule->workload;
    *replay_comms =
        (struct replay_comms){.session = session,
                              .schedule = schedule,
                              .routes = NEW(struct traffic, route_count(&workload->grid)),
                              .items = NEW(struct sequence_item, workload->count)};
    for (size_t i = 0; i < workload->count; i++) {
        const struct action *action = &workload->actions[i];
        replay_comms->items[i] = item_of(replay_comms, i, computes);
        const struct comm *comm = replay_comms->items[i].comm; // of a collective only
        if (comm && !comm->ranks)
            TRY(form_comm(replay_comms, action->group, schedule->entries[i].overlaps));
    }
    return comms_start(session, size_buffers, replay_comms);
}

void replay_comms_free(struct replay_comms *replay_comms)
{
    const struct workload *workload = replay_comms->schedule->workload;
    if (replay_comms->second_queue.memory)
        replay_comms->second_queue.memory->close(&replay_comms->second_queue);
    for (size_t i = 0; i < route_count(&workload->grid); i++)
        free((void *)replay_comms->routes[i].targets);
    for (size_t i = 0; i < workload->count; i++)
        free((void *)replay_comms->items[i].test.origin);
    free(replay_comms->routes);
    free(replay_comms->items);
}
