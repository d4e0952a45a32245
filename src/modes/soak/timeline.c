#include "modes/soak/timeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"
#include "stats/majority.h"

#define DEFAULT_LOSS_PERCENT 10
// An operation this short feels what ran before it.
#define SHORT_OPERATION 1e-3

static double now_of(const struct timeline *timeline)
{
    return timeline->clock(timeline->clock_context);
}

struct timeline *timeline_new(const struct soak_setup *setup)
{
    const struct session *session = setup->session;
    const struct load_set *load_set = setup->load_set;
    double tolerance = criteria_limit(setup->criteria, CRITERION_LOSS, DEFAULT_LOSS_PERCENT) / 100;
    struct timeline *timeline = NEW(struct timeline, 1);
    timeline->clock = setup->clock;
    timeline->clock_context = setup->clock_context;
    timeline->criteria = setup->criteria;
    timeline->goodput = goodput_new(load_set, tolerance);
    timeline->session = timeline->events.session = session;
    timeline->load_set = load_set;
    timeline->figures = NEW(struct load_figures, load_set->count);
    timeline->stall_detector = stall_detector_new(load_set, &timeline->events, &timeline->trend);
    timeline->trend =
        trend_new(load_set, &timeline->events, tolerance, session->options->soak.lasting);
    timeline->started = timeline->window_start = timeline->counted_until = now_of(timeline);
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    stall_detector_free(&timeline->stall_detector);
    trend_free(&timeline->trend);
    goodput_free(&timeline->goodput);
    free(timeline->totals.where);
    free(timeline->figures);
    free(timeline);
}

static void add_counts(struct timeline *timeline, size_t load, const struct op_samples *samples)
{
    struct load_figures *figures = &timeline->figures[load];
    figures->ops += samples->count;
    figures->verified += samples->verified;
    figures->wrong += samples->wrong;
    timeline->ops += samples->count;
    timeline->verified += samples->verified;
    timeline->wrong += samples->wrong;
}

void timeline_count(struct timeline *timeline, size_t load, const struct op_samples *samples)
{
    add_counts(timeline, load, samples);
    stall_detector_skip(&timeline->stall_detector, load, samples->count);
}

// A majority vote, weighted by time. A rank that was away counts rather than one that it delayed.
static void vote(struct load_figures *figures, const struct op_sample *sample)
{
    int straggler = op_sample_straggler(sample, sample->slowest);
    int rank = straggler == NOBODY ? sample->last_rank : straggler;
    majority_vote(&figures->last_rank, &figures->lead, rank, sample->slowest);
}

void timeline_add(struct timeline *timeline, size_t load, struct op_samples *samples,
                  double overhead)
{
    struct load_figures *figures = &timeline->figures[load];
    add_counts(timeline, load, samples);
    samples->each->cycle = fmax(samples->each->cycle - overhead, samples->each->slowest);
    double seconds = 0;
    for (size_t i = 0; i < samples->count; i++)
        seconds += samples->each[i].cycle;
    figures->last_count = (double)samples->count;
    figures->last_cycle = seconds / figures->last_count;
    double t = now_of(timeline) - seconds;
    for (const struct op_sample *sample = samples->each; sample < samples->each + samples->count;
         sample++) {
        histogram_add(&figures->all, sample->slowest);
        histogram_add(&figures->window, sample->slowest);
        figures->last_time = sample->slowest;
        figures->mean_sum += sample->mean;
        figures->fastest_sum += sample->fastest;
        timeline->busy += sample->slowest;
        vote(figures, sample);
        goodput_add(&timeline->goodput, load, sample, &timeline->stall_detector.outliers[load]);
        t += sample->cycle;
        bool is_short = timeline->stall_detector.outliers[load].time.median < SHORT_OPERATION;
        stall_detector_add(&timeline->stall_detector, load, sample, t,
                           sample == samples->each && (overhead > 0 || is_short));
    }
}

void timeline_add_counters(struct timeline *timeline, const struct counter_deltas *deltas,
                           struct counter_totals totals)
{
    double now = now_of(timeline);
    counter_deltas_add(&timeline->deltas, deltas);
    counter_deltas_add(&timeline->unwritten, deltas);
    events_note_counters(&timeline->events, deltas, timeline->counted_until, now);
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
    figures->latest.max = window->max;
    if (figures->all.count == window->count || figures->latest.busbw < figures->lowest_busbw)
        figures->lowest_busbw = figures->latest.busbw;
}

// `window` comes with what all loads have in common.
static void write_window(const struct timeline *timeline, size_t index, struct window_record window)
{
    const struct load *load = &timeline->load_set->loads[index];
    const struct load_figures *figures = &timeline->figures[index];
    window.collective = load->test.collective->name;
    window.size = load->size;
    window.type = vf_type_names[load->test.type];
    window.op = vf_op_names[load->test.op];
    window.in_place = load->test.in_place;
    window.ops = figures->window.count;
    window.busbw = figures->latest.busbw;
    window.p50_us = 1e6 * figures->latest.p50;
    window.p99_us = 1e6 * figures->latest.p99;
    window.max_us = 1e6 * figures->latest.max;
    window.waited_for = figures->last_rank;
    window.waited_for_host = job_host_of_rank(&timeline->session->job, figures->last_rank);
    recorder_write(timeline->session->recorder, record_to_json(&window_type, &window));
}

