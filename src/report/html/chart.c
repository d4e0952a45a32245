#include "report/html/chart.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

enum { LEFT = 74, RIGHT = 24, TOP = 8, BOTTOM = 22, TITLE = 16, MAX_MARKERS = 40 };

static const struct shape {
    int width, height, x_ticks, y_ticks;
    int grain; // the width of a column, within which samples merge
} shapes[] = {[CHART_HALF] = {428, 240, 6, 6, 3},
              [CHART_STRIP] = {880, 122, 9, 4, 1},
              [CHART_SLIM] = {880, 78, 9, 2, 1},
              [CHART_EVENTS] = {880, 78, 9, 1, 1}};

// Paths from a sample's place.
static const char *const markers[] = {"m-2.6 0a2.6 2.6 0 1 0 5.2 0a2.6 2.6 0 1 0-5.2 0",
                                      "m-2.3-2.3h4.6v4.6h-4.6z",
                                      "m0-3.2l3 5.4h-6z",
                                      "m0-3.3l3.3 3.3-3.3 3.3-3.3-3.3z",
                                      "m0 3.2l3-5.4h-6z",
                                      "m-3 0h6m-3-3v6",
                                      [LOOK_LOWEST] = "m0 0l4 7h-8z"};
static const char cross[] = "m-4-4l8 8m0-8l-8 8";

struct chart chart_new(enum chart_shape shape, enum unit x, enum unit y)
{
    bool times = y == UNIT_MICROSECONDS;
    return (struct chart){
        .shape = shape,
        .x = {.unit = x, .log = x != UNIT_CLOCK, .low = NAN, .high = NAN},
        .y = {.unit = y, .log = times, .low = times ? NAN : 0, .high = times ? NAN : 0},
        .flag = "wrong data",
        .less_is_worse = y == UNIT_GBPS || y == UNIT_SHARE};
}

struct chart_series *chart_add(struct chart *chart, int look, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct chart_series series = {.name = text_vformat(format, arguments), .look = look};
    va_end(arguments);
    APPEND(chart->series, chart->count, series);
    return &chart->series[chart->count - 1];
}

void series_add(struct chart_series *series, struct sample sample)
{
    APPEND(series->samples, series->count, sample);
}

void series_add_value(struct chart_series *series, double x, double y)
{
    series_add(series, (struct sample){x, y, NAN, NAN, false});
}

static void settle_axes(struct chart *chart)
{
    const struct shape *shape = &shapes[chart->shape];
    for (size_t s = 0; s < chart->count; s++)
        for (size_t i = 0; i < chart->series[s].count; i++) {
            const struct sample *sample = &chart->series[s].samples[i];
            axis_include(&chart->x, sample->x);
            axis_include(&chart->y, sample->y);
            axis_include(&chart->y, sample->low);
            axis_include(&chart->y, sample->high);
        }
    chart->x.from = LEFT;
    chart->x.to = shape->width - RIGHT;
    chart->y.from = shape->height - BOTTOM;
    chart->y.to = TOP;
    axis_settle(&chart->x, shape->x_ticks, false);
    axis_settle(&chart->y, shape->y_ticks, true);
}

static int column_of(const struct chart *chart, const struct sample *sample)
{
    return (int)axis_place(&chart->x, sample->x) / shapes[chart->shape].grain;
}

static void merge(const struct chart *chart, struct sample *into, struct sample other)
{
    struct sample both = *into;
    if (isnan(both.y) || (chart->less_is_worse ? other.y < both.y : other.y > both.y))
        both = other;
    both.low = fmin(into->low, other.low);
    both.high = fmax(into->high, other.high);
    both.flagged = into->flagged || other.flagged;
    *into = both;
}

// Leaves at most one sample in a column, which bounds the chart's size.
static void thin(const struct chart *chart, struct chart_series *series)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->count; i++) {
        struct sample sample = series->samples[i];
        if (!axis_can_show(&chart->x, sample.x))
            continue;
        if (!axis_can_show(&chart->y, sample.y))
            sample.y = NAN;
        if (kept && column_of(chart, &series->samples[kept - 1]) == column_of(chart, &sample))
            merge(chart, &series->samples[kept - 1], sample);
        else
            series->samples[kept++] = sample;
    }
    series->count = kept;
}

static void write_place(FILE *out, const struct chart *chart, char verb, double x, double y)
{
    fprintf(out, "%c%.1f %.1f", verb, axis_place(&chart->x, x), axis_place(&chart->y, y));
}

