// The order of a report's page.
#include "report/html/page.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "report/html/sections.h"

enum { MAX_RUNS = 200, MAX_PASSES = 40, MAX_DETAILED = 4, MAX_MAPS = 3, MAX_SIDE_FILES = 20 };
// A run is detailed only if the page stays within this.
#define PAGE_BYTES (4 * MIB)

static void section_heat_map(FILE *out, const struct run *run)
{
    write_heat_map(out, run->matrix);
}

// A replay's few sizes for each kind of group make no curves.
static void section_results(FILE *out, const struct run *run)
{
    if (run->header.workload) {
        section_replay(out, run);
        return;
    }
    section_summary(out, run);
    section_curves(out, run);
}

// What follows a run's verdict, checks and findings.
static void (*const sections[])(FILE *, const struct run *) = {
    section_results, section_ladder,    section_timeline, section_heat_map,
    section_path,    section_inventory, section_setup};

static void write_run(FILE *out, const struct run *run, const struct findings *shared_findings)
{
    write_key_facts(out, run);
    section_checks(out, run);
    write_findings(out, shared_findings, &run, 1);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        sections[i](out, run);
}

static const char *reason_of(const struct run *run)
{
    if (run->reason || run->status != STATUS_PASS)
        return run->reason;
    if (run->slow)
        return "The run finished, and was slower than like runs.";
    if (run->results > 0 && run->unverified == run->results)
        return "The run finished. Its data was not verified.";
    return run->checks.count
               ? "The run finished, and no check failed."
               : "The run finished without a fault. It records no checks against criteria.";
}

static const char *run_tone(const struct run *run)
{
    return run->slow && run->status == STATUS_PASS ? "warn" : status_tone(run->status);
}

static double best_plateau(const struct run *run)
{
    double best = NAN;
    for (size_t i = 0; i < run->curve_count; i++)
        best = fmax(best, curve_summarise(&run->curves[i]).plateau_busbw);
    return best;
}

// By status, and then the slowest first.
static double run_score(const void *runs, size_t index)
{
    const struct run *run = ((struct run *const *)runs)[index];
    return fmin(best_plateau(run), 1e6) - 1e7 * (double)run->status - 4e6 * run->slow -
           2e6 * (run->reason != NULL);
}

// What tells apart the runs of one file.
static const char *subject_of(const struct run *run)
{
    const char *command = run->header.command;
    return command || run->curve_count == 0 ? command : run->curves[0].collective;
}

static void write_run_table(FILE *out, const struct run *const *runs, size_t count)
{
    size_t others = 0;
    while (others < count && (runs[others]->reason || runs[others]->slow))
        others++;
    size_t shown = min_size(count, min_size(others + MAX_PASSES, MAX_RUNS));
    fputs("<h2>Runs</h2><p class=lead>The worst verdicts come first, and then the slowest.</p>",
          out);
    html_table(out, "Verdict|File|Of|Hosts|>Ranks|>Best plateau");
    for (size_t i = 0; i < shown; i++) {
        const struct run *run = runs[i];
        fputs("<tr><td class=tight>", out);
        html_badge(out, run_tone(run), run_verdict(run));
        fputs("<td>", out);
        html_known(out, "div", basename(run->path));
        if (run->reason)
            html_known(out, "div class=note", run->reason);
        html_known(out, "td class=tight", subject_of(run));
        html_taken(out, "td", run_host_ranges(run, 3));
        html_quantity(out, UNIT_COUNT, run->header.ranks ? (double)run->header.ranks : NAN);
        html_quantity(out, UNIT_GBPS, best_plateau(run));
    }
    html_table_end(out, shown, count, "runs");
}

// Returns whether it fitted.
static bool write_detail(FILE *out, const struct run *run)
{
    char *text;
    size_t length;
    FILE *part = text_stream(&text, &length);
    fputs("<article><header><p>Run in detail</p>", part);
    html_known(part, "h1", basename(run->path));
    fputs("</header>", part);
    write_banner(part, run_tone(run), run_verdict(run), reason_of(run));
    write_run(part, run, NULL);
    fputs("</article>\n", part);
    fclose(part);
    bool fits = (size_t)ftell(out) + length <= PAGE_BYTES;
    if (fits)
        fputs(text, out);
    free(text);
    return fits;
}

static void write_runs(FILE *out, const struct report *report)
{
    size_t *order = ranking(report->runs, report->count, run_score);
    const struct run **runs = NEW(const struct run *, report->count + 1);
    for (size_t i = 0; i < report->count; i++)
        runs[i] = report->runs[order[i]];
    write_findings(out, &report->findings, runs, report->count);
    for (size_t i = 0; i < min_size(report->matrix_count, MAX_MAPS); i++)
        write_heat_map(out, report->matrices[i]);
    html_left_out(out, MAX_MAPS, report->matrix_count, "maps");
    write_like_runs(out, report);
    // A few curves are drawn one by one, and many as a median, which must not mix settings.
    write_overlay(out, runs, report->count, report->count > MAX_DETAILED ? &report->setups : NULL);
    write_run_table(out, runs, report->count);
    size_t detailed = 0;
    for (size_t i = 0; i < min_size(report->count, MAX_DETAILED); i++)
        detailed += write_detail(out, runs[i]);
    html_left_out(out, detailed, report->count,
                  "runs in detail, worst first. For another, make a report of its file alone");
    free((void *)runs);
    free(order);
}

static void write_side_files(FILE *out, const struct report *report)
{
    if (report->side_file_count == 0)
        return;
    fputs("<h2>Skipped files</h2><ul class=notes>", out);
    for (size_t i = 0; i < min_size(report->side_file_count, MAX_SIDE_FILES); i++)
        html_element(out, "li", "%s: %s", report->side_files[i].path, report->side_files[i].reason);
    fputs("</ul>\n", out);
    html_left_out(out, MAX_SIDE_FILES, report->side_file_count, "files");
}

static char *title_of(const struct report *report)
{
    if (report->count != 1)
        return text_format("%zu runs", report->count);
    const char *command = report->runs[0]->header.command;
    char *hosts = run_host_ranges(report->runs[0], 2);
    char *title = text_format("%s%s%s", command ? command : basename(report->runs[0]->path),
                              hosts ? " on " : "", hosts ? hosts : "");
    free(hosts);
    return title;
}

static void add_gravest_finding(char **text, const struct report *report)
{
    struct verdict verdict = {0};
    for (size_t i = 0; i < report->findings.count; i++)
        verdict_add_finding(&verdict, &report->findings.each[i]);
    if (verdict.status != STATUS_PASS)
        text_append(text, ": %s", verdict.reason);
}

void page_write_report(FILE *out, const struct report *report)
{
    char *text, *title = title_of(report), *tally = report_tally(report);
    size_t length;
    FILE *page = text_stream(&text, &length); // unlike a pipe, it knows its length
    html_begin(page, title);
    fputs("<header><p>collbench report</p>", page);
    html_known(page, "h1", title);
    fputs("</header>\n", page);
    write_simulation_notice(page, report, "");
    if (report->count == 1) {
        const struct run *run = report->runs[0];
        write_verdict(page, report->status,
                      run->status == report->status ? reason_of(run) : "See the findings.");
        write_run(page, run, &report->findings);
    } else {
        add_gravest_finding(&tally, report);
        write_verdict(page, report->status, tally);
        write_runs(page, report);
    }
    write_side_files(page, report);
    html_end(page);
    fclose(page);
    fputs(text, out);
    free(text);
    free(tally);
    free(title);
}
