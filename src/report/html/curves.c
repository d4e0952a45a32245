// Bandwidth and time against size: a table of what the curves come to, and their charts.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "report/html/sections.h"

enum { MAX_ROWS = 48, MAX_CHART_GROUPS = 12, SINGLED_OUT = 4 };

struct curve_line {
    const struct run *run;
    const struct curve *curve;
};

// Curves that share a chart.
struct chart_group {
    struct curve_line *lines;
    size_t count;
    bool many_runs;
    const struct setup *setup; // of all its runs; or NULL
};

struct sample point_sample(const struct point *point, enum unit unit)
{
    struct sample sample = {(double)point->size, point->busbw, point->min_busbw, point->max_busbw,
                            point->wrong > 0};
    if (unit == UNIT_MICROSECONDS) {
        double product = point->time_us * point->busbw; // the same in every repeat
        sample.y = point->time_us;
        sample.low = point->max_busbw > 0 ? product / point->max_busbw : NAN;
        sample.high = point->min_busbw > 0 ? product / point->min_busbw : NAN;
    }
    return sample;
}

static uint64_t wrong_elements(const struct curve *curve)
{
    uint64_t wrong = 0;
    for (size_t i = 0; i < curve->count; i++)
        wrong += curve->points[i].wrong;
    return wrong;
}

// Wrong data comes first, and then the lowest plateau.
static double curve_score(const void *curves, size_t index)
{
    const struct curve *curve = (const struct curve *)curves + index;
    return wrong_elements(curve) ? -1 : curve_summarise(curve).plateau_busbw;
}

static double line_score(const void *lines, size_t index)
{
    return curve_score(((const struct curve_line *)lines)[index].curve, 0);
}

static void write_remarks(FILE *out, const struct curve *curve, const struct curve_summary *summary)
{
    fputs("<td>", out);
    if (wrong_elements(curve))
        html_badge(out, "fail", "wrong data");
    for (size_t i = 0; i < summary->cliff_count; i++) {
        const struct cliff *cliff = &summary->cliffs[i];
        html_element(out, "div", "falls %.0f%% at %s",
                     100 * (1 - cliff->to_busbw / cliff->from_busbw),
                     size_label(cliff->to_size).text);
    }
    if (summary->still_rising)
        fputs("<div>still rising</div>", out);
}

static double known_size(size_t size)
{
    return size ? (double)size : NAN;
}

static void write_summary_row(FILE *out, const struct run *run, const struct curve *curve)
{
    struct curve_summary summary = curve_summarise(curve);
    fputs("<tr>", out);
    html_taken(out, "td", curve_name(run, curve));
    html_quantity(out, UNIT_MICROSECONDS, summary.latency_size ? summary.latency_us : NAN);
    html_quantity(out, UNIT_BYTES, known_size(summary.latency_size));
    html_element(out, "td class=\"number strong\"", "%s%s", summary.still_rising ? "≥ " : "",
                 quantity(UNIT_GBPS, summary.plateau_size ? summary.plateau_busbw : NAN).text);
    html_quantity(out, UNIT_BYTES, known_size(summary.plateau_size));
    if (summary.plateau_ceiling > 0)
        html_element(out, "td class=number", "%.0f%%",
                     100 * summary.plateau_busbw / summary.plateau_ceiling);
    else
        html_quantity(out, UNIT_COUNT, NAN);
    html_quantity(out, UNIT_BYTES, known_size(summary.half_size));
    write_remarks(out, curve, &summary);
}

void section_summary(FILE *out, const struct run *run)
{
    if (run->curve_count == 0 || run->history) // a soak has its table of loads
        return;
    size_t *order = ranking(run->curves, run->curve_count, curve_score);
    size_t shown = min_size(run->curve_count, MAX_ROWS);
    fputs("<h2>Summary</h2>", out);
    html_table(out, "Collective|>Latency|>at|>Plateau busbw|>at|>Of ceiling|>Half at|Remarks");
    for (size_t i = 0; i < shown; i++)
        write_summary_row(out, run, &run->curves[shown < run->curve_count ? order[i] : i]);
    html_table_end(out, shown, run->curve_count, "curves, worst first");
    fputs("<p class=note>“Half at” is the first size that reaches half of the plateau. "
          "A dash stands for what is unknown.</p>\n",
          out);
    free(order);
}

