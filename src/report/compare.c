#include "report/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "report/compare_speeds.h"
#include "report/curves.h"

enum { MAX_NOTES = 20 };

// The runs of one setup, as repeats of each other.
struct pool {
    const struct setup *setup;
    struct curve *curves;
    size_t count;
};

struct side {
    const char *name;
    const struct report *report;
    struct pool *pools;
    size_t count, curve_count;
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

static const struct curve *find_like(const struct pool *pool, const struct curve *curve,
                                     bool any_ranks)
{
    for (size_t i = 0; i < pool->count; i++) {
        struct curve key = *curve;
        key.ranks = any_ranks ? pool->curves[i].ranks : key.ranks;
        if (curves_are_alike(&pool->curves[i], &key))
            return &pool->curves[i];
    }
    return NULL;
}

// Of the pools that have such a curve, the one whose settings are nearest to `own`; or NULL.
static const struct pool *find_nearest(const struct side *side, const struct pool *own,
                                       const struct curve *curve, bool any_ranks)
{
    const struct pool *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < side->count && least > 0; i++) {
        const struct pool *pool = &side->pools[i];
        size_t distance =
            find_like(pool, curve, any_ranks) ? setup_distance(own->setup, pool->setup) : SIZE_MAX;
        nearest = distance < least ? pool : nearest;
        least = min_size(distance, least);
    }
    return nearest;
}

// Two pools are compared in a curve if each is the other's nearest.
static const struct pool *find_partner(const struct side *own, const struct side *other,
                                       const struct pool *pool, const struct curve *curve)
{
    const struct pool *partner = find_nearest(other, pool, curve, false);
    return partner && find_nearest(own, partner, curve, false) == pool ? partner : NULL;
}

static char *name_of(const struct pool *pool, const struct curve *curve)
{
    char *name = curve_name_among(pool->curves, pool->count, curve);
    if (pool->setup->label)
        text_append(&name, ", with %s", pool->setup->label);
    return name;
}

static struct label ranks_label(int ranks)
{
    struct label label = {"an unknown number of"};
    if (ranks)
        snprintf(label.text, sizeof label.text, "%d", ranks);
    return label;
}

