#include "modes/soak/bandwidth_trend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"

// Tiny messages wander by this much on a healthy machine.
#define LATENCY_TOLERANCE 0.4
#define WHOLE_RECOVERY 0.95
enum { LEAST_SAMPLES = 6 }; // four for a baseline, and two to leave it

static double wide_tolerance(const struct trend *trend)
{
    return 1 - (1 - trend->tolerance) * (1 - trend->tolerance);
}

static void reset_tracks(struct trend *trend)
{
    trend->whole = (struct track){.level = level_new(trend->tolerance), .rank = NOBODY};
    for (size_t i = 0; i < trend->mix->count; i++)
        trend->tracks[i] = (struct track){.load = &trend->mix->loads[i],
                                          .level = level_new(wide_tolerance(trend)),
                                          .first = trend->tracks[i].first,
                                          .rank = NOBODY};
    trend->fresh_from = 0;
    trend->is_draw_judged = false;
}

struct trend trend_new(const struct mix *mix, struct events *events, double tolerance,
                       double lasting)
{
    bool has_bulk = false;
    for (size_t i = 0; i < mix->count; i++)
        has_bulk |= mix->loads[i].step.bytes >= BULK_BYTES;
    struct trend trend = {.mix = mix,
                          .events = events,
                          .tolerance = has_bulk ? tolerance : fmax(tolerance, LATENCY_TOLERANCE),
                          .lasting = lasting,
                          .tracks = NEW(struct track, mix->count),
                          .lowest_lasting = 1};
    trend.draws = level_new(trend.tolerance);
    reset_tracks(&trend);
    return trend;
}

void trend_free(struct trend *trend)
{
    free(trend->tracks);
}

void trend_add(struct trend *trend, size_t load, double median_seconds)
{
    struct track *track = &trend->tracks[load];
    track->latest = median_seconds;
    track->first = track->first > 0 ? track->first : median_seconds;
}

// A finding about the track's bandwidth, which goes on with `what`.
static struct finding about(const struct trend *trend, const struct track *track, const char *kind,
                            double t, double share)
{
    char *name = track->load ? load_name(trend->mix, track->load) : NULL;
    struct finding finding = finding_new(kind, "%s%sbusbw ", name ? name : "", name ? ": " : "");
    free(name);
    finding.t = t;
    finding.host = track->host;
    finding.rank = track->rank;
    finding.evidence = track->load ? load_to_json(track->load) : json_object();
    json_object_set_new(finding.evidence, "level", json_number(share));
    return finding;
}

static void tell_change(struct trend *trend, struct track *track, const struct change *change)
{
    static const char *const kinds[] = {[CHANGE_STEP_DOWN] = "step_down",
                                        [CHANGE_RECOVERED] = "recovered",
                                        [CHANGE_DRIFT] = "drift"};
    static const char *const verbs[] = {
        [CHANGE_STEP_DOWN] = "fell", [CHANGE_RECOVERED] = "rose", [CHANGE_DRIFT] = "sank slowly"};
    bool rose = change->kind == CHANGE_RECOVERED;
    bool is_partial = rose && (change->is_partial || change->to < WHOLE_RECOVERY);
    if (!rose) {
        // It may have another cause than the loss before it.
        track->host = NULL;
        track->rank = NOBODY;
        trend->wants_diagnosis |= track->has_lasted;
        trend->steps_down++;
    }
    struct finding finding = about(trend, track, kinds[change->kind], change->t, change->to);
    text_append(&finding.message, "%s from %.0f%% to %.0f%% of the baseline%s", verbs[change->kind],
                100 * change->from, 100 * change->to,
                is_partial ? "; the recovery is partial" : "");
    if (finding.host)
        text_append(&finding.message, "; host %s was at fault", finding.host);
    json_object_set_new(finding.evidence, "from", json_number(change->from));
    if (rose)
        json_object_set_new(finding.evidence, "partial", json_boolean(is_partial));
    events_add(trend->events, finding);
    track->is_told = level_is_lost(&track->level);
    track->has_lasted &= track->is_told;
}

static void note_lasting(struct trend *trend, struct track *track, double now)
{
    double share = level_share(&track->level);
    if (track->has_lasted)
        trend->lowest_lasting = fmin(trend->lowest_lasting, share);
    if (!track->is_told || track->has_lasted || now - track->since < trend->lasting)
        return;
    track->has_lasted = trend->wants_diagnosis = true;
    trend->lasting_losses++;
    trend->lowest_lasting = fmin(trend->lowest_lasting, share);
    struct finding finding = about(trend, track, "lasting_loss", track->since, share);
    text_append(&finding.message, "has been low for %s, and is at %.0f%% of the baseline",
                duration_label(now - track->since).text, 100 * share);
    events_add(trend->events, finding);
}

