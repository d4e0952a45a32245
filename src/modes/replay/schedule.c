#include "modes/replay/schedule.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/plan/memory_budget.h"

// Each call of a part holds a layout, which grows with its group.
enum { MAX_PART_BLOCKS = 1 << 20 };

// Unlike a sweep's, sizes round up: a step's smallest calls are barriers, and must not vanish.
static struct shape shape_of(const struct action *action, const struct grid *grid,
                             enum vf_type type)
{
    const struct collective *collective = action->collective;
    int ranks = grid_group_size(grid, action->group);
    size_t element = vf_type_size(type),
           unit = element * (collective->shared_out ? (size_t)ranks : 1);
    return (struct shape){.ranks = ranks,
                          .root = collective->rooted ? action->root : -1,
                          .element = element,
                          .count = (action->bytes + unit - 1) / unit};
}

struct schedule schedule_new(const struct workload *workload, enum vf_type type,
                             enum overlap_reach reach)
{
    struct schedule schedule = {
        .workload = workload, .type = type, .entries = NEW(struct scheduled_op, workload->count)};
    for (size_t i = 0; i < workload->count; i++) {
        const struct action *action = &workload->actions[i];
        struct scheduled_op *entry = &schedule.entries[i];
        if (!action->collective)
            continue;
        entry->shape = shape_of(action, &workload->grid, type);
        entry->size = shape_size(action->collective, &entry->shape);
        entry->overlaps =
            action->overlaps && call_can_overlap(reach, action->collective, &entry->shape);
        schedule.rounded += entry->size != action->bytes;
    }
    return schedule;
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->entries);
}

static size_t both(const size_t bytes[ROLE_COUNT])
{
    return add_sizes(bytes[ROLE_SEND], bytes[ROLE_RECV]);
}

size_t schedule_buffer_bytes(const struct schedule *schedule)
{
    return both(schedule->buffer_bytes);
}

static void needs_of(const struct schedule *schedule, size_t index, bool symmetric,
                     size_t needs[ROLE_COUNT])
{
    const struct collective *collective = schedule->workload->actions[index].collective;
    needs[ROLE_SEND] = needs[ROLE_RECV] = 0;
    if (collective)
        item_needs(collective, &schedule->entries[index].shape, symmetric, needs);
}

// Rounded down to one digit, with a tenth to spare.
static double fitting_scale(const struct schedule_limits *limits, size_t needed)
{
    double scale = limits->size_scale * 0.9 * (double)max_size(limits->budget, 1) / (double)needed;
    double digit = pow(10, floor(log10(scale)));
    return floor(scale / digit) * digit;
}

// Starts the buffers at what single calls need, and leaves in `*room` what they may grow to.
static struct error *fit_single_calls(struct schedule *schedule,
                                      const struct schedule_limits *limits, const char *path,
                                      size_t *room)
{
    size_t copies[2] = {0}, largest = 0, needs[ROLE_COUNT];
    for (size_t i = 0; i < schedule->workload->count; i++) {
        const struct collective *collective = schedule->workload->actions[i].collective;
        needs_of(schedule, i, limits->symmetric, needs);
        for (enum role role = 0; role < ROLE_COUNT; role++)
            schedule->buffer_bytes[role] = max_size(schedule->buffer_bytes[role], needs[role]);
        // A call that overlaps and one that blocks can be under way together.
        size_t *max = &copies[schedule->entries[i].overlaps];
        if (collective && limits->in_host_memory)
            *max = max_size(*max, host_library_bytes(collective, schedule->entries[i].size));
        largest = schedule->entries[i].size > schedule->entries[largest].size ? i : largest;
    }
    schedule->library_bytes = add_sizes(copies[0], copies[1]);
    schedule->min_bytes = both(schedule->buffer_bytes);
    size_t total = add_sizes(schedule->min_bytes, schedule->library_bytes);
    *room =
        min_size(limits->room, limits->budget - min_size(schedule->library_bytes, limits->budget));
    if (total <= limits->budget)
        return NULL;
    const struct action *action = &schedule->workload->actions[largest];
    return fail(CODE_USAGE,
                "%s:%d: %s of %s needs %s of memory on each rank, and there is %s. Shrink the "
                "messages with --size-scale %g, or run fewer ranks on a host",
                path, action->line, action->collective->name,
                size_label(schedule->entries[largest].size).text, size_label(total).text,
                size_label(limits->budget).text, fitting_scale(limits, total));
}

static bool fits(const struct schedule *schedule, const size_t *used, const size_t *needs,
                 size_t room)
{
    size_t grown[ROLE_COUNT];
    for (enum role role = 0; role < ROLE_COUNT; role++)
        grown[role] = max_size(schedule->buffer_bytes[role], used[role] + needs[role]);
    return both(grown) <= max_size(room, both(schedule->buffer_bytes));
}

struct error *schedule_cut(struct schedule *schedule, const struct schedule_limits *limits,
                           const char *path)
{
    size_t room, used[ROLE_COUNT] = {0}, needs[ROLE_COUNT], blocks = 0,
                 count = schedule->workload->count;
    TRY(fit_single_calls(schedule, limits, path, &room));
    bool overlapping = false;
    for (size_t i = 0; i < count; i++) {
        struct scheduled_op *entry = &schedule->entries[i];
        needs_of(schedule, i, limits->symmetric, needs);
        // The calls that overlap get all the room, from the first of them on. So do stages with
        // calls of their own, which the end of a part would make wait for each other.
        bool overlaps = entry->overlaps || schedule->workload->actions[i].stage != EVERY_STAGE;
        bool is_first_overlap = overlaps && !overlapping && both(used) > room / 8;
        bool has_room =
            fits(schedule, used, needs, overlapping ? room : min_size(room, limits->preferred));
        blocks += (size_t)entry->shape.ranks;
        if (i > 0 && (!has_room || is_first_overlap || blocks > MAX_PART_BLOCKS)) {
            entry[-1].ends_part = true;
            schedule->parts++;
            schedule->cut_overlaps += overlapping;
            used[ROLE_SEND] = used[ROLE_RECV] = blocks = 0;
            overlapping = false;
        }
        overlapping |= overlaps;
        for (enum role role = 0; role < ROLE_COUNT; role++) {
            entry->offsets[role] = used[role];
            used[role] += needs[role];
            schedule->buffer_bytes[role] = max_size(schedule->buffer_bytes[role], used[role]);
        }
    }
    schedule->entries[count - 1].ends_part = true;
    schedule->parts++;
    return NULL;
}

double workload_compute_seconds(const struct workload *workload)
{
    double *stages = NEW(double, workload->grid.pp), shared = 0, max = 0;
    for (const struct action *action = workload->actions;
         action < workload->actions + workload->count; action++)
        *(action->stage == EVERY_STAGE ? &shared : &stages[action->stage]) +=
            action->compute_seconds;
    for (int stage = 0; stage < workload->grid.pp; stage++)
        max = fmax(max, stages[stage]);
    free(stages);
    return shared + max;
}

char *action_origin(const struct action *action)
{
    return text_format("line %d%s%.40s%s%s", action->line, *action->name ? ", " : "", action->name,
                       *action->phase ? ", " : "", action->phase);
}
