#include "modes/soak/bandwidth_trend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"

// Tiny messages wander by this much on a healthy machine.
#define LATENCY_TOLERANCE 0.4
#define WHOLE_RECOVERY 0.95
enum { MIN_SAMPLES = 6 }; // four for a baseline, and two to leave it

static double wide_tolerance(const struct trend *trend)
{
    return 1 - (1 - trend->tolerance) * (1 - trend->tolerance);
}

static void reset_load_trends(struct trend *trend)
{
    trend->whole = (struct load_trend){.level = changepoint_new(trend->tolerance), .rank = NOBODY};
    for (size_t i = 0; i < trend->load_set->count; i++)
        trend->load_trends[i] = (struct load_trend){.load = &trend->load_set->loads[i],
                                                    .level = changepoint_new(wide_tolerance(trend)),
                                                    .first = trend->load_trends[i].first,
                                                    .rank = NOBODY};
    trend->fresh_from = 0;
    trend->is_draw_judged = false;
}

struct trend trend_new(const struct load_set *load_set, struct events *events, double tolerance,
                       double lasting)
{
    bool has_bulk = false;
    for (size_t i = 0; i < load_set->count; i++)
        has_bulk |= load_set->loads[i].test.bytes >= BULK_BYTES;
    struct trend trend = {.load_set = load_set,
                          .events = events,
                          .tolerance = has_bulk ? tolerance : fmax(tolerance, LATENCY_TOLERANCE),
                          .lasting = lasting,
                          .load_trends = NEW(struct load_trend, load_set->count),
                          .lowest_lasting = 1};
    trend.draws = changepoint_new(trend.tolerance);
    reset_load_trends(&trend);
    return trend;
}

void trend_free(struct trend *trend)
{
    free(trend->load_trends);
}

void trend_add(struct trend *trend, size_t load, double median_seconds)
{
    struct load_trend *load_trend = &trend->load_trends[load];
    load_trend->latest = median_seconds;
    load_trend->first = load_trend->first > 0 ? load_trend->first : median_seconds;
}

// A finding about the track's bandwidth, which goes on with `what`.
static struct finding about(const struct trend *trend, const struct load_trend *load_trend,
                            enum finding_kind kind, double t, double share)
{
    char *name = load_trend->load ? load_name(trend->load_set, load_trend->load) : NULL;
    struct finding finding = finding_new(kind, "%s%sbusbw ", name ? name : "", name ? ": " : "");
    free(name);
    finding.t = t;
    finding.host = load_trend->host;
    finding.rank = load_trend->rank;
    finding.evidence = load_trend->load ? load_to_json(load_trend->load) : json_object();
    json_object_set_new(finding.evidence, "level", json_number(share));
    return finding;
}

static void report_change(struct trend *trend, struct load_trend *load_trend,
                          const struct change *change)
{
    static const enum finding_kind kinds[] = {[CHANGE_STEP_DOWN] = FINDING_STEP_DOWN,
                                              [CHANGE_RECOVERED] = FINDING_RECOVERED,
                                              [CHANGE_DRIFT] = FINDING_DRIFT};
    static const char *const verbs[] = {
        [CHANGE_STEP_DOWN] = "fell", [CHANGE_RECOVERED] = "rose", [CHANGE_DRIFT] = "sank slowly"};
    bool rose = change->kind == CHANGE_RECOVERED;
    bool is_partial = rose && (change->is_partial || change->to < WHOLE_RECOVERY);
    if (!rose) {
        // It may have another cause than the loss before it.
        load_trend->host = NULL;
        load_trend->rank = NOBODY;
        trend->wants_diagnosis |= load_trend->has_lasted;
        trend->steps_down++;
    }
    struct finding finding = about(trend, load_trend, kinds[change->kind], change->t, change->to);
    text_append(&finding.message, "%s from %.0f%% to %.0f%% of the baseline%s", verbs[change->kind],
                100 * change->from, 100 * change->to,
                is_partial ? "; the recovery is partial" : "");
    if (finding.host)
        text_append(&finding.message, "; host %s was at fault", finding.host);
    json_object_set_new(finding.evidence, "from", json_number(change->from));
    if (rose)
        json_object_set_new(finding.evidence, "partial", json_boolean(is_partial));
    events_add(trend->events, finding);
    load_trend->is_reported = changepoint_is_lost(&load_trend->level);
    load_trend->has_lasted &= load_trend->is_reported;
}

static void note_lasting(struct trend *trend, struct load_trend *load_trend, double now)
{
    double share = changepoint_share(&load_trend->level);
    if (load_trend->has_lasted)
        trend->lowest_lasting = fmin(trend->lowest_lasting, share);
    if (!load_trend->is_reported || load_trend->has_lasted ||
        now - load_trend->since < trend->lasting)
        return;
    load_trend->has_lasted = trend->wants_diagnosis = true;
    trend->lasting_losses++;
    trend->lowest_lasting = fmin(trend->lowest_lasting, share);
    struct finding finding =
        about(trend, load_trend, FINDING_LASTING_LOSS, load_trend->since, share);
    text_append(&finding.message, "has been low for %s, and is at %.0f%% of the baseline",
                duration_label(now - load_trend->since).text, 100 * share);
    events_add(trend->events, finding);
}

