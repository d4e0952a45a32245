// A soak: its events, loads and counters on one time axis.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "report/html/sections.h"

enum { MAX_EVENTS = 40, MAX_BANDWIDTHS = 6, MAX_LATENCIES = 4, MAX_COUNTERS = 6 };
enum { MAX_ROWS = 24 };
#define SMALL_LOAD (64 * KIB) // below it, a load shows latency rather than bandwidth

struct timeline_page {
    const struct history *history;
    struct axis clock;
    struct event events[MAX_EVENTS];
    size_t event_count, all_events;
};

struct load_summary {
    double busbw, min_busbw, min_t, p50_us, max_us;
    size_t bins; // that have windows
};

static double bin_time(const struct history *history, size_t bin)
{
    return ((double)bin + 0.5) * history->bin_seconds;
}

static struct load_summary summarise(const struct history *history, const struct load_series *load)
{
    struct load_summary summary = {.min_busbw = NAN, .min_t = NAN, .max_us = NAN};
    double windows = 0;
    for (size_t i = 0; i < history->bins; i++) {
        const struct bin *bin = &load->bins[i];
        if (bin->windows == 0)
            continue;
        summary.bins++;
        windows += bin->windows;
        summary.busbw += (double)bin->windows * bin->busbw;
        summary.p50_us += (double)bin->windows * bin->p50_us;
        summary.max_us = fmax(summary.max_us, bin->max_us);
        if (isnan(summary.min_busbw) || bin->min_busbw < summary.min_busbw) {
            summary.min_busbw = bin->min_busbw;
            summary.min_t = bin_time(history, i);
        }
    }
    summary.busbw /= windows;
    summary.p50_us /= windows;
    return summary;
}

// The deepest dip comes first. Small loads are noisy, so they follow the others.
static double load_score(const void *context, size_t index)
{
    const struct history *history = context;
    struct load_summary summary = summarise(history, history->loads[index]);
    return summary.min_busbw / summary.busbw + 2 * (history->loads[index]->size < SMALL_LOAD);
}

static char *load_name(const struct load_series *load)
{
    return text_format("%s, %s%s%s%s", load->collective ? load->collective : "unknown",
                       size_label(load->size).text, load->type ? " " : "",
                       load->type ? load->type : "", load->in_place ? ", in place" : "");
}

static double start_of(const struct run *run)
{
    const char *text = run->header.start_time;
    struct tm parts = {0};
    return text && strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? (double)timegm(&parts) : NAN;
}

static double severity_score(const void *findings, size_t index)
{
    const struct finding *finding = (const struct finding *)findings + index;
    return isnan(finding->t) ? NAN : (double)(finding->severity != SEVERITY_FAULT);
}

static double time_score(const void *events, size_t index)
{
    return ((const struct event *)events)[index].x;
}

// Faults are chosen first, and then all are numbered by time.
static void choose_events(struct timeline_page *timeline, const struct findings *findings)
{
    struct event chosen[MAX_EVENTS] = {0};
    size_t *order = ranking(findings->each, findings->count, severity_score);
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->each[order[i]];
        if (finding->t >= 0 && timeline->all_events++ < MAX_EVENTS)
            chosen[timeline->event_count++] =
                (struct event){.x = finding->t,
                               .fault = finding->severity == SEVERITY_FAULT,
                               .text = finding->message};
    }
    free(order);
    order = ranking(chosen, timeline->event_count, time_score);
    for (size_t i = 0; i < timeline->event_count; i++) {
        timeline->events[i] = chosen[order[i]];
        timeline->events[i].number = (int)i + 1;
        axis_include(&timeline->clock, timeline->events[i].x);
    }
    free(order);
}

static struct chart panel(const struct timeline_page *timeline, enum chart_shape shape,
                          enum unit unit)
{
    struct chart chart = chart_new(shape, UNIT_CLOCK, unit);
    chart.x = timeline->clock;
    chart.events = timeline->events;
    chart.event_count = timeline->event_count;
    return chart;
}

