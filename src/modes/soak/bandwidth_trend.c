#include "modes/soak/bandwidth_trend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"

#define WHOLE_RECOVERY 0.95
enum { MIN_SAMPLES = 6 }; // four for a baseline, and two to leave it
enum { MIN_FRESH = 2, DOUBTFUL_FRESH = 4, MAX_FRESH = 32, RETURN_SAMPLES = 8 };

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
                          .first_draw = NEW(struct load_trend, load_set->count + 1),
                          .is_first_draw = true,
                          .lowest_lasting = 1};
    reset_load_trends(&trend);
    return trend;
}

void trend_free(struct trend *trend)
{
    free(trend->load_trends);
    free(trend->first_draw);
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
        trend->wants_diagnosis |= load_trend->is_old;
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
    load_trend->is_old &= load_trend->is_reported;
    load_trend->fresh_count = 0;
}

static void add_fresh(struct load_trend *load_trend, double value)
{
    load_trend->fresh_count = fmin(load_trend->fresh_count + 1, MAX_FRESH);
    load_trend->fresh_mean += (value - load_trend->fresh_mean) / load_trend->fresh_count;
}

// Noise raises an alarm now and then, so only the samples that came after it can confirm it.
static bool is_confirmed(struct trend *trend, const struct load_trend *load_trend)
{
    const struct changepoint *level = &load_trend->level;
    double share = load_trend->fresh_mean / changepoint_baseline(level);
    double excess = 1 - share - level->tolerance;
    trend->is_in_doubt |= excess > 0 && load_trend->fresh_count >= DOUBTFUL_FRESH;
    return load_trend->fresh_count >= MIN_FRESH &&
           excess > share * changepoint_loss_margin(level, load_trend->fresh_count);
}

static void note_lasting(struct trend *trend, struct load_trend *load_trend, double now)
{
    double share = changepoint_share(&load_trend->level);
    if (load_trend->has_lasted)
        trend->lowest_lasting = fmin(trend->lowest_lasting, share);
    if (!load_trend->is_reported || load_trend->has_lasted ||
        now - load_trend->since < trend->lasting)
        return;
    bool confirmed = is_confirmed(trend, load_trend);
    if (!load_trend->is_old && (confirmed || load_trend->fresh_count >= DOUBTFUL_FRESH))
        load_trend->is_old = trend->wants_diagnosis = true;
    if (!confirmed)
        return;
    load_trend->has_lasted = true;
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
    add_fresh(whole, value);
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
    double value = load_trend->first / load_trend->latest;
    add_fresh(load_trend, value);
    struct change change = changepoint_add(&load_trend->level, t, value);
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

// A slow draw may only have longer routes. A diagnosis tells whether one part is at fault, and the
// first groups whether all have slowed.
static void judge_draw(struct trend *trend, double t)
{
    double level = trend->draw_sum / trend->draw_samples;
    trend->is_draw_judged = true;
    trend->best_draw = fmax(trend->best_draw, level);
    double share = level / trend->best_draw;
    if (share >= 1 - trend->tolerance)
        return;
    struct finding finding = about(trend, &trend->whole, FINDING_SLOW_GROUP, t, share);
    finding.severity = SEVERITY_NOTE;
    text_append(&finding.message,
                "with these groups is %.0f%% of what others reached; their routes may be longer",
                100 * share);
    events_add(trend->events, finding);
    trend->wants_diagnosis = true;
    trend->wants_first_draw = trend->lasting_losses == 0;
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
    trend->draw_samples++;
    trend->draw_sum += sum / count;
    follow_whole(trend, trend->fresh_from, sum / count, end);
    for (struct load_trend *load_trend = trend->load_trends; load_trend < last; load_trend++) {
        if (load_trend->load->sets_level && count > 1)
            follow_load(trend, load_trend, trend->fresh_from, end);
        load_trend->latest = 0;
    }
    if (!trend->is_draw_judged && trend->draw_samples >= MIN_SAMPLES)
        judge_draw(trend, trend->fresh_from);
    trend->fresh_from = 0;
}

void trend_new_draw(struct trend *trend, bool is_first)
{
    size_t count = trend->load_set->count;
    if (trend->is_first_draw) {
        memcpy(trend->first_draw, trend->load_trends, count * sizeof *trend->load_trends);
        trend->first_draw[count] = trend->whole;
    }
    if (is_first) {
        memcpy(trend->load_trends, trend->first_draw, count * sizeof *trend->load_trends);
        trend->whole = trend->first_draw[count];
    } else {
        reset_load_trends(trend);
    }
    trend->is_first_draw = trend->is_draw_judged = is_first;
    trend->wants_first_draw = false;
    trend->fresh_from = trend->draw_sum = trend->draw_samples = 0;
}

bool trend_draw_is_unchanged(const struct trend *trend)
{
    return trend->draw_samples >= RETURN_SAMPLES &&
           trend->draw_sum / trend->draw_samples >=
               (1 - trend->tolerance / 2) * changepoint_baseline(&trend->whole.level);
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

static bool is_undecided(const struct load_trend *load_trend)
{
    return load_trend->is_reported && !load_trend->has_lasted &&
           (!load_trend->is_old || load_trend->fresh_count < MAX_FRESH);
}

bool trend_is_undecided(const struct trend *trend)
{
    bool undecided = is_undecided(&trend->whole);
    for (size_t i = 0; i < trend->load_set->count; i++)
        undecided |= is_undecided(&trend->load_trends[i]);
    return undecided;
}

double trend_share(const struct trend *trend)
{
    return changepoint_baseline(&trend->whole.level) > 0 ? changepoint_share(&trend->whole.level)
                                                         : NAN;
}
