#include "report/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "records/output/replay_text.h"
#include "report/curves.h"
#include "report/like_curves.h"

enum { RUNS_DETAILED = 12, RUNS_LISTED = 50, FINDINGS_SHOWN = 10, CURVES_SHOWN = 60 };

static struct label number_label(double value)
{
    struct label label = {"-"};
    if (isfinite(value))
        snprintf(label.text, sizeof label.text, value >= 1000 ? "%.0f" : "%.4g", value);
    return label;
}

static void write_curve_summary(FILE *out, const char *name, const struct curve_summary *summary)
{
    say(out, "  %-34s %10s %9s %1s%9s %9s %10s", name, number_label(summary->latency_us).text,
        size_label(summary->latency_size).text, summary->still_rising ? ">" : "",
        number_label(summary->plateau_busbw).text, size_label(summary->plateau_size).text,
        summary->half_size ? size_label(summary->half_size).text : "-");
    if (summary->plateau_ceiling > 0)
        say(out, "  %.0f%% of the ceiling",
            100 * summary->plateau_busbw / summary->plateau_ceiling);
    say(out, "\n");
    if (summary->slowest_busbw >= 0)
        say(out, "    slowest: %.4g GB/s at %s, in one of the repeats that are averaged here\n",
            summary->slowest_busbw, size_label(summary->plateau_size).text);
    for (const struct cliff *cliff = summary->cliffs;
         cliff < summary->cliffs + summary->cliff_count; cliff++)
        say(out, "    cliff: from %.4g GB/s at %s to %.4g at %s\n", cliff->from_busbw,
            size_label(cliff->from_size).text, cliff->to_busbw, size_label(cliff->to_size).text);
}

static void write_curves_heading(FILE *out, size_t count)
{
    if (count > 0)
        say(out, "  %-34s %10s %9s %10s %9s %10s\n", "", "time (us)", "at", "bus GB/s", "at",
            "half at");
}

static void write_curves_footer(FILE *out, size_t count, bool any_rising)
{
    if (count > CURVES_SHOWN)
        say(out, "  and %zu more; --format csv has all\n", count - CURVES_SHOWN);
    if (any_rising)
        say(out, "  > still rising at the largest size\n");
}

static void write_curves(FILE *out, const struct curve *curves, size_t count)
{
    bool any_rising = false;
    write_curves_heading(out, count);
    for (size_t i = 0; i < count && i < CURVES_SHOWN; i++) {
        char *name = curve_name_among(curves, count, &curves[i]);
        struct curve_summary summary = curve_summarise(&curves[i]);
        write_curve_summary(out, name, &summary);
        any_rising |= summary.still_rising;
        free(name);
    }
    write_curves_footer(out, count, any_rising);
}

static void write_lines(FILE *out, const char *head, const char *text)
{
    const char *line = text ? text : "";
    for (bool first = true; first || *line; first = false) {
        int length = (int)strcspn(line, "\n");
        say(out, "  %s%s%.*s\n", first ? head : "  ", first ? ": " : "", length, line);
        line += length + (line[length] == '\n');
    }
}

// The gravest come first. `counts` has the true number of each kind, or is NULL to show all.
static void write_findings(FILE *out, const struct findings *findings, json_t *counts)
{
    json_t *shown = json_object(), *count;
    for (enum severity severity = SEVERITY_FAULT; severity; severity--) {
        for (size_t i = 0; i < findings->count; i++) {
            const struct finding *finding = &findings->each[i];
            json_int_t before = json_integer_in(shown, finding->name);
            if (finding->severity != severity || (counts && before >= FINDINGS_SHOWN))
                continue;
            json_object_set_new(shown, finding->name, json_integer(before + 1));
            write_lines(out, finding->name, finding->message);
        }
    }
    const char *kind;
    json_object_foreach (counts, kind, count)
        if (json_integer_value(count) > FINDINGS_SHOWN)
            say(out, "  %s: and %lld more\n", kind, json_integer_value(count) - FINDINGS_SHOWN);
    json_decref(shown);
}

static void write_checks(FILE *out, const struct checks *checks)
{
    for (size_t i = 0; i < checks->count; i++) {
        const struct check *check = &checks->each[i];
        char *head = text_format("%-12s %s", outcome_names[check->outcome], check->name);
        write_lines(out, head, check->detail);
        free(head);
    }
}