static void write_axes(FILE *out, const struct chart *chart)
{
    const struct axis *x = &chart->x, *y = &chart->y;
    for (size_t i = 0; i < y->tick_count && chart->shape != CHART_EVENTS; i++) {
        double at = axis_place(y, y->ticks[i]);
        fprintf(out, "<path class=%s d=\"M%d %.1fH%.0f\"/><text class=end x=%d y=%.1f>%s</text>",
                y->ticks[i] == 0 ? "axis" : "grid", LEFT, at, x->to, LEFT - 7, at + 4,
                axis_tick_label(y, y->ticks[i]).text);
    }
    for (size_t i = 0; i < x->tick_count; i++) {
        double at = axis_place(x, x->ticks[i]);
        fprintf(out, "<path class=axis d=\"M%.1f %.0fv4\"/><text x=%.1f y=%.0f>%s</text>", at,
                y->from, at, y->from + 17, axis_tick_label(x, x->ticks[i]).text);
    }
    fprintf(out, "<path class=axis d=\"M%d %.0fH%.0f\"/>\n", LEFT, y->from, x->to);
    if (x->title)
        fprintf(out, "<text x=%.0f y=%.0f>%s</text>", (x->from + x->to) / 2, y->from + 17 + TITLE,
                x->title);
}

// Samples `from` up to `to` have no gap.
static void write_stretch(FILE *out, const struct chart *chart, const struct sample *from,
                          const struct sample *to, bool band)
{
    for (const struct sample *at = from; at < to; at++)
        write_place(out, chart, at == from ? 'M' : 'L', at->x,
                    band ? fmax(at->high, at->y) : at->y);
    for (const struct sample *at = to; band && at-- > from;)
        write_place(out, chart, 'L', at->x, fmin(at->low, at->y));
    fputs(band ? "z" : "h0", out); // a lone sample shows as a dot
}

static void write_path(FILE *out, const struct chart *chart, const struct chart_series *series,
                       bool band)
{
    fprintf(out, "<path class=%s d=\"", band ? "band" : "line");
    for (size_t from = 0, to = 0; from < series->count; from = ++to) {
        while (to < series->count && !isnan(series->samples[to].y))
            to++;
        if (to > from)
            write_stretch(out, chart, series->samples + from, series->samples + to, band);
    }
    fputs("\"/>", out);
}

static void write_marks(FILE *out, const struct chart *chart, const struct chart_series *series,
                        bool flags)
{
    bool bars = !flags && series->look == LOOK_BARS;
    fprintf(out, "<path class=%s d=\"", flags ? "flag" : bars ? "bars" : "marks");
    for (size_t i = 0; i < series->count; i++) {
        const struct sample *sample = &series->samples[i];
        if (flags ? !sample->flagged : isnan(sample->y) || (bars && sample->y == 0))
            continue;
        write_place(out, chart, 'M', sample->x, sample->y);
        if (bars) // however small, a change shows
            fprintf(out, "V%.0fv-2", chart->y.from);
        else
            fputs(flags ? cross : markers[series->look], out);
    }
    fputs("\"/>", out);
}

static bool has_markers(const struct chart *chart, const struct chart_series *series)
{
    return series->look == LOOK_LOWEST ||
           (series->look < LOOKS && chart->x.unit != UNIT_CLOCK && series->count <= MAX_MARKERS);
}

static bool has_band(const struct sample *sample)
{
    return sample->high > sample->low;
}

static bool is_flagged(const struct sample *sample)
{
    return sample->flagged;
}

static bool any_sample(const struct chart_series *series, bool (*test)(const struct sample *))
{
    for (size_t i = 0; i < series->count; i++)
        if (test(&series->samples[i]))
            return true;
    return false;
}

static void write_series(FILE *out, const struct chart *chart, const struct chart_series *series)
{
    fprintf(out, "<g class=look%d>", series->look);
    if (any_sample(series, has_band))
        write_path(out, chart, series, true);
    if (series->look != LOOK_BARS)
        write_path(out, chart, series, false);
    if (series->look == LOOK_BARS || has_markers(chart, series))
        write_marks(out, chart, series, false);
    fputs("</g>\n", out);
}

// Numbers take the lowest row that has room, and go without if none has.
static void write_events(FILE *out, const struct chart *chart)
{
    enum { ROWS = 3, ROOM = 17 };
    double taken[ROWS] = {0};
    for (size_t i = 0; i < chart->event_count; i++) {
        const struct event *event = &chart->events[i];
        double x = axis_place(&chart->x, event->x);
        int row = chart->shape == CHART_EVENTS ? 0 : ROWS;
        while (row < ROWS && taken[row] > x - ROOM)
            row++;
        double y = row < ROWS ? chart->y.from - 13 - ROOM * row : chart->y.to;
        if (row == ROWS && chart->shape == CHART_EVENTS)
            y = chart->y.from - 5;
        fprintf(out, "<g class=\"event %s\"><path d=\"M%.1f %.0fV%.0f\"/>",
                event->fault ? "fail" : "plain", x, chart->y.from, y);
        if (row < ROWS) {
            taken[row] = x;
            html_known(out, "title", event->text);
            fprintf(out, "<rect x=%.1f y=%.0f width=16 height=15 rx=%d />", x - 8, y - 8,
                    event->fault ? 1 : 8);
            fprintf(out, "<text x=%.1f y=%.0f>%d</text>", x, y + 3, event->number);
        }
        fputs("</g>", out);
    }
}

