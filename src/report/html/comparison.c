// The page of a comparison.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "report/html/page.h"
#include "report/html/sections.h"

enum { MAX_CHARTED = 12, MAX_ROWS = 60, MAX_NOTES = 40 };

static const char *const shift_tones[] = {"plain", "warn", "pass", "fail"};

// The gravest verdict first, and within it the largest loss. Gains rank by their size.
static double size_score(const void *sizes, size_t index)
{
    static const int order[] = {
        [SPEED_WORSE] = 0, [SPEED_UNSURE] = 1, [SPEED_BETTER] = 2, [SPEED_SAME] = 3};
    const struct size_change *size = (const struct size_change *)sizes + index;
    return 4 * order[size->verdict] +
           tanh(size->verdict == SPEED_BETTER ? -size->change : size->change);
}

static double curve_score(const void *curves, size_t index)
{
    const struct curve_change *curve = (const struct curve_change *)curves + index;
    double score = NAN;
    for (size_t i = 0; i < curve->count; i++)
        score = fmin(score, size_score(curve->sizes, i));
    return score;
}

static void write_side(FILE *out, const char *title, const struct report *report)
{
    fprintf(out, "<div><h3>%s</h3><dl class=\"facts narrow\">", title);
    char *tally = report_tally(report);
    html_fact(out, "Runs", tally);
    free(tally);
    if (report->count == 0) {
        fputs("</dl></div>", out);
        return;
    }
    const struct run *run = report->runs[0];
    char *hosts = run_host_ranges(run, 4);
    html_fact(out, report->count > 1 ? "First file" : "File", run->path);
    html_fact(out, "Started", run->header.start_time);
    html_fact(out, report->count > 1 ? "Its hosts" : "Hosts", hosts);
    free(hosts);
    fputs("</dl>", out);
    write_command(out, run);
    fputs("</div>\n", out);
}

static void write_notes(FILE *out, const struct comparison *comparison)
{
    if (comparison->note_count == 0)
        return;
    fputs("<h2>Notes</h2><ul class=notes>", out);
    for (size_t i = 0; i < min_size(comparison->note_count, MAX_NOTES); i++)
        html_known(out, "li", comparison->notes[i]);
    fputs("</ul>\n", out);
    html_left_out(out, MAX_NOTES, comparison->note_count, "notes");
}

static void write_differences(FILE *out, const struct comparison *comparison)
{
    fputs("<h2>What differed</h2>", out);
    if (comparison->difference_count == 0) {
        fputs("<p>Nothing that the files record.</p>\n", out);
        return;
    }
    size_t shown = min_size(comparison->difference_count, MAX_ROWS);
    html_table(out, "Item|Base|New");
    for (size_t i = 0; i < shown; i++) {
        fputs("<tr>", out);
        html_known(out, "td", comparison->differences[i].name);
        html_known(out, "td", comparison->differences[i].base);
        html_known(out, "td", comparison->differences[i].new);
    }
    html_table_end(out, shown, comparison->difference_count, "differences");
}

static void write_change(FILE *out, const char *name, const struct size_change *size)
{
    fputs("<tr><td class=tight>", out);
    html_badge(out, shift_tones[size->verdict], change_words[size->verdict]);
    html_known(out, "td", name);
    html_quantity(out, UNIT_BYTES, (double)size->base.size);
    html_quantity(out, UNIT_MICROSECONDS, size->base.time_us);
    html_quantity(out, UNIT_MICROSECONDS, size->new.time_us);
    html_quantity(out, UNIT_GBPS, size->base.busbw);
    html_quantity(out, UNIT_GBPS, size->new.busbw);
    html_known(out, "td class=\"number strong\"", quantity(UNIT_SHARE, size->change).text);
    if (isfinite(size->noise))
        html_element(out, "td class=number", "±%.1f%%", 100 * size->noise);
    else
        html_known(out, "td class=number", NULL);
}