static void write_facts(FILE *out, const struct run *run)
{
    const char *command = run->header.command, *backend = run->header.backend;
    const char *source = run->header.source, *start = run->header.start_time;
    int ranks = run->header.ranks, hosts = run->header.hosts;
    say(out, "  %s%s%s", source ? source : "collbench", command ? source ? ", " : " " : "",
        command ? command : "");
    if (backend)
        say(out, ", on %s", backend);
    say(out, ranks ? ", %d rank%s" : ", ranks unknown", ranks, plural((size_t)ranks));
    if (hosts)
        say(out, ", %d host%s", hosts, plural((size_t)hosts));
    say(out, "%s%s%s\n", start ? ", " : "", start ? start : "",
        run->header.simulated ? ", SIMULATED" : "");
    if (run->results > 0 && run->unverified == run->results)
        say(out, "  The data was not verified.\n");
    if (run->soak)
        say(out, "  Soaked for %s: %lld operations verified, %lld stalls\n",
            duration_label(run->soak->seconds).text, (long long)run->soak->verified_ops,
            (long long)run->soak->stalls);
    if (run->soak && run->soak->goodput >= 0)
        say(out, "  Goodput: %.1f%% of the baseline\n", 100 * run->soak->goodput);
}

static const struct finding *first_finding(const struct run *run, enum finding_kind kind)
{
    for (size_t i = 0; i < run->findings.count; i++)
        if (run->findings.each[i].kind == kind)
            return &run->findings.each[i];
    return NULL;
}

// Whether the reason only repeats the start of the run's error.
static bool error_gives_reason(const struct run *run)
{
    const struct finding *error = first_finding(run, FINDING_ERROR);
    return error && error->message && run->reason &&
           strncmp(error->message, run->reason, min_size(strlen(run->reason), 80)) == 0;
}

static void write_status(FILE *out, const struct report *report, size_t index, bool with_reason)
{
    const struct run *run = report->runs[index];
    bool is_shared = run->place_in_file > 0 ||
                     (index + 1 < report->count && report->runs[index + 1]->place_in_file > 0);
    say(out, "%s", run->path);
    if (is_shared)
        say(out, ", run %zu", run->place_in_file + 1);
    with_reason &= run->reason != NULL;
    say(out, ": %s%s%s\n", run_verdict(run), with_reason ? ", " : "",
        with_reason ? run->reason : "");
}

static void write_replay(FILE *out, const struct replay_plan *workload,
                         const struct replay_record *replay)
{
    char *plan = replay_plan_text(workload, "  "),
         *outcome = replay ? replay_outcome_text(replay, "  ") : NULL;
    say(out, "%s%s", plan, outcome ? outcome : "");
    free(plan);
    free(outcome);
}

static void write_run(FILE *out, const struct report *report, size_t index)
{
    const struct run *run = report->runs[index];
    write_status(out, report, index, !error_gives_reason(run));
    write_facts(out, run);
    if (report->setups.each[run->setup].has_own_settings)
        say(out, "  With %s\n", report->setups.each[run->setup].label);
    if (run->header.workload)
        write_replay(out, run->header.workload, run->replay);
    else
        write_curves(out, run->curves, run->curve_count);
    write_findings(out, &run->findings, run->finding_counts);
    write_checks(out, &run->checks);
    say(out, "\n");
}

static void list_unpassed(FILE *out, const struct report *report)
{
    size_t listed = 0;
    for (enum status status = STATUS_FAIL; status != STATUS_PASS; status--)
        for (size_t i = 0; i < report->count; i++) {
            if (report->runs[i]->status != status || listed++ >= RUNS_LISTED)
                continue;
            write_status(out, report, i, true);
            const struct finding *cause = first_finding(report->runs[i], FINDING_LIBRARY_WARNING);
            if (cause)
                write_lines(out, cause->name, cause->message);
        }
    if (listed > RUNS_LISTED)
        say(out, "and %zu more that did not pass\n", listed - RUNS_LISTED);
}

static void write_ending(FILE *out, const struct report *report)
{
    if (report->findings.count > 0)
        say(out, "Findings:\n");
    write_findings(out, &report->findings, NULL);
    for (size_t i = 0; i < min_size(report->side_file_count, FINDINGS_SHOWN); i++)
        say(out, "Skipped %s: %s\n", report->side_files[i].path, report->side_files[i].reason);
    if (report->side_file_count > FINDINGS_SHOWN)
        say(out, "Skipped %zu more without a run\n", report->side_file_count - FINDINGS_SHOWN);
    if (report->skipped_by_name)
        say(out, "Skipped %zu file%s by name, as no log\n", report->skipped_by_name,
            plural(report->skipped_by_name));
    char *tally = report_tally(report);
    say(out, report->count > 1 ? "Verdict: %s (runs: %s)\n" : "Verdict: %s\n",
        status_names[report->status], tally);
    free(tally);
}

void text_write_verdict(FILE *out, const struct report *report)
{
    list_unpassed(out, report);
    write_ending(out, report);
}

static void write_spread(FILE *out, const struct setup *setup, const struct curve_spread *spread)
{
    char *slowest = run_place(setup->runs[spread->slowest.run]);
    say(out, "    slowest: %s GB/s at %s, %s; fastest: %s\n",
        number_label(spread->slowest.summary.plateau_busbw).text,
        size_label(spread->slowest.summary.plateau_size).text, slowest,
        number_label(spread->fastest.summary.plateau_busbw).text);
    free(slowest);
}