static void note_unmatched(struct comparison *comparison, const struct side *own,
                           const struct side *other, const struct pool *pool)
{
    for (size_t i = 0; i < pool->count; i++) {
        const struct curve *curve = &pool->curves[i];
        if (find_partner(own, other, pool, curve))
            continue;
        const struct pool *nearest = find_nearest(other, pool, curve, true);
        const struct curve *near = nearest ? find_like(nearest, curve, true) : NULL;
        char *name = name_of(pool, curve);
        if (!near || near->ranks == curve->ranks)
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

// accept ends a curve wherever it has levelled off.
static size_t largest_due(const struct report *report, const struct curve *curve)
{
    for (size_t i = 0; i < report->count; i++)
        if (!same_text(report->runs[i]->header.command, "accept"))
            return SIZE_MAX;
    return curve->points[curve->count - 1].size;
}

static void match_sizes(struct comparison *comparison, const struct pool *pool,
                        const struct curve *base, const struct curve *new)
{
    struct curve_change curve = {.name = name_of(pool, base)};
    for (size_t a = 0, b = 0; a < base->count && b < new->count;) {
        const struct point *before = &base->points[a], *after = &new->points[b];
        if (before->size == after->size && isfinite(before->log_time + after->log_time))
            APPEND(curve.sizes, curve.count, (struct size_change){.base = *before, .new = *after});
        a += before->size <= after->size;
        b += after->size <= before->size;
    }
    comparison->lacking += curve_timed_sizes(base, largest_due(comparison->new, new)) - curve.count;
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

static struct side side_of(const char *name, const struct report *report, bool by_launch)
{
    struct side side = {name, report, NEW(struct pool, report->setups.count), report->setups.count,
                        0};
    for (size_t i = 0; i < report->count; i++) {
        const struct run *run = report->runs[i];
        struct pool *pool = &side.pools[run->setup];
        pool->setup = &report->setups.each[run->setup];
        side.curve_count -= pool->count;
        curves_merge_in(&pool->curves, &pool->count, run->step_curves, run->step_curve_count,
                        by_launch);
        curves_merge_in(&pool->curves, &pool->count, run->curves, run->curve_count, by_launch);
        side.curve_count += pool->count;
    }
    return side;
}

static void side_free(struct side *side)
{
    for (size_t i = 0; i < side->count; i++)
        curves_free(side->pools[i].curves, side->pools[i].count);
    free(side->pools);
}

// Whether its runs repeat each other, rather than each measuring something else.
static bool has_several_launches(const struct report *report)
{
    struct side side = side_of("", report, true);
    size_t curves = 0;
    for (size_t i = 0; i < report->count; i++)
        curves += report->runs[i]->curve_count + report->runs[i]->step_curve_count;
    side_free(&side);
    return curves > 0 && curves >= 2 * side.curve_count;
}

static void match_pool(struct comparison *comparison, const struct side sides[2],
                       const struct pool *pool, double tolerance)
{
    const struct pool *last = NULL;
    for (size_t i = 0; i < pool->count; i++) {
        const struct curve *curve = &pool->curves[i];
        const struct pool *partner = find_partner(&sides[0], &sides[1], pool, curve);
        if (!partner) {
            comparison->lacking += curve_timed_sizes(curve, SIZE_MAX);
            continue;
        }
        match_sizes(comparison, pool, curve, find_like(partner, curve, false));
        if (partner != last)
            compare_by_host(comparison, pool->setup, partner->setup, tolerance);
        last = partner;
    }
}

static void match_curves(struct comparison *comparison, const struct change_params *params)
{
    if (is_simulated(comparison->base) != is_simulated(comparison->new)) {
        add_note(comparison, text_format("one side is simulated, and the other is not"));
        return;
    }
    struct side sides[] = {side_of("BASE", comparison->base, params->several_launches),
                           side_of("NEW", comparison->new, params->several_launches)};
    for (size_t i = 0; i < sides[0].count; i++)
        match_pool(comparison, sides, &sides[0].pools[i], params->tolerance);
    for (int own = 0; own < 2; own++) {
        if (sides[own].curve_count == 0)
            add_note(comparison, text_format("%s has no results of collectives", sides[own].name));
        for (size_t i = 0; sides[!own].curve_count > 0 && i < sides[own].count; i++)
            note_unmatched(comparison, &sides[own], &sides[!own], &sides[own].pools[i]);
    }
    side_free(&sides[0]);
    side_free(&sides[1]);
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
    for (size_t i = 0; i < report->side_file_count; i++)
        add_note(comparison, text_format("%s: skipped %s: %s", name, report->side_files[i].path,
                                         report->side_files[i].reason));
}

static char *describe_sizes(const struct comparison *comparison, size_t sizes, struct doubts doubts,
                            bool is_sure)
{
    const size_t *counts = comparison->counts;
    if (sizes == 0)
        return text_copy("the runs cannot be compared");
    char *text =
        counts[SPEED_WORSE] ? text_format("a regression at %zu of %zu size%s", counts[SPEED_WORSE],
                                          sizes, plural(sizes))
        : doubts.slower     ? text_format("%zu of %zu size%s may have regressed; repeat the runs",
                                          doubts.slower, sizes, plural(sizes))
        : doubts.noisy
            ? text_format("the noise could hide a loss at %zu of %zu size%s; repeat the runs",
                          doubts.noisy, sizes, plural(sizes))
        : is_sure ? text_format("no regression in %zu size%s", sizes, plural(sizes))
                  : text_format("%zu size%s compared", sizes, plural(sizes));
    text_append(&text, " (%zu better, %zu the same, %zu unsure)", counts[SPEED_BETTER],
                counts[SPEED_SAME], counts[SPEED_UNSURE]);
    if (comparison->lacking)
        text_append(&text, "; NEW lacks %zu that BASE has", comparison->lacking);
    return text;
}

static void conclude(struct comparison *comparison, size_t sizes, struct doubts doubts)
{
    struct verdict verdict = {0};
    for (size_t i = 0; i < comparison->findings.count; i++)
        verdict_add_finding(&verdict, &comparison->findings.each[i]);
    if (verdict.status != STATUS_PASS)
        text_append(&comparison->headline, "%s; over all hosts, ", verdict.reason);
    enum status base = comparison->base->status, new = comparison->new->status;
    verdict_add_ending(&verdict, comparison->counts[SPEED_WORSE] ? STATUS_FAIL : new, NULL);
    if (sizes == 0 || doubts.slower || doubts.noisy || comparison->lacking || base != STATUS_PASS)
        verdict_add_ending(&verdict, STATUS_INCONCLUSIVE, NULL);
    comparison->status = verdict.status;
    char *text = describe_sizes(comparison, sizes, doubts, verdict.status == STATUS_PASS);
    text_append(&comparison->headline, "%s", text);
    free(text);
    if (new != STATUS_PASS || base != STATUS_PASS)
        text_append(&comparison->headline, "; %s itself did not pass",
                    new != STATUS_PASS ? "NEW" : "BASE");
}

struct comparison compare_reports(const struct report *base, const struct report *new,
                                  double tolerance)
{
    struct comparison comparison = {.base = base, .new = new};
    note_status(&comparison, "NEW", new);
    note_status(&comparison, "BASE", base);
    // Launches differ more than the cycles within one do, so each is then a single repeat.
    struct change_params params = {.tolerance = tolerance,
                                   .several_launches =
                                       has_several_launches(base) || has_several_launches(new)};
    match_curves(&comparison, &params);
    list_differences(&comparison);
    for (size_t i = 0; i < comparison.curve_count; i++)
        params.sizes += comparison.curves[i].count;
    struct doubts doubts = {0};
    for (size_t i = 0; i < comparison.curve_count; i++) {
        struct curve_change *curve = &comparison.curves[i];
        judge_changes(curve, &params, &doubts);
        for (size_t k = 0; k < curve->count; k++)
            comparison.counts[curve->sizes[k].verdict]++;
    }
    conclude(&comparison, params.sizes, doubts);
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
    findings_free(&comparison->findings);
    free(comparison->curves);
    free(comparison->differences);
    free(comparison->notes);
    free(comparison->headline);
}
