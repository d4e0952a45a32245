#include "records/output/replay_text.h"

#include <math.h>

#include "base/alloc.h"
#include "base/units.h"

static struct label time_label(double us)
{
    return us >= 0 && us < 1e15 ? duration_label(us / 1e6) : (struct label){"-"};
}

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

char *replay_plan_text(const struct replay_plan *plan, const char *prefix)
{
    char *text = text_format("%s%s: %s, %zu rows, for %d ranks as tp %d, dp %d (ep %d), pp %d\n",
                             prefix, or_dash(plan->file), or_dash(plan->format), plan->rows,
                             plan->ranks, plan->tp, plan->dp, plan->ep, plan->pp);
    for (size_t i = 0; i < plan->group_count; i++)
        text_append(&text, "%s  %s: %d x %d ranks, the first being %s\n", prefix,
                    or_dash(plan->groups[i].group_kind), plan->groups[i].groups,
                    plan->groups[i].ranks, or_dash(plan->groups[i].first));
    text_append(&text, "%sThe file's compute time of %s is %s\n", prefix,
                time_label(plan->compute_us).text, plan->computes ? "honoured" : "left out");
    text_append(&text, "%sMemory per rank: %s, of %s\n", prefix,
                size_label(plan->buffer_bytes).text, or_dash(plan->type));
    for (size_t i = 0; i < plan->note_count; i++)
        text_append(&text, "%sNote: %s\n", prefix, or_dash(plan->notes[i]));
    return text;
}

static void add_traffic(char **text, const struct replay_calls *row)
{
    text_append(text, "  %-9s %-14s %6d %7zu %11s %10s", or_dash(row->group_kind),
                or_dash(row->collective), row->ranks, row->calls, size_label(row->bytes).text,
                time_label(row->time_us).text);
    text_append(text, isnan(row->busbw) ? "         -" : " %9.4g", row->busbw);
    text_append(text, "%s\n", row->overlaps ? "  overlaps" : "");
}

static void add_costly(char **text, const struct replay_calls *row)
{
    text_append(text, "  line %-6d %-24s %-15s %-9s %-14s %5zu x %-10s %10s%s\n", row->line,
                or_dash(row->name), or_dash(row->phase), or_dash(row->group_kind),
                or_dash(row->collective), row->calls, size_label(row->size).text,
                time_label(row->time_us).text, row->overlaps ? "  overlaps" : "");
}

char *replay_outcome_text(const struct replay_record *replay, const char *prefix)
{
    char *text = text_format("%s%-9s %-14s %6s %7s %11s %10s %9s\n", prefix, "group", "collective",
                             "ranks", "calls", "bytes", "time", "bus GB/s");
    for (size_t i = 0; i < replay->traffic_count; i++)
        add_traffic(&text, &replay->traffic[i]);
    if (replay->steps == 0)
        return text;
    text_append(&text, "%sThe costliest rows, with their repeats:\n", prefix);
    for (size_t i = 0; i < replay->costliest_count; i++)
        add_costly(&text, &replay->costliest[i]);
    for (size_t i = 0; i < replay->slowest_count; i++) {
        const struct slowest_group *group = &replay->slowest[i];
        if (group->groups > 1)
            text_append(
                &text, "%sSlowest %s group: %s, against a median of %s; ranks %s (hosts %s)\n",
                prefix, or_dash(group->group_kind), time_label(group->time_us).text,
                time_label(group->median_us).text, or_dash(group->ranks), or_dash(group->hosts));
    }
    text_append(
        &text,
        "%sTime per step: %s (%s to %s in %zu), of which exposed communication: %s (%.0f%%)\n",
        prefix, time_label(replay->step_us).text, time_label(replay->step_min_us).text,
        time_label(replay->step_max_us).text, replay->steps, time_label(replay->exposed_us).text,
        100 * replay->exposed_us / replay->step_us);
    return text;
}