// A drift's start is an estimate, and may lie far back: it lasts from when it is seen.
static void follow_whole(struct trend *trend, double t, double value, double now)
{
    struct track *whole = &trend->whole;
    struct change change = level_add(&whole->level, t, value);
    if (change.kind != CHANGE_NONE && !whole->is_told)
        whole->since = change.kind == CHANGE_DRIFT ? t : change.t;
    if (change.kind != CHANGE_NONE)
        tell_change(trend, whole, &change);
    note_lasting(trend, whole, now);
}

// One collective's loss is diluted in the whole, and is told only while the whole shows none.
static void follow_load(struct trend *trend, struct track *track, double t, double now)
{
    struct change change = level_add(&track->level, t, track->first / track->latest);
    bool alone = level_is_lost(&track->level) && !level_is_lost(&trend->whole.level);
    track->is_told &= track->has_lasted || !trend->whole.is_told; // or it would be diagnosed twice
    track->alone = alone ? track->alone + 1 : 0;
    if (track->is_told && change.kind != CHANGE_NONE) {
        tell_change(trend, track, &change);
    } else if (!track->is_told && track->alone >= 2) {
        track->since = t;
        tell_change(trend, track,
                    &(struct change){CHANGE_STEP_DOWN, level_lost_since(&track->level), 1,
                                     level_share(&track->level), false});
    }
    note_lasting(trend, track, now);
}

// One slow draw may only have longer paths. Draws that stay slow are a loss.
static void judge_draw(struct trend *trend, double t)
{
    double baseline = level_baseline(&trend->whole.level);
    trend->is_draw_judged = true;
    trend->best_draw = fmax(trend->best_draw, baseline);
    struct change change = level_add(&trend->draws, t, baseline);
    bool lasts = change.kind == CHANGE_STEP_DOWN || change.kind == CHANGE_DRIFT;
    double share = lasts ? change.to : baseline / trend->best_draw;
    if (!lasts && share >= 1 - wide_tolerance(trend))
        return;
    struct finding finding =
        about(trend, &trend->whole, lasts ? "lasting_loss" : "slow_group", t, share);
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
    struct track *last = trend->tracks + trend->mix->count;
    for (const struct track *track = trend->tracks; track < last; track++) {
        if (track->load->sets_level && track->latest == 0)
            return;
        sum += track->load->sets_level ? track->first / track->latest : 0;
        count += track->load->sets_level;
    }
    trend->samples++;
    follow_whole(trend, trend->fresh_from, sum / count, end);
    for (struct track *track = trend->tracks; track < last; track++) {
        if (track->load->sets_level && count > 1)
            follow_load(trend, track, trend->fresh_from, end);
        track->latest = 0;
    }
    if (!trend->is_draw_judged && level_baseline(&trend->whole.level) > 0)
        judge_draw(trend, trend->fresh_from);
    trend->fresh_from = 0;
}

void trend_new_draw(struct trend *trend)
{
    reset_tracks(trend);
}

void trend_explain(struct trend *trend, const struct diagnosis *diagnosis)
{
    const struct finding *suspect = NULL;
    size_t suspects = 0;
    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct finding *finding = &diagnosis->findings[i];
        if (strcmp(finding->kind, "slow_host") == 0 || strcmp(finding->kind, "slow_device") == 0) {
            suspect = finding;
            suspects++;
        }
    }
    for (size_t i = 0; suspects == 1 && i <= trend->mix->count; i++) {
        struct track *track = i < trend->mix->count ? &trend->tracks[i] : &trend->whole;
        if (track->is_told) {
            track->host = suspect->host;
            track->rank = suspect->rank;
        }
    }
    trend->wants_diagnosis = false;
}

bool trend_was_judged(const struct trend *trend)
{
    return trend->samples >= LEAST_SAMPLES;
}

bool trend_is_lost(const struct trend *trend)
{
    bool is_lost = trend->whole.is_told;
    for (size_t i = 0; i < trend->mix->count; i++)
        is_lost |= trend->tracks[i].is_told;
    return is_lost;
}

bool trend_is_undecided(const struct trend *trend)
{
    bool undecided = trend->whole.is_told && !trend->whole.has_lasted;
    for (size_t i = 0; i < trend->mix->count; i++)
        undecided |= trend->tracks[i].is_told && !trend->tracks[i].has_lasted;
    return undecided;
}

double trend_share(const struct trend *trend)
{
    return level_baseline(&trend->whole.level) > 0 ? level_share(&trend->whole.level) : NAN;
}
