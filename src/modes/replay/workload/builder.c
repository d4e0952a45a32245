#include "modes/replay/workload/builder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"

char *builder_next_line(struct builder *builder)
{
    while (builder->rest && *builder->rest) {
        char *line = next_line(&builder->rest);
        builder->line++;
        if (line[strspn(line, " \t")])
            return line;
    }
    return NULL;
}

struct error *refuse(const struct builder *builder, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *reason = text_vformat(format, arguments);
    va_end(arguments);
    struct error *error = fail(CODE_USAGE, "%s:%d: %s", builder->path, line ? line : 1, reason);
    free(reason);
    return error;
}

void add_note(struct builder *builder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = text_vformat(format, arguments);
    va_end(arguments);
    APPEND(builder->workload->notes, builder->workload->note_count, note);
}

void tally_add(struct skip_tally *tally, int line)
{
    if (tally->count++ == 0 || line < tally->first_line)
        tally->first_line = line;
}

void note_tally(struct builder *builder, struct skip_tally tally, const char *noun,
                const char *rest)
{
    if (tally.count)
        add_note(builder, "%zu %s%s (%sline %d) %s", tally.count, noun, plural(tally.count),
                 tally.count > 1 ? "first on " : "", tally.first_line, rest);
}

// "8.0" passes, as AICB writes such sizes. "6.42E+09" does not: a spreadsheet has cut its digits.
// Nor does "8.000", which is eight thousand in much of the world.
static struct error *read_whole(const struct builder *builder, const char *what, const char *text,
                                size_t lowest, size_t highest, size_t *number)
{
    double value;
    const char *fraction = text + strspn(text, "+-0123456789");
    bool whole = !*fraction || strcmp(fraction, ".0") == 0 || strcmp(fraction, ".00") == 0;
    if (!whole || !parse_real(text, &value))
        return refuse(builder, builder->line,
                      "%s is '%.40s'; write a whole number, in plain digits", what, text);
    if (value < (double)lowest || value > (double)highest)
        return refuse(builder, builder->line, "%s is %.40s; it must be from %zu to %zu", what, text,
                      lowest, highest);
    *number = (size_t)value;
    return NULL;
}

struct error *read_amount(const struct builder *builder, const char *what, const char *text,
                          size_t *amount)
{
    return read_whole(builder, what, text, 0, LARGEST_SIZE, amount);
}

struct error *read_count(const struct builder *builder, const char *what, const char *text,
                         int lowest, int *count)
{
    size_t number = 0;
    TRY(read_whole(builder, what, text, (size_t)lowest, LARGEST_COUNT, &number));
    *count = (int)number;
    return NULL;
}

static struct error *append_action(struct builder *builder, struct action action)
{
    struct workload *workload = builder->workload;
    if (workload->count == WORKLOAD_MAX_ACTIONS)
        return refuse(builder, action.line, "the step has more than %d actions; shorten it",
                      WORKLOAD_MAX_ACTIONS);
    APPEND(workload->actions, workload->count, action);
    builder->computing = (struct action){0};
    return NULL;
}

// Where a collective that would move nothing is counted; NULL for one that runs.
static struct skip_tally *reason_to_skip(struct builder *builder, const struct action *action)
{
    if (action->bytes == 0)
        return &builder->empty;
    if (grid_group_size(&builder->workload->grid, action->group) == 1)
        return &builder->alone[action->group];
    return NULL;
}

struct error *add_action(struct builder *builder, struct action action)
{
    action.compute_seconds += builder->computing.compute_seconds;
    struct skip_tally *skipped = action.collective ? reason_to_skip(builder, &action) : NULL;
    if (skipped) {
        tally_add(skipped, action.line);
        builder->workload->skipped++;
    }
    if (skipped || !action.collective) {
        builder->computing = (struct action){.line = action.line,
                                             .name = action.name,
                                             .phase = action.phase,
                                             .stage = EVERY_STAGE,
                                             .compute_seconds = action.compute_seconds};
        return NULL;
    }
    double scale = builder->params->size_scale > 0 ? builder->params->size_scale : 1;
    double bytes = fmax(1, round((double)action.bytes * scale));
    if (bytes > (double)LARGEST_SIZE)
        return refuse(builder, action.line,
                      "%zu bytes times %g is more than %s; lower --size-scale", action.bytes, scale,
                      size_label(LARGEST_SIZE).text);
    builder->largest = max_size(builder->largest, action.bytes);
    action.bytes = (size_t)bytes;
    return append_action(builder, action);
}

static void note_skipped(struct builder *builder)
{
    const struct grid *grid = &builder->workload->grid;
    for (enum group_kind kind = 0; kind < GROUP_KIND_COUNT; kind++) {
        char *why = text_format("skipped: each %s group has one rank (tp %d, ep %d, dp %d, pp %d)",
                                group_kind_names[kind], grid->tp, grid->ep, grid->dp, grid->pp);
        note_tally(builder, builder->alone[kind], "collective", why);
        free(why);
    }
    note_tally(builder, builder->empty, "collective", "skipped: the size is 0");
}

static void note_scale(struct builder *builder)
{
    const struct workload *workload = builder->workload;
    size_t largest = 0;
    for (size_t i = 0; i < workload->count; i++)
        largest = max_size(largest, workload->actions[i].bytes);
    if (builder->params->size_scale > 0 && builder->params->size_scale != 1)
        add_note(builder,
                 "--size-scale multiplies every size by %g: the largest goes from %s to %s",
                 builder->params->size_scale, size_label(builder->largest).text,
                 size_label(largest).text);
}

static struct error *refuse_idle_step(const struct builder *builder)
{
    const struct grid *grid = &builder->workload->grid;
    for (enum group_kind kind = 0; kind < GROUP_KIND_COUNT; kind++)
        if (builder->alone[kind].count)
            return refuse(
                builder, builder->alone[kind].first_line,
                "nothing is left to run: on %d rank%s (tp %d, ep %d, dp %d, pp %d) each %s "
                "group has one rank; use more ranks, or set --tp, --ep or --pp (with "
                "--rescale where the file states them)",
                grid->ranks, plural((size_t)grid->ranks), grid->tp, grid->ep, grid->dp, grid->pp,
                group_kind_names[kind]);
    return refuse(builder, builder->line,
                  "nothing is left to run: the step needs a collective with a size above 0");
}

struct error *finish_actions(struct builder *builder)
{
    if (builder->workload->count == 0)
        return refuse_idle_step(builder);
    note_skipped(builder);
    note_scale(builder);
    return builder->computing.compute_seconds > 0 ? append_action(builder, builder->computing)
                                                  : NULL;
}