static const char *collective_of(const struct curve *curve)
{
    return curve->collective ? curve->collective : "unknown collective";
}

static void add_line(struct chart *chart, const struct chart_group *chart_group, size_t index,
                     int look)
{
    const struct curve_line *line = &chart_group->lines[index];
    char *name = curve_name(line->run, line->curve);
    // The chart's title names the collective.
    const char *collective = collective_of(line->curve), *rest = name;
    if (strncmp(name, collective, strlen(collective)) == 0)
        rest += strlen(collective) + strspn(name + strlen(collective), ", ");
    const char *file = chart_group->many_runs ? basename(line->run->path) : "";
    if (!*rest && !*file)
        rest = line->curve->in_place ? "in place" : "out of place";
    struct chart_series *series =
        chart_add(chart, look, "%s%s%s", file, *file && *rest ? ", " : "", rest);
    for (size_t i = 0; i < line->curve->count; i++)
        series_add(series, point_sample(&line->curve->points[i], chart->y.unit));
    free(name);
}

static int by_size_and_value(const void *first, const void *second)
{
    const struct sample *a = first, *b = second;
    if (a->x != b->x)
        return a->x < b->x ? -1 : 1;
    return (a->y > b->y) - (a->y < b->y);
}

// Many curves as one: their median, in a band that keeps every dip.
static void add_median_band(struct chart *chart, const struct chart_group *chart_group,
                            const size_t *indexes, size_t count)
{
    struct chart_series all = {0};
    for (size_t c = 0; c < count; c++) {
        const struct curve *curve = chart_group->lines[indexes[c]].curve;
        for (size_t i = 0; i < curve->count; i++) {
            struct sample sample = point_sample(&curve->points[i], chart->y.unit);
            if (!isnan(sample.y))
                series_add(&all, sample);
        }
    }
    if (all.count == 0)
        return;
    qsort(all.samples, all.count, sizeof *all.samples, by_size_and_value);
    struct chart_series *crowd =
        chart_add(chart, LOOK_CROWD, "the other %zu: median and range", count);
    for (size_t from = 0, to = 0; from < all.count; from = to) {
        struct sample sample = {all.samples[from].x, NAN, NAN, NAN, false};
        for (; to < all.count && all.samples[to].x == sample.x; to++) {
            const struct sample *one = &all.samples[to];
            sample.low = fmin(sample.low, fmin(one->low, one->y));
            sample.high = fmax(sample.high, fmax(one->high, one->y));
            sample.flagged |= one->flagged;
        }
        sample.y = all.samples[(from + to) / 2].y;
        series_add(crowd, sample);
    }
    free(all.samples);
}

// Curves of different ceilings would need one each; the summary has their shares.
static void add_ceiling(struct chart *chart, const struct chart_group *chart_group)
{
    const struct curve *curve = chart_group->lines[0].curve;
    double ceiling = curve_summarise(curve).plateau_ceiling;
    for (size_t i = 0; i < chart_group->count; i++)
        if (!(fabs(curve_summarise(chart_group->lines[i].curve).plateau_ceiling / ceiling - 1) <
              0.01))
            return;
    struct chart_series *series = chart_add(chart, LOOK_CEILING, "ceiling");
    for (size_t i = 0; i < curve->count; i++)
        series_add_value(series, (double)curve->points[i].size, curve->points[i].ceiling_busbw);
}

