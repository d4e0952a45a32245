#include "report/report.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "report/run_summary.h"

struct reading {
    struct report *report;
    const struct report_terms *terms;
    struct digest digest;
    bool *matched; // by criterion
};

static void lower_verdict(struct report *report, enum status status)
{
    report->status = status > report->status ? status : report->status;
}

void report_add_finding(struct report *report, enum status status, struct finding finding)
{
    json_array_append_new(report->findings, finding_to_json(&finding));
    finding_free(&finding);
    lower_verdict(report, status);
}

// Runs in a row mostly have the same devices, whose list is most of a run's memory.
static void share_members(json_t *header, const json_t *earlier)
{
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        json_t *known = json_object_get(earlier, json_object_iter_key(at));
        if (json_equal(known, json_object_iter_value(at)))
            json_object_iter_set(header, at, known);
    }
}

static void begin(void *context, const char *path, json_t *run)
{
    struct reading *reading = context;
    const struct sink *copy = reading->terms->copy;
    reading->digest = digest_begin(path, run, &reading->terms->criteria);
    if (copy)
        copy->begin(copy->context, path, run);
}

static void take_result(void *context, const struct result *result, json_t *record)
{
    struct reading *reading = context;
    const struct sink *copy = reading->terms->copy;
    struct result named;
    if (!result->collective && reading->terms->collective) {
        named = *result;
        named.collective = reading->terms->collective->name;
        result = &named;
        json_object_set_new(record, "collective", json_string(named.collective));
    }
    digest_result(&reading->digest, result, record);
    if (copy)
        copy->result(copy->context, result, record);
}

static void take_record(void *context, const char *kind, json_t *record)
{
    struct reading *reading = context;
    const struct sink *copy = reading->terms->copy;
    digest_record(&reading->digest, kind, record);
    if (copy)
        copy->record(copy->context, kind, record);
}

static void finish(void *context)
{
    struct reading *reading = context;
    struct run *run = digest_finish(&reading->digest, reading->matched);
    struct report *report = reading->report;
    if (report->count > 0)
        share_members(run->header, report->runs[report->count - 1]->header);
    APPEND(report->runs, report->count, run);
    lower_verdict(report, run->status);
}

// It may be all that is left of a job that never started.
static void note_empty(void *context, const char *path, const char *reason, bool skipped)
{
    const struct reading *reading = context;
    const struct sink *copy = reading->terms->copy;
    reading->report->skipped_files += skipped;
    if (skipped)
        return;
    report_add_finding(reading->report, STATUS_INCOMPLETE,
                       finding_new("no_results", "%s: %s", path, reason));
    if (copy)
        copy->empty(copy->context, path, reason, skipped);
}

static void note_unmatched(const struct reading *reading)
{
    const struct criteria *criteria = &reading->terms->criteria;
    for (size_t i = 0; i < criteria->count; i++)
        if (criteria->each[i].collective && !reading->matched[i])
            report_add_finding(reading->report, STATUS_FAIL,
                               finding_new("below_threshold", "%s: matched no measurement",
                                           criteria->each[i].text));
}

struct error *report_read(struct report *report, const char *const *paths, size_t path_count,
                          const struct report_terms *terms)
{
    *report = (struct report){.findings = json_array()};
    struct reading reading = {report, terms, .matched = NEW(bool, terms->criteria.count)};
    const struct sink sink = {&reading, begin, take_result, take_record, finish, note_empty};
    struct error *error = NULL;
    for (size_t i = 0; !error && i < path_count; i++) {
        size_t before = report->count + json_array_size(report->findings);
        error = import_path(paths[i], &sink);
        if (!error && before == report->count + json_array_size(report->findings))
            note_empty(&reading, paths[i], "holds no logs and no results", false);
    }
    if (!error && report->count > 0) {
        note_unmatched(&reading);
        report_judge_pairs(report);
    }
    free(reading.matched);
    return error;
}

void report_free(struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        run_free(report->runs[i]);
    for (size_t i = 0; i < report->matrix_count; i++)
        matrix_free(report->matrices[i]);
    free(report->runs);
    free(report->matrices);
    json_decref(report->findings);
}

char *report_tally(const struct report *report)
{
    static const char *const words[] = {"passed", "inconclusive", "incomplete", "failed", "slow"};
    size_t counts[COUNT_OF(words)] = {0};
    for (size_t i = 0; i < report->count; i++) {
        const struct run *run = report->runs[i];
        counts[run->slow && run->status == STATUS_PASS ? COUNT_OF(words) - 1 : run->status]++;
    }
    char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (counts[i])
            text_append(&text, "%s%zu %s", text ? ", " : "", counts[i], words[i]);
    return text ? text : text_format("no runs");
}

enum code status_code(enum status status)
{
    return status == STATUS_PASS   ? CODE_PASSED
           : status == STATUS_FAIL ? CODE_FAILED
                                   : CODE_INCONCLUSIVE;
}
