// Bandwidth and time against size: a table of what the curves come to, and their charts.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "report/html/sections.h"

enum { MOST_ROWS = 48, MOST_BUNDLES = 12, SINGLED_OUT = 4 };

struct strand {
    const struct run *run;
    const struct curve *curve;
};

// Curves that share a chart.
struct bundle {
    struct strand *strands;
    size_t count;
    bool many_runs;
};

struct sample point_sample(const struct point *point, enum unit unit)
{
    struct sample sample = {(double)point->size, point->busbw, point->least_busbw,
                            point->most_busbw, point->wrong > 0};
    if (unit == UNIT_MICROSECONDS) {
        double product = point->time_us * point->busbw; // the same in every repeat
        sample.y = point->time_us;
        sample.low = point->most_busbw > 0 ? product / point->most_busbw : NAN;
        sample.high = point->least_busbw > 0 ? product / point->least_busbw : NAN;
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
    return wrong_elements(curve) ? -1 : curve_outline(curve).plateau_busbw;
}

static double strand_score(const void *strands, size_t index)
{
    return curve_score(((const struct strand *)strands)[index].curve, 0);
}

static void write_remarks(FILE *out, const struct curve *curve, const struct outline *outline)
{
    fputs("<td>", out);
    if (wrong_elements(curve))
        html_badge(out, "fail", "wrong data");
    for (size_t i = 0; i < outline->cliff_count; i++) {
        const struct cliff *cliff = &outline->cliffs[i];
        html_element(out, "div", "falls %.0f%% at %s",
                     100 * (1 - cliff->to_busbw / cliff->from_busbw),
                     size_label(cliff->to_size).text);
    }
    if (outline->still_rising)
        fputs("<div>still rising</div>", out);
}

static double known_size(size_t size)
{
    return size ? (double)size : NAN;
}

static void write_summary_row(FILE *out, const struct run *run, const struct curve *curve)
{
    struct outline outline = curve_outline(curve);
    fputs("<tr>", out);
    html_taken(out, "td", curve_name(run, curve));
    html_quantity(out, UNIT_MICROSECONDS, outline.latency_size ? outline.latency_us : NAN);
    html_quantity(out, UNIT_BYTES, known_size(outline.latency_size));
    html_element(out, "td class=\"number strong\"", "%s%s", outline.still_rising ? "≥ " : "",
                 quantity(UNIT_GBPS, outline.plateau_size ? outline.plateau_busbw : NAN).text);
    html_quantity(out, UNIT_BYTES, known_size(outline.plateau_size));
    if (outline.plateau_ceiling > 0)
        html_element(out, "td class=number", "%.0f%%",
                     100 * outline.plateau_busbw / outline.plateau_ceiling);
    else
        html_quantity(out, UNIT_COUNT, NAN);
    html_quantity(out, UNIT_BYTES, known_size(outline.half_size));
    write_remarks(out, curve, &outline);
}

void section_summary(FILE *out, const struct run *run)
{
    if (run->curve_count == 0 || run->history) // a soak has its table of loads
        return;
    size_t *order = ranking(run->curves, run->curve_count, curve_score);
    size_t shown = min_size(run->curve_count, MOST_ROWS);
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

static void add_strand(struct chart *chart, const struct bundle *bundle, size_t index, int look)
{
    const struct strand *strand = &bundle->strands[index];
    char *name = curve_name(strand->run, strand->curve);
    // The chart's title names the collective.
    const char *collective = collective_of(strand->curve), *rest = name;
    if (strncmp(name, collective, strlen(collective)) == 0)
        rest += strlen(collective) + strspn(name + strlen(collective), ", ");
    const char *file = bundle->many_runs ? basename(strand->run->path) : "";
    if (!*rest && !*file)
        rest = strand->curve->in_place ? "in place" : "out of place";
    struct series *series =
        chart_add(chart, look, "%s%s%s", file, *file && *rest ? ", " : "", rest);
    for (size_t i = 0; i < strand->curve->count; i++)
        series_add(series, point_sample(&strand->curve->points[i], chart->y.unit));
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
static void add_crowd(struct chart *chart, const struct bundle *bundle, const size_t *indexes,
                      size_t count)
{
    struct series all = {0};
    for (size_t c = 0; c < count; c++) {
        const struct curve *curve = bundle->strands[indexes[c]].curve;
        for (size_t i = 0; i < curve->count; i++) {
            struct sample sample = point_sample(&curve->points[i], chart->y.unit);
            if (!isnan(sample.y))
                series_add(&all, sample);
        }
    }
    if (all.count == 0)
        return;
    qsort(all.samples, all.count, sizeof *all.samples, by_size_and_value);
    struct series *crowd = chart_add(chart, LOOK_CROWD, "the other %zu: median and range", count);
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
static void add_ceiling(struct chart *chart, const struct bundle *bundle)
{
    const struct curve *curve = bundle->strands[0].curve;
    double ceiling = curve_outline(curve).plateau_ceiling;
    for (size_t i = 0; i < bundle->count; i++)
        if (!(fabs(curve_outline(bundle->strands[i].curve).plateau_ceiling / ceiling - 1) < 0.01))
            return;
    struct series *series = chart_add(chart, LOOK_CEILING, "ceiling");
    for (size_t i = 0; i < curve->count; i++)
        series_add_value(series, (double)curve->points[i].size, curve->points[i].ceiling_busbw);
}

static void write_bundle(FILE *out, const struct bundle *bundle)
{
    bool crowded = bundle->count > LOOKS;
    size_t *order = ranking(bundle->strands, bundle->count, strand_score);
    const struct curve *first = bundle->strands[0].curve;
    fputs("<div class=pair>", out);
    for (int times = 0; times < 2; times++) {
        struct chart chart =
            chart_new(CHART_HALF, UNIT_BYTES, times ? UNIT_MICROSECONDS : UNIT_GBPS);
        for (size_t i = 0; i < (crowded ? SINGLED_OUT : bundle->count); i++)
            add_strand(&chart, bundle, crowded ? order[i] : i, (int)i);
        if (crowded)
            add_crowd(&chart, bundle, order + SINGLED_OUT, bundle->count - SINGLED_OUT);
        if (!times)
            add_ceiling(&chart, bundle);
        char *ranks = first->ranks > 0 ? text_format(", %d ranks", first->ranks) : NULL;
        chart_write(out, &chart, "%s%s: %s", collective_of(first),
                    ranks && !first->group_hosts ? ranks : "", times ? "time" : "bus bandwidth");
        free(ranks);
    }
    fputs("</div>\n", out);
    free(order);
}

// The rungs of a ladder belong together, whatever their ranks.
static bool alike(const struct curve *a, const struct curve *b)
{
    return strcmp(collective_of(a), collective_of(b)) == 0 && !a->group_hosts == !b->group_hosts &&
           (a->group_hosts || a->ranks == b->ranks);
}

struct bundles {
    struct bundle each[MOST_BUNDLES];
    size_t count, curves, drawn;
};

static void add_to_bundles(struct bundles *bundles, struct strand strand, bool many_runs)
{
    size_t b = 0;
    while (b < bundles->count && !alike(bundles->each[b].strands[0].curve, strand.curve))
        b++;
    bundles->curves++;
    if (b == MOST_BUNDLES)
        return;
    bundles->count = max_size(bundles->count, b + 1);
    bundles->each[b].many_runs = many_runs;
    APPEND(bundles->each[b].strands, bundles->each[b].count, strand);
    bundles->drawn++;
}

static struct bundles bundle_up(const struct run *const *runs, size_t count, bool worst_first)
{
    struct bundles bundles = {0};
    for (size_t r = 0; r < count; r++) {
        const struct run *run = runs[r];
        size_t *order = ranking(run->curves, run->curve_count, curve_score);
        for (size_t c = 0; c < run->curve_count && !run->history; c++) {
            const struct curve *curve = &run->curves[worst_first ? order[c] : c];
            if (curve->count > 0)
                add_to_bundles(&bundles, (struct strand){run, curve}, count > 1);
        }
        free(order);
    }
    return bundles;
}

void write_overlay(FILE *out, const struct run *const *runs, size_t count)
{
    struct bundles bundles = bundle_up(runs, count, false);
    if (bundles.drawn < bundles.curves) {
        for (size_t b = 0; b < bundles.count; b++)
            free(bundles.each[b].strands);
        bundles = bundle_up(runs, count, true);
    }
    if (bundles.count == 0)
        return;
    fputs("<h2>Bandwidth and time by size</h2><p class=lead>A band spans the slowest and the "
          "fastest repeat. Where curves are many, the worst are drawn one by one.</p>\n",
          out);
    for (size_t b = 0; b < bundles.count; b++) {
        write_bundle(out, &bundles.each[b]);
        free(bundles.each[b].strands);
    }
    html_left_out(out, bundles.drawn, bundles.curves, "curves, worst first");
}

void section_curves(FILE *out, const struct run *run)
{
    write_overlay(out, &run, 1);
}
