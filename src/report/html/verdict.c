// The verdict, and the checks and findings behind it.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "report/html/sections.h"

enum { MAX_CHECKS = 60, MAX_FINDINGS = 60, FIRST_OF_A_KIND = 10 };

const char *status_tone(enum status status)
{
    return status == STATUS_PASS ? "pass" : status == STATUS_FAIL ? "fail" : "warn";
}

void write_banner(FILE *out, const char *tone, const char *word, const char *reason)
{
    fprintf(out, "<div class=\"verdict %s\"><b>%s</b>", tone, word);
    if (reason)
        html_known(out, "p", reason);
    fputs("</div>\n", out);
}

void write_verdict(FILE *out, enum status status, const char *reason)
{
    write_banner(out, status_tone(status), status_names[status], reason);
}

void write_simulation_notice(FILE *out, const struct report *report, const char *side)
{
    size_t count = 0;
    for (size_t i = 0; i < report->count; i++)
        count += report->runs[i]->header.simulated;
    if (count == 0)
        return;
    fprintf(out, "<p class=\"notice warn\"><b>%sSIMULATED</b> ", side);
    if (count < report->count)
        fprintf(out, "(%zu of %zu runs) ", count, report->count);
    fputs("These figures come from a model of a network. No hardware was measured.</p>\n", out);
}

static double check_score(const void *checks, size_t index)
{
    enum outcome outcome = ((const struct check *)checks)[index].outcome;
    return outcome == OUTCOME_SKIPPED ? 1 : -(double)outcome;
}

void section_checks(FILE *out, const struct run *run)
{
    static const char *const tones[] = {"pass", "plain", "warn", "fail", "fail"};
    const struct checks *checks = &run->checks;
    if (checks->count == 0)
        return;
    size_t *order = ranking(checks->each, checks->count, check_score);
    size_t shown = min_size(checks->count, MAX_CHECKS);
    fputs("<h2>Checks</h2>", out);
    html_table(out, "Outcome|Check|Detail");
    for (size_t i = 0; i < shown; i++) {
        const struct check *check = &checks->each[order[i]];
        fputs("<tr><td class=tight>", out);
        html_badge(out, tones[check->outcome], outcome_names[check->outcome]);
        html_known(out, "td class=name", check->name);
        html_known(out, "td class=prose", check->detail);
    }
    html_table_end(out, shown, checks->count + run->checks_dropped, "checks, worst first");
    free(order);
}

struct finding_entry {
    const struct finding *finding;
    const char *path; // or NULL
    bool repetitive;  // many of its kind come before it
};

struct entries {
    struct finding_entry *each;
    size_t count;
    json_t *seen; // a count by kind
};

static void add_entries(struct entries *entries, const struct findings *findings, const char *path)
{
    for (size_t i = 0; findings && i < findings->count; i++) {
        const struct finding *finding = &findings->each[i];
        json_int_t before = json_integer_in(entries->seen, finding->name);
        json_object_set_new(entries->seen, finding->name, json_integer(before + 1));
        APPEND(entries->each, entries->count,
               (struct finding_entry){finding, path, before >= FIRST_OF_A_KIND});
    }
}

// A flood of one kind must not push the other kinds off the page.
static double entry_score(const void *entries, size_t index)
{
    const struct finding_entry *entry = (const struct finding_entry *)entries + index;
    return (double)SEVERITY_FAULT * entry->repetitive - entry->finding->severity;
}

static void write_finding(FILE *out, const struct finding_entry *entry)
{
    static const char *const tones[] = {"plain", "plain", "plain", "warn", "fail"};
    const struct finding *finding = entry->finding;
    const char *message = finding->message, *remedy = json_text_in(finding->evidence, "remedy"),
               *repeat = json_text_in(finding->evidence, "repeat");
    fputs("<tr><td class=tight>", out);
    html_badge(out, tones[finding->severity], severity_names[finding->severity]);
    char *words = text_format("%s", finding->name);
    for (char *at = words; (at = strchr(at, '_'));)
        *at = ' ';
    html_taken(out, "td class=name", words);
    fputs("<td class=prose>", out);
    html_known(out, "div", message);
    if (remedy && !(message && strstr(message, remedy)))
        html_known(out, "div", remedy);
    if (repeat && !(message && strstr(message, repeat)))
        html_known(out, "code", repeat);
    if (entry->path)
        html_known(out, "div class=note", entry->path);
}

static size_t all_findings(const struct run *run)
{
    size_t count = 0;
    for (void *at = json_object_iter(run->finding_counts); at;
         at = json_object_iter_next(run->finding_counts, at))
        count += (size_t)json_integer_value(json_object_iter_value(at));
    return max_size(count, run->findings.count);
}

void write_findings(FILE *out, const struct findings *shared, const struct run *const *runs,
                    size_t count)
{
    struct entries entries = {.seen = json_object()};
    add_entries(&entries, shared, NULL);
    size_t total = entries.count;
    for (size_t i = 0; i < count; i++) {
        add_entries(&entries, &runs[i]->findings, count > 1 ? runs[i]->path : NULL);
        total += all_findings(runs[i]);
    }
    if (entries.count > 0) {
        size_t *order = ranking(entries.each, entries.count, entry_score);
        size_t shown = min_size(entries.count, MAX_FINDINGS);
        fputs("<h2>Findings</h2>", out);
        html_table(out, "Severity|Kind|Finding");
        for (enum severity severity = SEVERITY_FAULT; severity; severity--)
            for (size_t i = 0; i < shown; i++)
                if (entries.each[order[i]].finding->severity == severity)
                    write_finding(out, &entries.each[order[i]]);
        html_table_end(out, shown, total, "findings, with the first of each kind");
        free(order);
    }
    json_decref(entries.seen);
    free(entries.each);
}