static void write_load(FILE *out, const struct timeline_page *timeline,
                       const struct load_series *load, enum unit unit)
{
    const struct history *history = timeline->history;
    struct load_summary summary = summarise(history, load);
    struct chart chart = panel(timeline, CHART_STRIP, unit);
    chart_add(&chart, 0, unit == UNIT_GBPS ? "mean, and range of windows" : "median");
    if (unit != UNIT_GBPS) {
        chart_add(&chart, 1, "99th percentile");
        chart_add(&chart, LOOK_CROWD, "slowest");
    }
    // A load takes turns with the others, so only an unusual wait for it is a gap.
    size_t usual = history->bins / max_size(summary.bins, 1), empty = 0;
    for (size_t i = 0; i < history->bins; i++) {
        const struct bin *bin = &load->bins[i];
        double t = bin_time(history, i);
        empty = bin->windows ? 0 : empty + 1;
        for (size_t s = 0; empty == 3 * usual && s < chart.count; s++)
            series_add_value(&chart.series[s], t, NAN);
        if (bin->windows && unit == UNIT_GBPS) {
            series_add(chart.series,
                       (struct sample){t, bin->busbw, bin->min_busbw, bin->max_busbw, false});
        } else if (bin->windows) {
            series_add_value(&chart.series[0], t, bin->p50_us);
            series_add_value(&chart.series[1], t, bin->max_p99_us);
            series_add_value(&chart.series[2], t, bin->max_us);
        }
    }
    if (unit == UNIT_GBPS)
        series_add_value(chart_add(&chart, LOOK_LOWEST, "lowest window"), summary.min_t,
                         summary.min_busbw);
    char *name = load_name(load);
    chart_write(out, &chart, "%s: %s", name, unit == UNIT_GBPS ? "bus bandwidth" : "time");
    free(name);
}

// Draws the loads that suit `unit` or, if there are none, the others.
static void write_loads(FILE *out, const struct timeline_page *timeline, const size_t *order,
                        enum unit unit, size_t max)
{
    const struct history *history = timeline->history;
    size_t count = 0;
    for (int any = 0; any < 2 && count == 0; any++)
        for (size_t i = 0; i < history->load_count; i++) {
            const struct load_series *load = history->loads[order[i]];
            bool suits = any || (load->size < SMALL_LOAD) == (unit == UNIT_MICROSECONDS);
            if (suits && count++ < max)
                write_load(out, timeline, load, unit);
        }
    html_left_out(out, max, count, "loads of this kind, those with the deepest dips");
}

static void write_stalls(FILE *out, const struct timeline_page *timeline)
{
    const struct history *history = timeline->history;
    size_t first = 0;
    while (first < history->bins && history->stalls[first] == 0)
        first++;
    if (first == history->bins)
        return;
    struct chart chart = panel(timeline, CHART_SLIM, UNIT_COUNT);
    struct chart_series *series = chart_add(&chart, LOOK_BARS, "stalls");
    for (size_t i = 0; i < history->bins; i++)
        series_add_value(series, bin_time(history, i), history->stalls[i]);
    chart_write(out, &chart, "Stalls");
}

static bool is_gauge(const struct counter_series *counter)
{
    const char *name = counter->class_name;
    return name && (strcmp(name, "least") == 0 || strcmp(name, "most") == 0);
}

// Counters that seldom move, such as errors, say more than traffic and gauges do.
static double counter_score(const void *context, size_t index)
{
    const struct history *history = context;
    double moves = is_gauge(history->counters[index]) ? TIME_BINS : 0;
    for (size_t i = 0; i < history->bins; i++)
        moves += history->counters[index]->bins[i] > 0;
    return moves;
}

static void write_counter(FILE *out, const struct timeline_page *timeline,
                          const struct counter_series *counter)
{
    bool gauge = is_gauge(counter);
    struct chart chart = panel(timeline, CHART_SLIM, UNIT_COUNT);
    chart.less_is_worse = gauge && strcmp(counter->class_name, "least") == 0;
    struct chart_series *series =
        chart_add(&chart, gauge ? 0 : LOOK_BARS, "%s", gauge ? counter->class_name : "increase");
    for (size_t i = 0; i < timeline->history->bins; i++)
        if (!isnan(counter->bins[i]))
            series_add_value(series, bin_time(timeline->history, i), counter->bins[i]);
    chart_write(out, &chart, "%s%s%s", counter->name, counter->host ? ", above all on " : "",
                counter->host ? counter->host : "");
}

