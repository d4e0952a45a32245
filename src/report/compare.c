#include "report/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "report/compare_speeds.h"
#include "report/curves.h"

enum { MAX_NOTES = 20 };

struct side {
    const char *name;
    const struct report *report;
    struct curve *curves;
    size_t count;
};

static void add_note(struct comparison *comparison, char *note)
{
    for (size_t i = 0; note && i < comparison->note_count; i++)
        if (i + 1 == MAX_NOTES || strcmp(comparison->notes[i], note) == 0) {
            free(note);
            note = NULL;
        }
    if (note)
        APPEND(comparison->notes, comparison->note_count, note);
}

static const struct curve *find_like(const struct side *side, const struct curve *curve,
                                     bool any_ranks)
{
    for (size_t i = 0; i < side->count; i++) {
        struct curve key = *curve;
        key.ranks = any_ranks ? side->curves[i].ranks : key.ranks;
        if (curves_are_alike(&side->curves[i], &key))
            return &side->curves[i];
    }
    return NULL;
}

static struct label ranks_label(int ranks)
{
    struct label label = {"an unknown number of"};
    if (ranks)
        snprintf(label.text, sizeof label.text, "%d", ranks);
    return label;
}

static void note_unmatched(struct comparison *comparison, const struct side *own,
                           const struct side *other)
{
    for (const struct curve *curve = own->curves; curve < own->curves + own->count; curve++) {
        if (find_like(other, curve, false))
            continue;
        const struct curve *near = find_like(other, curve, true);
        char *name = curve_name_among(own->curves, own->count, curve);
        if (!near)
            add_note(comparison,
                     text_format("only %s has %s (%s %s)%s", own->name, name,
                                 curve->type ? curve->type : "", curve->op ? curve->op : "",
                                 curve->collective ? "" : "; --collective can name it"));
        else if (own->report == comparison->base)
            add_note(comparison,
                     text_format("%s cannot be compared: BASE has %s ranks, and NEW %s", name,
                                 ranks_label(curve->ranks).text, ranks_label(near->ranks).text));
        free(name);
    }
}

static size_t timed_sizes(const struct curve *curve, size_t largest)
{
    size_t count = 0;
    for (size_t i = 0; i < curve->count; i++)
        count += curve->points[i].size <= largest && isfinite(curve->points[i].log_time);
    return count;
}

// accept ends a curve wherever it has levelled off.
static size_t largest_due(const struct report *report, const struct curve *curve)
{
    for (size_t i = 0; i < report->count; i++)
        if (!same_text(report->runs[i]->header.command, "accept"))
            return SIZE_MAX;
    return curve->points[curve->count - 1].size;
}

static void match_sizes(struct comparison *comparison, const struct side *side,
                        const struct curve *base, const struct curve *new)
{
    struct curve_change curve = {.name = curve_name_among(side->curves, side->count, base)};
    for (size_t a = 0, b = 0; a < base->count && b < new->count;) {
        const struct point *before = &base->points[a], *after = &new->points[b];
        if (before->size == after->size && isfinite(before->log_time + after->log_time))
            APPEND(curve.sizes, curve.count, (struct size_change){.base = *before, .new = *after});
        a += before->size <= after->size;
        b += after->size <= before->size;
    }
    comparison->lacking += timed_sizes(base, largest_due(comparison->new, new)) - curve.count;
    if (curve.count < base->count || curve.count < new->count)
        add_note(comparison,
                 text_format("%s: BASE has %zu size%s and NEW %zu, and both have a time for %zu",
                             curve.name, base->count, plural(base->count), new->count,
                             curve.count));
    if (!base->collective)
        add_note(comparison,
                 text_format("neither side names its collective; they are taken to be the same"));
    if (curve.count > 0)
        APPEND(comparison->curves, comparison->curve_count, curve);
    else
        free(curve.name);
}

static bool is_simulated(const struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        if (report->runs[i]->header.simulated)
            return true;
    return false;
}

static void merge_side(struct side *side, bool by_launch)
{
    for (size_t i = 0; i < side->report->count; i++) {
        const struct run *run = side->report->runs[i];
        curves_merge_in(&side->curves, &side->count, run->step_curves, run->step_curve_count,
                        by_launch);
        curves_merge_in(&side->curves, &side->count, run->curves, run->curve_count, by_launch);
    }
}

// Whether its runs repeat each other, rather than each measuring something else.
static bool has_several_launches(const struct report *report)
{
    struct side side = {.report = report};
    merge_side(&side, true);
    size_t curves = 0;
    for (size_t i = 0; i < report->count; i++)
        curves += report->runs[i]->curve_count + report->runs[i]->step_curve_count;
    curves_free(side.curves, side.count);
    return curves > 0 && curves >= 2 * side.count;
}