static void write_chart_group(FILE *out, const struct chart_group *chart_group)
{
    bool crowded = chart_group->count > LOOKS;
    size_t *order = ranking(chart_group->lines, chart_group->count, line_score);
    const struct curve *first = chart_group->lines[0].curve;
    if (chart_group->setup && chart_group->setup->label)
        html_element(out, "p class=lead", "With %s:", chart_group->setup->label);
    fputs("<div class=pair>", out);
    for (int times = 0; times < 2; times++) {
        struct chart chart =
            chart_new(CHART_HALF, UNIT_BYTES, times ? UNIT_MICROSECONDS : UNIT_GBPS);
        for (size_t i = 0; i < (crowded ? SINGLED_OUT : chart_group->count); i++)
            add_line(&chart, chart_group, crowded ? order[i] : i, (int)i);
        if (crowded)
            add_median_band(&chart, chart_group, order + SINGLED_OUT,
                            chart_group->count - SINGLED_OUT);
        if (!times)
            add_ceiling(&chart, chart_group);
        char *ranks = first->ranks > 0 ? text_format(", %d ranks", first->ranks) : NULL;
        chart_write(out, &chart, "%s%s: %s", collective_of(first),
                    ranks && !first->group_hosts ? ranks : "", times ? "time" : "bus bandwidth");
        free(ranks);
    }
    fputs("</div>\n", out);
    free(order);
}

// The rows of a ladder belong together, whatever their ranks.
static bool alike(const struct curve *a, const struct curve *b)
{
    return strcmp(collective_of(a), collective_of(b)) == 0 && !a->group_hosts == !b->group_hosts &&
           (a->group_hosts || a->ranks == b->ranks);
}

struct chart_groups {
    struct chart_group each[MAX_CHART_GROUPS];
    size_t count, curves, drawn;
};

static void add_to_chart_groups(struct chart_groups *chart_groups, struct curve_line line,
                                bool many_runs, const struct setup *setup)
{
    size_t b = 0;
    while (b < chart_groups->count && (chart_groups->each[b].setup != setup ||
                                       !alike(chart_groups->each[b].lines[0].curve, line.curve)))
        b++;
    chart_groups->curves++;
    if (b == MAX_CHART_GROUPS)
        return;
    chart_groups->count = max_size(chart_groups->count, b + 1);
    chart_groups->each[b].many_runs = many_runs;
    chart_groups->each[b].setup = setup;
    APPEND(chart_groups->each[b].lines, chart_groups->each[b].count, line);
    chart_groups->drawn++;
}

static struct chart_groups group_curves(const struct run *const *runs, size_t count,
                                        const struct setups *setups, bool worst_first)
{
    struct chart_groups chart_groups = {0};
    for (size_t r = 0; r < count; r++) {
        const struct run *run = runs[r];
        size_t *order = ranking(run->curves, run->curve_count, curve_score);
        for (size_t c = 0; c < run->curve_count && !run->history; c++) {
            const struct curve *curve = &run->curves[worst_first ? order[c] : c];
            if (curve->count > 0)
                add_to_chart_groups(&chart_groups, (struct curve_line){run, curve}, count > 1,
                                    setups ? &setups->each[run->setup] : NULL);
        }
        free(order);
    }
    return chart_groups;
}

void write_overlay(FILE *out, const struct run *const *runs, size_t count,
                   const struct setups *setups)
{
    struct chart_groups chart_groups = group_curves(runs, count, setups, false);
    if (chart_groups.drawn < chart_groups.curves) {
        for (size_t b = 0; b < chart_groups.count; b++)
            free(chart_groups.each[b].lines);
        chart_groups = group_curves(runs, count, setups, true);
    }
    if (chart_groups.count == 0)
        return;
    fputs("<h2>Bandwidth and time by size</h2><p class=lead>A band spans the slowest and the "
          "fastest repeat. Where curves are many, the worst are drawn one by one.</p>\n",
          out);
    for (size_t b = 0; b < chart_groups.count; b++) {
        write_chart_group(out, &chart_groups.each[b]);
        free(chart_groups.each[b].lines);
    }
    html_left_out(out, chart_groups.drawn, chart_groups.curves, "curves, worst first");
}

void section_curves(FILE *out, const struct run *run)
{
    write_overlay(out, &run, 1, NULL);
}
