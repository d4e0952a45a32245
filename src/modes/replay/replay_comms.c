#include "modes/replay/replay_comms.h"

#include <stdlib.h>

#include "base/alloc.h"

static size_t route_count(const struct grid *grid)
{
    return 2 * (size_t)(grid->pp + 1);
}

// There is one for each sender, or all, and each direction; it is made when it is first needed.
static const struct traffic *route_of(struct troupe *troupe, const struct action *action)
{
    int stages = troupe->score->workload->grid.pp;
    struct traffic *route = &troupe->routes[2 * (action->stage + 1) + (action->direction > 0)];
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

static struct cue cue_of(struct troupe *troupe, size_t index, bool computes)
{
    const struct score *score = troupe->score;
    const struct grid *grid = &score->workload->grid;
    const struct action *action = &score->workload->actions[index];
    const struct entry *entry = &score->entries[index];
    int rank = troupe->session->ranks->number;
    bool is_own = action->stage == EVERY_STAGE || action->stage == grid_stage_of(grid, rank);
    struct cue cue = {.compute_seconds = computes && is_own ? action->compute_seconds : 0,
                      .step = {.collective = action->collective, .origin = action_origin(action)}};
    if (!action->collective)
        return cue;
    cue.step.type = score->type;
    cue.step.op = action->collective->reduces ? VF_SUM : VF_COPY;
    cue.step.root = action->root;
    cue.step.bytes = entry->size;
    cue.step.idle = !takes_part(grid, action, rank);
    cue.shape = entry->shape;
    cue.shape.traffic = action->collective == &stage_transfer ? route_of(troupe, action) : NULL;
    cue.step.route = (uintptr_t)cue.shape.traffic;
    cue.overlaps = entry->overlaps;
    cue.team = &troupe->teams[action->group][cue.overlaps];
    for (enum role role = 0; role < ROLE_COUNT; role++)
        cue.offsets[role] = entry->offsets[role];
    return cue;
}

static struct error *open_team(struct troupe *troupe, enum group_kind kind, bool overlaps)
{
    const struct session *session = troupe->session;
    const struct grid *grid = &troupe->score->workload->grid;
    struct team *team = &troupe->teams[kind][overlaps];
    int rank = session->ranks->number, colour = grid_group_of(grid, kind, rank);
    bool needs_queue = overlaps && session->backend->poll;
    if (needs_queue && !troupe->beside.memory) {
        struct device beside;
        struct error *error = session->memory->open(&beside, session->ranks->device.index, false);
        troupe->beside = error ? troupe->beside : beside;
        TRY(session_agree(session, error));
    }
    session_enter(session, "forming the groups");
    team_form(session, team, colour == NOBODY ? grid->ranks + rank : colour);
    troupe->has_team[kind][overlaps] = true;
    if (needs_queue)
        team->all.endpoints->device = &troupe->beside;
    return team_connect(session, team, PATTERN_ANY);
}

struct error *troupe_open(struct troupe *troupe, struct session *session, const struct score *score,
                          bool computes)
{
    const struct workload *workload = score->workload;
    *troupe = (struct troupe){.session = session,
                              .score = score,
                              .routes = NEW(struct traffic, route_count(&workload->grid)),
                              .cues = NEW(struct cue, workload->count)};
    for (size_t i = 0; i < workload->count; i++) {
        const struct action *action = &workload->actions[i];
        troupe->cues[i] = cue_of(troupe, i, computes);
        if (action->collective && !troupe->has_team[action->group][score->entries[i].overlaps])
            TRY(open_team(troupe, action->group, score->entries[i].overlaps));
    }
    TRY(buffers_allocate(session, score->buffer_bytes));
    for (int i = 0; i < 2 * GROUP_KIND_COUNT; i++)
        if (troupe->has_team[i / 2][i % 2])
            team_attach(session, &troupe->teams[i / 2][i % 2]);
    return NULL;
}

void troupe_close(struct troupe *troupe)
{
    const struct workload *workload = troupe->score->workload;
    for (int i = 0; i < 2 * GROUP_KIND_COUNT; i++)
        if (troupe->has_team[i / 2][i % 2])
            team_close(troupe->session, &troupe->teams[i / 2][i % 2]);
    buffers_release(troupe->session);
    if (troupe->beside.memory)
        troupe->beside.memory->close(&troupe->beside);
    for (size_t i = 0; i < route_count(&workload->grid); i++)
        free((void *)troupe->routes[i].targets);
    for (size_t i = 0; i < workload->count; i++)
        free((void *)troupe->cues[i].step.origin);
    free(troupe->routes);
    free(troupe->cues);
}