static void write_counter_table(FILE *out, const struct history *history, const size_t *order)
{
    size_t shown = min_size(history->counter_count, MAX_ROWS);
    html_table(out, "Counter|Class|Above all on|>Total|>Worst window");
    for (size_t i = 0; i < shown; i++) {
        const struct counter_series *counter = history->counters[order[i]];
        fputs("<tr>", out);
        html_known(out, "td", counter->name);
        html_known(out, "td", is_gauge(counter) ? "gauge" : counter->class_name);
        html_known(out, "td", counter->host);
        html_quantity(out, UNIT_COUNT, is_gauge(counter) ? NAN : counter->total);
        html_quantity(out, UNIT_COUNT, counter->largest);
    }
    html_table_end(out, shown, history->counter_count, "counters");
}

static void write_event_table(FILE *out, const struct timeline_page *timeline)
{
    html_table(out, "No.|Time|Event");
    for (size_t i = 0; i < timeline->event_count; i++) {
        const struct event *event = &timeline->events[i];
        const char *text = event->text;
        struct tm parts;
        const char *stamp_end = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
        if (stamp_end && strchr(stamp_end, ' ')) // the time has its own column
            text = strchr(stamp_end, ' ') + 1;
        fprintf(out, "<tr><td class=tight><span class=\"badge %s\">%d</span>",
                event->fault ? "fail" : "plain", event->number);
        html_known(out, "td class=tight", axis_value_label(&timeline->clock, event->x).text);
        html_taken(out, "td", text ? text_format("%.*s", (int)strcspn(text, "\n"), text) : NULL);
    }
    html_table_end(out, timeline->event_count, timeline->all_events, "events, faults first");
}

static void write_load_table(FILE *out, const struct timeline_page *timeline, const size_t *order)
{
    const struct history *history = timeline->history;
    size_t shown = min_size(history->load_count, MAX_ROWS);
    html_table(out, "Load|>Mean busbw|>Lowest window|>at about|>Median time|>Slowest");
    for (size_t i = 0; i < shown; i++) {
        struct load_summary summary = summarise(history, history->loads[order[i]]);
        fputs("<tr>", out);
        html_taken(out, "td", load_name(history->loads[order[i]]));
        html_quantity(out, UNIT_GBPS, summary.busbw);
        html_quantity(out, UNIT_GBPS, summary.min_busbw);
        html_known(out, "td class=number",
                   summary.bins ? axis_value_label(&timeline->clock, summary.min_t).text : NULL);
        html_quantity(out, UNIT_MICROSECONDS, summary.p50_us);
        html_quantity(out, UNIT_MICROSECONDS, summary.max_us);
    }
    html_table_end(out, shown, history->load_count, "loads, deepest dip first");
}

void section_timeline(FILE *out, const struct run *run)
{
    const struct history *history = run->history;
    if (!history || history->bins == 0)
        return;
    double seconds = (double)history->bins * history->bin_seconds;
    struct timeline_page timeline = {
        .history = history, .clock = {.unit = UNIT_CLOCK, .epoch = start_of(run), .high = seconds}};
    choose_events(&timeline, &run->findings);
    size_t *loads = ranking(history, history->load_count, load_score);
    size_t *counters = ranking(history, history->counter_count, counter_score);

    fputs("<h2>Soak</h2>", out);
    write_soak_facts(out, run);
    html_element(out, "p class=lead",
                 "%s in steps of %s, each of which keeps its extremes. The time axis is %s. "
                 "A gap is a pause, as for a diagnosis.",
                 duration_label(seconds).text, duration_label(history->bin_seconds).text,
                 isnan(timeline.clock.epoch) ? "from the start" : "in UTC");
    if (timeline.event_count > 0) {
        struct chart chart = panel(&timeline, CHART_EVENTS, UNIT_COUNT);
        chart_write(out, &chart, "Events");
    }
    write_loads(out, &timeline, loads, UNIT_GBPS, MAX_BANDWIDTHS);
    write_loads(out, &timeline, loads, UNIT_MICROSECONDS, MAX_LATENCIES);
    write_stalls(out, &timeline);
    for (size_t i = 0; i < min_size(history->counter_count, MAX_COUNTERS); i++)
        write_counter(out, &timeline, history->counters[counters[i]]);

    html_left_out(out, MAX_COUNTERS, history->counter_count, "counters");

    if (timeline.event_count > 0)
        write_event_table(out, &timeline);
    write_load_table(out, &timeline, loads);
    if (history->counter_count > 0)
        write_counter_table(out, history, counters);
    free(counters);
    free(loads);
}