static void write_changes(FILE *out, const struct comparison *comparison)
{
    struct size_change *sizes = NULL;
    const char **names = NULL;
    size_t count = 0, named = 0;
    for (size_t c = 0; c < comparison->curve_count; c++)
        for (size_t i = 0; i < comparison->curves[c].count; i++)
            if (comparison->curves[c].sizes[i].verdict != SPEED_SAME) {
                APPEND(sizes, count, comparison->curves[c].sizes[i]);
                APPEND(names, named, comparison->curves[c].name);
            }
    if (count == 0)
        return;
    size_t *order = ranking(sizes, count, size_score);
    fputs("<h2>Sizes that changed</h2>", out);
    html_table(out, "Verdict|Collective|>Size|>Base time|>New time|>Base busbw|>New busbw|>Speed|"
                    ">Noise");
    for (size_t i = 0; i < min_size(count, MAX_ROWS); i++)
        write_change(out, names[order[i]], &sizes[order[i]]);
    html_table_end(out, MAX_ROWS, count, "sizes, worst first");
    free(order);
    free((void *)names);
    free(sizes);
}

static void write_curve(FILE *out, const struct curve_change *curve)
{
    fputs("<div class=whole><div class=pair>", out);
    for (int times = 0; times < 2; times++) {
        enum unit unit = times ? UNIT_MICROSECONDS : UNIT_GBPS;
        struct chart chart = chart_new(CHART_HALF, UNIT_BYTES, unit);
        chart_add(&chart, 0, "new");
        chart_add(&chart, 1, "base");
        for (size_t i = 0; i < curve->count; i++) {
            series_add(&chart.series[0], point_sample(&curve->sizes[i].new, unit));
            series_add(&chart.series[1], point_sample(&curve->sizes[i].base, unit));
        }
        chart_write(out, &chart, "%s: %s", curve->name, times ? "time" : "bus bandwidth");
    }
    fputs("</div>", out);
    struct chart chart = chart_new(CHART_STRIP, UNIT_BYTES, UNIT_SHARE);
    chart.flag = "worse";
    axis_include(&chart.y, -0.05); // so that a tiny change looks tiny
    axis_include(&chart.y, 0.05);
    struct chart_series *series = chart_add(&chart, 0, "change, and noise where known");
    for (size_t i = 0; i < curve->count; i++) {
        const struct size_change *size = &curve->sizes[i];
        double low = size->change - size->noise;
        series_add(series,
                   (struct sample){(double)size->base.size, size->change, low < -1 ? -1 : low,
                                   size->change + size->noise, size->verdict == SPEED_WORSE});
    }
    chart_write(out, &chart, "%s: change in speed", curve->name);
    fputs("</div>\n", out);
}

static void write_curves(FILE *out, const struct comparison *comparison)
{
    if (comparison->curve_count == 0)
        return;
    size_t *order = ranking(comparison->curves, comparison->curve_count, curve_score);
    fputs("<h2>Both sides by size</h2>", out);
    for (size_t i = 0; i < min_size(comparison->curve_count, MAX_CHARTED); i++)
        write_curve(out, &comparison->curves[order[i]]);
    html_left_out(out, MAX_CHARTED, comparison->curve_count, "curves, worst first");
    free(order);
}

void page_write_comparison(FILE *out, const struct comparison *comparison)
{
    html_begin(out, "collbench comparison");
    fputs("<header><p>collbench compare</p><h1>New against base</h1></header>\n", out);
    write_simulation_notice(out, comparison->base, "Base: ");
    write_simulation_notice(out, comparison->new, "New: ");
    write_verdict(out, comparison->status, comparison->headline);
    fputs("<dl class=key>", out);
    static const char *const params[] = {"The same", "Unsure", "Better", "Sizes worse"};
    for (int verdict = SPEED_WORSE; verdict >= SPEED_SAME; verdict--)
        html_fact(out, params[verdict],
                  quantity(UNIT_COUNT, (double)comparison->counts[verdict]).text);
    fputs("</dl><div class=pair>", out);
    write_side(out, "Base", comparison->base);
    write_side(out, "New", comparison->new);
    fputs("</div>\n", out);
    write_findings(out, &comparison->findings, NULL, 0);
    write_notes(out, comparison);
    write_differences(out, comparison);
    write_curves(out, comparison);
    write_changes(out, comparison);
    html_end(out);
}