static void write_reading(FILE *out, const struct chart *chart, const struct sample *sample)
{
    fputs(quantity(chart->y.unit, sample->y).text, out);
    if (has_band(sample))
        fprintf(out, " (%s to %s)", quantity(chart->y.unit, sample->low).text,
                quantity(chart->y.unit, sample->high).text);
    if (sample->flagged)
        fprintf(out, ", %s", chart->flag);
}

// For the script: "place|x|value of each series;" for each column. None of it is a user's text.
static void write_readings(FILE *out, const struct chart *chart)
{
    size_t *next = NEW(size_t, chart->count + 1);
    for (int column = 0; column < shapes[chart->shape].width; column++) {
        const struct sample *first = NULL;
        for (size_t s = 0; s < chart->count; s++) {
            const struct chart_series *series = &chart->series[s];
            bool here =
                next[s] < series->count && column_of(chart, &series->samples[next[s]]) == column;
            const struct sample *sample = here ? &series->samples[next[s]++] : NULL;
            if (sample && !first) {
                first = sample;
                fprintf(out, "%.1f|%s", axis_place(&chart->x, sample->x),
                        axis_value_label(&chart->x, sample->x).text);
                for (size_t skipped = 0; skipped < s; skipped++)
                    fputc('|', out);
            }
            if (first)
                fputc('|', out);
            if (sample)
                write_reading(out, chart, sample);
        }
        if (first)
            fputc(';', out);
    }
    free(next);
}

static void write_legend(FILE *out, const struct chart *chart, bool flags)
{
    fputs("<ul class=legend>", out);
    for (size_t s = 0; s < chart->count; s++) {
        const struct chart_series *series = &chart->series[s];
        fprintf(out, "<li><svg class=look%d viewBox=\"0 0 26 10\">", series->look);
        if (any_sample(series, has_band))
            fputs("<path class=band d=\"M0 0h26v10H0z\"/>", out);
        fputs(series->look == LOOK_BARS ? "<path class=bars d=\"M9 10V4m4 6V0m4 10V6\"/>"
                                        : "<path class=line d=\"M1 5h24\"/>",
              out);
        if (has_markers(chart, series))
            fprintf(out, "<path class=marks d=\"M13 5%s\"/>", markers[series->look]);
        fputs("</svg>", out);
        html_known(out, "span", series->name);
    }
    if (flags)
        fprintf(out, "<li><svg viewBox=\"0 0 26 10\"><path class=flag d=\"M13 5%s\"/></svg>%s",
                cross, chart->flag);
    fputs("</ul>", out);
}

void chart_write(FILE *out, struct chart *chart, const char *title_format, ...)
{
    const struct shape *shape = &shapes[chart->shape];
    settle_axes(chart);
    bool flags = false;
    for (size_t s = 0; s < chart->count; s++) {
        thin(chart, &chart->series[s]);
        flags |= any_sample(&chart->series[s], is_flagged);
    }

    fprintf(out, "<figure class=%s>", chart->shape == CHART_HALF ? "half" : "strip");
    va_list arguments;
    va_start(arguments, title_format);
    html_taken(out, "figcaption", text_vformat(title_format, arguments));
    va_end(arguments);
    fprintf(out, "<svg class=chart role=img viewBox=\"0 0 %d %d\" data-readings=\"", shape->width,
            shape->height + (chart->x.title ? TITLE : 0));
    write_readings(out, chart);
    fputs("\">\n", out);
    write_axes(out, chart);
    write_events(out, chart);
    for (size_t s = chart->count; s-- > 0;) // the first lies on top
        write_series(out, chart, &chart->series[s]);
    for (size_t s = 0; flags && s < chart->count; s++)
        write_marks(out, chart, &chart->series[s], true);
    fprintf(out, "<path class=cursor d=\"M0 %dV%.0f\"/></svg>", TOP, chart->y.from);
    write_legend(out, chart, flags);
    fputs("</figure>\n", out);

    for (size_t s = 0; s < chart->count; s++) {
        free(chart->series[s].name);
        free(chart->series[s].samples);
    }
    free(chart->series);
}