static void write_medians(FILE *out, const struct setup *setup)
{
    struct curve_sets sets = curve_sets_of(setup->runs, setup->run_count);
    bool any_rising = false;
    write_curves_heading(out, sets.count);
    for (size_t i = 0; i < sets.count && i < CURVES_SHOWN; i++) {
        char *name = curve_name_among(sets.kinds, sets.count, &sets.kinds[i]);
        struct curve_spread spread = curve_spread_of(&sets.sets[i]);
        write_curve_summary(out, name, &spread.median.summary);
        if (sets.sets[i].count > 1)
            write_spread(out, setup, &spread);
        any_rising |= spread.median.summary.still_rising;
        free(name);
    }
    write_curves_footer(out, sets.count, any_rising);
    curve_sets_free(&sets);
}

static void write_setup(FILE *out, const struct setup *setup)
{
    char *hosts = setup_host_ranges(setup, 4);
    if (setup->run_count > 1)
        say(out, "The median of %zu like runs", setup->run_count);
    else
        say(out, "%s", setup->runs[0]->path);
    say(out, "%s%s%s%s:\n", hosts ? " on " : "", hosts ? hosts : "", setup->label ? ", with " : "",
        setup->label ? setup->label : "");
    free(hosts);
    write_medians(out, setup);
    size_t unverified = 0;
    for (size_t i = 0; i < setup->run_count; i++)
        unverified +=
            setup->runs[i]->results > 0 && setup->runs[i]->unverified == setup->runs[i]->results;
    if (setup->runs[0]->header.simulated)
        say(out, "  SIMULATED\n");
    if (unverified)
        say(out, "  The data of %zu was not verified.\n", unverified);
    say(out, "\n");
}

static void write_setups(FILE *out, const struct report *report)
{
    for (size_t i = 0; i < min_size(report->setups.count, RUNS_LISTED); i++)
        write_setup(out, &report->setups.each[i]);
    if (report->setups.count > RUNS_LISTED)
        say(out, "and runs with %zu other settings; --format csv has all\n",
            report->setups.count - RUNS_LISTED);
    for (size_t i = 0, noted = 0; i < report->count && noted < RUNS_LISTED; i++)
        if (report->runs[i]->status == STATUS_PASS && report->runs[i]->reason) {
            write_status(out, report, i, true);
            noted++;
        }
}

static bool fits_in_detail(const struct report *report)
{
    if (report->count <= RUNS_DETAILED || report->count > RUNS_LISTED)
        return report->count <= RUNS_DETAILED;
    struct curve_sets sets = curve_sets_of(report->runs, report->count);
    size_t curves = 0;
    for (size_t i = 0; i < sets.count; i++)
        curves += sets.sets[i].count;
    bool are_repeats = curves > 2 * sets.count;
    curve_sets_free(&sets);
    return !are_repeats;
}

void text_write_report(FILE *out, const struct report *report)
{
    if (fits_in_detail(report)) {
        for (size_t i = 0; i < report->count; i++)
            write_run(out, report, i);
        write_ending(out, report);
    } else {
        write_setups(out, report);
        text_write_verdict(out, report);
    }
}

static void write_change(FILE *out, const struct size_change *size)
{
    say(out, "  %10s %11s %11s %10s %10s %+7.1f%%", size_label(size->base.size).text,
        number_label(size->base.time_us).text, number_label(size->new.time_us).text,
        number_label(size->base.busbw).text, number_label(size->new.busbw).text,
        100 * size->change);
    say(out, isnan(size->noise) ? "        -" : " %7.1f%%", 100 * size->noise);
    say(out, "  %s\n", change_words[size->verdict]);
}

void text_write_comparison(FILE *out, const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->curve_count; i++) {
        const struct curve_change *curve = &comparison->curves[i];
        say(out, "%s\n  %10s %11s %11s %10s %10s %8s %8s\n", curve->name, "size", "base (us)",
            "new (us)", "base GB/s", "new GB/s", "speed", "noise");
        for (size_t k = 0; k < curve->count; k++)
            write_change(out, &curve->sizes[k]);
        say(out, "\n");
    }
    say(out, comparison->difference_count ? "What differed:\n"
                                          : "No stated version, setting or host differed.\n");
    for (size_t i = 0; i < comparison->difference_count; i++) {
        const struct difference *difference = &comparison->differences[i];
        say(out, "  %s: %s -> %s\n", difference->name, difference->base, difference->new);
    }
    if (comparison->findings.count > 0)
        say(out, "Findings:\n");
    write_findings(out, &comparison->findings, NULL);
    for (size_t i = 0; i < comparison->note_count; i++)
        say(out, "Note: %s\n", comparison->notes[i]);
    say(out, "Verdict: %s, %s\n", status_names[comparison->status], comparison->headline);
}
