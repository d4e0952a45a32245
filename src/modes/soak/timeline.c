#include "modes/soak/timeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"

#define DEFAULT_LOSS_PERCENT 10
// An operation this short feels what ran before it.
#define SHORT_OPERATION 1e-3

struct timeline *timeline_new(const struct session *session, const struct mix *mix,
                              const struct criteria *criteria)
{
    struct timeline *timeline = NEW(struct timeline, 1);
    timeline->session = timeline->events.session = session;
    timeline->mix = mix;
    timeline->figures = NEW(struct load_figures, mix->count);
    timeline->jolts = jolts_new(mix, &timeline->events, &timeline->trend);
    timeline->trend =
        trend_new(mix, &timeline->events,
                  criteria_limit(criteria, CRITERION_LOSS, DEFAULT_LOSS_PERCENT) / 100,
                  session->options->soak.lasting);
    timeline->started = timeline->window_start = timeline->counted_until =
        recorder_time(session->recorder);
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    jolts_free(&timeline->jolts);
    trend_free(&timeline->trend);
    free(timeline->totals.where);
    free(timeline->figures);
    free(timeline);
}

static void add_counts(struct timeline *timeline, size_t load, const struct laps *laps)
{
    struct load_figures *figures = &timeline->figures[load];
    figures->ops += laps->count;
    figures->verified += laps->verified;
    figures->wrong += laps->wrong;
    timeline->ops += laps->count;
    timeline->verified += laps->verified;
    timeline->wrong += laps->wrong;
}

void timeline_count(struct timeline *timeline, size_t load, const struct laps *laps)
{
    add_counts(timeline, load, laps);
    jolts_skip(&timeline->jolts, load, laps->count);
}

// A majority vote, weighted by time. A rank that was away counts rather than one that it delayed.
static void vote(struct load_figures *figures, const struct lap *lap)
{
    int absentee = lap_absentee(lap, lap->slowest);
    int rank = absentee == NOBODY ? lap->last_rank : absentee;
    figures->lead += rank == figures->last_rank ? lap->slowest : -lap->slowest;
    if (figures->lead < 0) {
        figures->last_rank = rank;
        figures->lead = -figures->lead;
    }
}

void timeline_add(struct timeline *timeline, size_t load, struct laps *laps, double chores)
{
    struct load_figures *figures = &timeline->figures[load];
    add_counts(timeline, load, laps);
    laps->each->cycle = fmax(laps->each->cycle - chores, laps->each->slowest);
    double t = recorder_time(timeline->session->recorder);
    for (size_t i = 0; i < laps->count; i++)
        t -= laps->each[i].cycle;
    for (const struct lap *lap = laps->each; lap < laps->each + laps->count; lap++) {
        histogram_add(&figures->all, lap->slowest);
        histogram_add(&figures->window, lap->slowest);
        figures->last_time = lap->slowest;
        figures->mean_sum += lap->mean;
        figures->fastest_sum += lap->fastest;
        timeline->busy += lap->slowest;
        vote(figures, lap);
        t += lap->cycle;
        bool is_short = timeline->jolts.delays[load].time.median < SHORT_OPERATION;
        jolts_add(&timeline->jolts, load, lap, t, lap == laps->each && (chores > 0 || is_short));
    }
}

void timeline_add_counters(struct timeline *timeline, const struct movement *moved,
                           struct watch_totals totals)
{
    double now = recorder_time(timeline->session->recorder);
    movement_add(&timeline->moved, moved);
    movement_add(&timeline->unwritten, moved);
    events_note_counters(&timeline->events, moved, timeline->counted_until, now);
    timeline->counted_until = now;
    free(timeline->totals.where);
    timeline->totals = totals;
    timeline->totals.where = text_copy(totals.where);
}

static void sum_up_window(struct load_figures *figures, const struct load *load)
{
    const struct histogram *window = &figures->window;
    figures->latest.busbw = load_busbw(load, window->sum / (double)window->count);
    figures->latest.p50 = histogram_quantile(window, 0.5);
    figures->latest.p99 = histogram_quantile(window, 0.99);
    figures->latest.most = window->most;
    if (figures->all.count == window->count || figures->latest.busbw < figures->lowest_busbw)
        figures->lowest_busbw = figures->latest.busbw;
}

static void write_window(const struct timeline *timeline, size_t load, json_t *shared)
{
    const struct load_figures *figures = &timeline->figures[load];
    json_t *record = json_pack("{ss}", "record", "window");
    json_object_update_new(record, load_to_json(&timeline->mix->loads[load]));
    // clang-format off
    json_object_update_new(record, json_pack("{sI so so so so si so}",
        "ops", (json_int_t)figures->window.count,
        "busbw", json_number(figures->latest.busbw),
        "p50_us", json_number(1e6 * figures->latest.p50),
        "p99_us", json_number(1e6 * figures->latest.p99),
        "max_us", json_number(1e6 * figures->latest.most),
        "waited_for", figures->last_rank,
        "waited_for_host", json_text(job_host_of_rank(&timeline->session->job, figures->last_rank))));
    // clang-format on
    json_object_update(record, shared);
    recorder_write(timeline->session->recorder, record);
}

void timeline_close_window(struct timeline *timeline)
{
    const struct session *session = timeline->session;
    double start = timeline->window_start, now = recorder_time(session->recorder);
    json_t *shared = json_pack("{so so ss so}", "t", json_number(start), "seconds",
                               json_number(now - start), "time", date_utc_ago(now - start).text,
                               "counters", movement_to_json(&timeline->unwritten, &session->job));
    bool any_ran = false;
    for (size_t i = 0; i < timeline->mix->count; i++) {
        struct load_figures *figures = &timeline->figures[i];
        if (figures->window.count == 0)
            continue;
        any_ran = true;
        sum_up_window(figures, &timeline->mix->loads[i]);
        if (session->options->results_path)
            write_window(timeline, i, shared);
        trend_add(&timeline->trend, i, figures->latest.p50);
        histogram_clear(&figures->window);
        figures->lead = 0;
    }
    json_decref(shared);
    if (any_ran) {
        trend_close_window(&timeline->trend, start, now);
        jolts_settle(&timeline->jolts);
        timeline->unwritten = (struct movement){0};
    }
    events_publish(&timeline->events);
    timeline->window_start = now;
}

void timeline_resume(struct timeline *timeline, double seconds)
{
    timeline->paused += seconds;
    timeline->window_start = recorder_time(timeline->session->recorder);
}

double timeline_elapsed(const struct timeline *timeline)
{
    return recorder_time(timeline->session->recorder) - timeline->started;
}

char *timeline_status(const struct timeline *timeline, bool is_brief)
{
    size_t shown = 0;
    while (!timeline->mix->loads[shown].sets_level)
        shown++;
    char *name = load_name(timeline->mix, &timeline->mix->loads[shown]);
    char *text = text_format(
        "%s of %s, %s%s%.4g GB/s", duration_label(timeline_elapsed(timeline)).text,
        duration_label(timeline->session->options->soak.duration).text, is_brief ? "" : name,
        is_brief ? "" : " at ", timeline->figures[shown].latest.busbw);
    free(name);
    double share = trend_share(&timeline->trend);
    if (!isnan(share))
        text_append(&text, ", level %.0f%%", 100 * share);
    uint64_t stalls = timeline->jolts.stalls;
    if (!is_brief)
        text_append(&text, ", %" PRIu64 " verified", timeline->verified);
    text_append(&text, ", %" PRIu64 " wrong, %" PRIu64 " stall%s", timeline->wrong, stalls,
                plural(stalls));
    return text;
}