void timeline_close_window(struct timeline *timeline)
{
    const struct session *session = timeline->session;
    double start = timeline->window_start, now = now_of(timeline);
    struct date time = date_utc_ago(now - start);
    struct window_record shared = {.t = start,
                                   .seconds = now - start,
                                   .time = time.text,
                                   .counters =
                                       counter_deltas_list(&timeline->unwritten, &session->job)};
    bool any_ran = false;
    for (size_t i = 0; i < timeline->load_set->count; i++) {
        struct load_figures *figures = &timeline->figures[i];
        if (figures->window.count == 0)
            continue;
        any_ran = true;
        sum_up_window(figures, &timeline->load_set->loads[i]);
        if (session->options->results_path)
            write_window(timeline, i, shared);
        trend_add(&timeline->trend, i, figures->latest.p50);
        histogram_clear(&figures->window);
        figures->lead = 0;
    }
    free(shared.counters.each);
    if (any_ran) {
        trend_close_window(&timeline->trend, start, now);
        stall_detector_settle(&timeline->stall_detector);
        struct work work = goodput_close_window(&timeline->goodput, &timeline->trend.whole.level);
        spell_add(&timeline->spell, &timeline->trend, timeline->goodput.tolerance, &work, start);
        timeline->unwritten = (struct counter_deltas){0};
    }
    events_publish(&timeline->events);
    timeline->window_start = now;
}

// Noise that hides a few percent is a doubt too, but cannot explain a level far below the ceiling.
static bool suspects_shortfall(const struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct finding *finding = &diagnosis->findings[i];
        if (finding->severity == SEVERITY_DOUBT && (finding->kind != FINDING_INCONCLUSIVE ||
                                                    json_object_get(finding->evidence, "expected")))
            return true;
    }
    return false;
}

void timeline_add_diagnosis(struct timeline *timeline, const struct diagnosis *diagnosis)
{
    size_t faults = diagnosis_count(diagnosis, SEVERITY_FAULT);
    trend_explain(&timeline->trend, diagnosis);
    stall_detector_add_diagnosis(&timeline->stall_detector, diagnosis, timeline->window_start);
    timeline->diagnoses++;
    timeline->diagnosed_faults += faults;
    timeline->spell.is_explained |= faults > 0;
    timeline->was_cleared |= faults == 0 && !suspects_shortfall(diagnosis);
}

void timeline_new_draw(struct timeline *timeline, bool is_first)
{
    stall_detector_new_draw(&timeline->stall_detector);
    trend_new_draw(&timeline->trend, is_first);
    goodput_new_draw(&timeline->goodput, is_first);
}

void timeline_resume(struct timeline *timeline, double seconds)
{
    timeline->paused += seconds;
    timeline->window_start = now_of(timeline);
}

double timeline_elapsed(const struct timeline *timeline)
{
    return now_of(timeline) - timeline->started;
}

bool timeline_is_undecided(const struct timeline *timeline)
{
    return trend_is_undecided(&timeline->trend) ||
           spell_is_undecided(&timeline->spell, &timeline->trend, timeline->goodput.tolerance);
}

double timeline_goodput(const struct timeline *timeline)
{
    struct work total = goodput_total(&timeline->goodput);
    return trend_was_judged(&timeline->trend) ? total.done / total.seconds : NAN;
}

char *timeline_status(const struct timeline *timeline, bool is_brief)
{
    size_t shown = 0;
    while (!timeline->load_set->loads[shown].sets_level)
        shown++;
    char *name = load_name(timeline->load_set, &timeline->load_set->loads[shown]);
    char *text = text_format(
        "%s of %s, %s%s%.4g GB/s", duration_label(timeline_elapsed(timeline)).text,
        duration_label(timeline->session->options->soak.duration).text, is_brief ? "" : name,
        is_brief ? "" : " at ", timeline->figures[shown].latest.busbw);
    free(name);
    double share = trend_share(&timeline->trend), goodput = timeline_goodput(timeline);
    if (!isnan(share) && !is_brief)
        text_append(&text, ", level %.0f%%", 100 * share);
    if (!isnan(goodput))
        text_append(&text, ", goodput %.0f%%", 100 * goodput);
    uint64_t stalls = timeline->stall_detector.stalls;
    if (!is_brief)
        text_append(&text, ", %" PRIu64 " verified", timeline->verified);
    text_append(&text, ", %" PRIu64 " wrong, %" PRIu64 " stall%s", timeline->wrong, stalls,
                plural(stalls));
    return text;
}
