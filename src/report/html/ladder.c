// The scale ladder: one size against the number of hosts in a group.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "report/html/sections.h"

enum { MAX_LADDERS = 6 };

static bool is_row(const struct curve *curve)
{
    return curve->group_hosts > 0 && curve->count > 0;
}

static bool same_ladder(const struct curve *a, const struct curve *b)
{
    return is_row(a) && is_row(b) && same_text(a->collective, b->collective) &&
           same_text(a->type, b->type) && same_text(a->op, b->op) && a->root == b->root;
}

static bool same_line(const struct curve *a, const struct curve *b)
{
    return same_ladder(a, b) && a->in_place == b->in_place && a->together == b->together &&
           a->service_level == b->service_level;
}

static bool comes_first(const struct run *run, size_t index,
                        bool (*same)(const struct curve *, const struct curve *))
{
    for (size_t i = 0; i < index && is_row(&run->curves[index]); i++)
        if (same(&run->curves[i], &run->curves[index]))
            return false;
    return is_row(&run->curves[index]);
}

static double hosts_score(const void *curves, size_t index)
{
    return ((const struct curve *)curves)[index].group_hosts;
}

// Times are of the smallest size, and bandwidths of the largest.
static const struct point *end_point(const struct curve *curve, enum unit unit)
{
    return &curve->points[unit == UNIT_MICROSECONDS ? 0 : curve->count - 1];
}

static void add_line(struct chart *chart, const struct run *run, const struct curve *first)
{
    struct chart_series *series =
        chart_add(chart, (int)chart->count, "%s%s", first->together ? "together" : "alone",
                  first->in_place ? ", in place" : "");
    if (first->service_level != NOBODY)
        text_append(&series->name, ", service level %d", first->service_level);
    size_t *order = ranking(run->curves, run->curve_count, hosts_score);
    for (size_t i = 0; i < run->curve_count; i++) {
        const struct curve *curve = &run->curves[order[i]];
        if (!same_line(first, curve))
            continue;
        struct sample sample = point_sample(end_point(curve, chart->y.unit), chart->y.unit);
        sample.x = curve->group_hosts;
        series_add(series, sample);
    }
    free(order);
}

static void write_ladder(FILE *out, const struct run *run, const struct curve *first)
{
    fputs("<div class=pair>", out);
    for (int times = 0; times < 2; times++) {
        struct chart chart =
            chart_new(CHART_HALF, UNIT_COUNT, times ? UNIT_MICROSECONDS : UNIT_GBPS);
        chart.x.title = "hosts in a group";
        for (size_t i = 0; i < run->curve_count && chart.count < LOOKS; i++)
            if (same_ladder(first, &run->curves[i]) && comes_first(run, i, same_line))
                add_line(&chart, run, &run->curves[i]);
        chart_write(out, &chart, "%s %s: %s at %s", first->collective ? first->collective : "",
                    first->type ? first->type : "", times ? "time" : "bus bandwidth",
                    size_label(end_point(first, chart.y.unit)->size).text);
    }
    fputs("</div>\n", out);
}

void section_ladder(FILE *out, const struct run *run)
{
    size_t count = 0;
    for (size_t i = 0; i < run->curve_count; i++) {
        if (!comes_first(run, i, same_ladder))
            continue;
        if (count == 0)
            fputs("<h2>Scale ladder</h2><p class=lead>Groups of hosts run alone, or together so "
                  "that they share the fabric. A band spans the slowest and the fastest group.</p>",
                  out);
        if (count++ < MAX_LADDERS)
            write_ladder(out, run, &run->curves[i]);
    }
    html_left_out(out, MAX_LADDERS, count, "ladders");
}