static void match_curves(struct comparison *comparison, bool by_launch)
{
    struct side sides[] = {{.name = "BASE", .report = comparison->base},
                           {.name = "NEW", .report = comparison->new}};
    if (is_simulated(comparison->base) != is_simulated(comparison->new)) {
        add_note(comparison, text_format("one side is simulated, and the other is not"));
        return;
    }
    for (struct side *side = sides; side < sides + 2; side++) {
        merge_side(side, by_launch);
        if (side->count == 0)
            add_note(comparison, text_format("%s has no results of collectives", side->name));
    }
    for (size_t i = 0; i < sides[0].count; i++) {
        const struct curve *new = find_like(&sides[1], &sides[0].curves[i], false);
        if (new)
            match_sizes(comparison, &sides[0], &sides[0].curves[i], new);
        else
            comparison->lacking += timed_sizes(&sides[0].curves[i], SIZE_MAX);
    }
    for (int i = 0; i < 2 && sides[0].count && sides[1].count; i++)
        note_unmatched(comparison, &sides[i], &sides[1 - i]);
    for (int i = 0; i < 2; i++)
        curves_free(sides[i].curves, sides[i].count);
}

static void note_status(struct comparison *comparison, const char *name,
                        const struct report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        const struct run *run = report->runs[i];
        if (run->status != STATUS_PASS)
            add_note(comparison, text_format("%s: %s is %s: %s", name, run->path,
                                             status_names[run->status], run->reason));
    }
    for (size_t i = 0; i < report->findings.count; i++) {
        const char *message = report->findings.each[i].message;
        add_note(comparison, text_format("%s: %.*s", name, (int)strcspn(message, "\n"), message));
    }
}

static enum status conclude(struct comparison *comparison, size_t sizes, size_t doubts)
{
    const size_t *counts = comparison->counts;
    char **headline = &comparison->headline;
    if (sizes == 0)
        text_append(headline, "the runs cannot be compared");
    else if (counts[SPEED_WORSE])
        text_append(headline, "a regression at %zu of %zu size%s", counts[SPEED_WORSE], sizes,
                    plural(sizes));
    else if (doubts)
        text_append(headline, "%zu of %zu size%s may have regressed; repeat the runs", doubts,
                    sizes, plural(sizes));
    else
        text_append(headline, "no regression in %zu size%s", sizes, plural(sizes));
    if (sizes > 0)
        text_append(headline, " (%zu better, %zu the same, %zu unsure)", counts[SPEED_BETTER],
                    counts[SPEED_SAME], counts[SPEED_UNSURE]);
    if (sizes > 0 && comparison->lacking)
        text_append(headline, "; NEW lacks %zu that BASE has", comparison->lacking);
    enum status base = comparison->base->status, new = comparison->new->status;
    if (new != STATUS_PASS || base != STATUS_PASS)
        text_append(headline, "; %s itself did not pass", new != STATUS_PASS ? "NEW" : "BASE");
    if (counts[SPEED_WORSE] || new == STATUS_FAIL)
        return STATUS_FAIL;
    bool is_sure = sizes > 0 && doubts == 0 && comparison->lacking == 0 && base == STATUS_PASS;
    return new != STATUS_PASS ? new : is_sure ? STATUS_PASS : STATUS_INCONCLUSIVE;
}

struct comparison compare_reports(const struct report *base, const struct report *new,
                                  double tolerance)
{
    struct comparison comparison = {.base = base, .new = new};
    note_status(&comparison, "BASE", base);
    note_status(&comparison, "NEW", new);
    // Launches differ more than the cycles within one do, so each is then a single repeat.
    struct change_params params = {.tolerance = tolerance,
                                   .several_launches =
                                       has_several_launches(base) || has_several_launches(new)};
    match_curves(&comparison, params.several_launches);
    list_differences(&comparison);
    for (size_t i = 0; i < comparison.curve_count; i++)
        params.sizes += comparison.curves[i].count;
    size_t doubts = 0;
    for (size_t i = 0; i < comparison.curve_count; i++) {
        struct curve_change *curve = &comparison.curves[i];
        doubts += judge_changes(curve, &params);
        for (size_t k = 0; k < curve->count; k++)
            comparison.counts[curve->sizes[k].verdict]++;
    }
    comparison.status = conclude(&comparison, params.sizes, doubts);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->curve_count; i++) {
        free(comparison->curves[i].name);
        free(comparison->curves[i].sizes);
    }
    for (size_t i = 0; i < comparison->difference_count; i++) {
        free(comparison->differences[i].name);
        free(comparison->differences[i].base);
        free(comparison->differences[i].new);
    }
    for (size_t i = 0; i < comparison->note_count; i++)
        free(comparison->notes[i]);
    free(comparison->curves);
    free(comparison->differences);
    free(comparison->notes);
    free(comparison->headline);
}