// A drift's start is an estimate, and may lie far back: it lasts from when it is seen.
static void follow_whole(struct trend *trend, double t, double value, double now)
{
    struct load_trend *whole = &trend->whole;
    struct change change = changepoint_add(&whole->level, t, value);
    if (change.kind != CHANGE_NONE && !whole->is_reported)
        whole->since = change.kind == CHANGE_DRIFT ? t : change.t;
    if (change.kind != CHANGE_NONE)
        report_change(trend, whole, &change);
    note_lasting(trend, whole, now);
}

// One collective's loss is diluted in the whole, and is told only while the whole shows none.
static void follow_load(struct trend *trend, struct load_trend *load_trend, double t, double now)
{
    struct change change =
        changepoint_add(&load_trend->level, t, load_trend->first / load_trend->latest);
    bool alone =
        changepoint_is_lost(&load_trend->level) && !changepoint_is_lost(&trend->whole.level);
    load_trend->is_reported &=
        load_trend->has_lasted || !trend->whole.is_reported; // or it would be diagnosed twice
    load_trend->alone = alone ? load_trend->alone + 1 : 0;
    if (load_trend->is_reported && change.kind != CHANGE_NONE) {
        report_change(trend, load_trend, &change);
    } else if (!load_trend->is_reported && load_trend->alone >= 2) {
        load_trend->since = t;
        report_change(trend, load_trend,
                      &(struct change){CHANGE_STEP_DOWN, changepoint_lost_since(&load_trend->level),
                                       1, changepoint_share(&load_trend->level), false});
    }
    note_lasting(trend, load_trend, now);
}

// One slow draw may only have longer paths. Draws that stay slow are a loss.
static void judge_draw(struct trend *trend, double t)
{
    double baseline = changepoint_baseline(&trend->whole.level);
    trend->is_draw_judged = true;
    trend->best_draw = fmax(trend->best_draw, baseline);
    struct change change = changepoint_add(&trend->draws, t, baseline);
    bool lasts = change.kind == CHANGE_STEP_DOWN || change.kind == CHANGE_DRIFT;
    double share = lasts ? change.to : baseline / trend->best_draw;
    if (!lasts && share >= 1 - wide_tolerance(trend))
        return;
    struct finding finding =
        about(trend, &trend->whole, lasts ? FINDING_LASTING_LOSS : FINDING_SLOW_GROUP, t, share);
    text_append(&finding.message, "with %s is %.0f%% of what earlier groups reached",
                lasts ? "several draws in a row" : "these groups", 100 * share);
    events_add(trend->events, finding);
    trend->wants_diagnosis = true;
    trend->lasting_losses += lasts;
    trend->lowest_lasting = fmin(trend->lowest_lasting, lasts ? share : 1);
}

// A sample needs a fresh time from each load, or one slow operation would count in several.
void trend_close_window(struct trend *trend, double start, double end)
{
    double sum = 0, count = 0;
    trend->fresh_from = trend->fresh_from > 0 ? trend->fresh_from : start;
    struct load_trend *last = trend->load_trends + trend->load_set->count;
    for (const struct load_trend *load_trend = trend->load_trends; load_trend < last;
         load_trend++) {
        if (load_trend->load->sets_level && load_trend->latest == 0)
            return;
        sum += load_trend->load->sets_level ? load_trend->first / load_trend->latest : 0;
        count += load_trend->load->sets_level;
    }
    trend->samples++;
    follow_whole(trend, trend->fresh_from, sum / count, end);
    for (struct load_trend *load_trend = trend->load_trends; load_trend < last; load_trend++) {
        if (load_trend->load->sets_level && count > 1)
            follow_load(trend, load_trend, trend->fresh_from, end);
        load_trend->latest = 0;
    }
    if (!trend->is_draw_judged && changepoint_baseline(&trend->whole.level) > 0)
        judge_draw(trend, trend->fresh_from);
    trend->fresh_from = 0;
}

void trend_new_draw(struct trend *trend)
{
    reset_load_trends(trend);
}

void trend_explain(struct trend *trend, const struct diagnosis *diagnosis)
{
    const struct finding *suspect = NULL;
    size_t suspects = 0;
    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct finding *finding = &diagnosis->findings[i];
        if (finding->kind == FINDING_SLOW_HOST || finding->kind == FINDING_SLOW_DEVICE) {
            suspect = finding;
            suspects++;
        }
    }
    for (size_t i = 0; suspects == 1 && i <= trend->load_set->count; i++) {
        struct load_trend *load_trend =
            i < trend->load_set->count ? &trend->load_trends[i] : &trend->whole;
        if (load_trend->is_reported) {
            load_trend->host = suspect->host;
            load_trend->rank = suspect->rank;
        }
    }
    trend->wants_diagnosis = false;
}

bool trend_was_judged(const struct trend *trend)
{
    return trend->samples >= MIN_SAMPLES;
}

bool trend_is_lost(const struct trend *trend)
{
    bool is_lost = trend->whole.is_reported;
    for (size_t i = 0; i < trend->load_set->count; i++)
        is_lost |= trend->load_trends[i].is_reported;
    return is_lost;
}

bool trend_is_undecided(const struct trend *trend)
{
    bool undecided = trend->whole.is_reported && !trend->whole.has_lasted;
    for (size_t i = 0; i < trend->load_set->count; i++)
        undecided |= trend->load_trends[i].is_reported && !trend->load_trends[i].has_lasted;
    return undecided;
}

double trend_share(const struct trend *trend)
{
    return changepoint_baseline(&trend->whole.level) > 0 ? changepoint_share(&trend->whole.level)
                                                         : NAN;
}
