#include "report/report.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "report/run_summary.h"
#include "report/side_files.h"

enum { RUNS_WITH_ALL_CHECKS = 50 };

struct report_reader {
    struct report *report;
    const struct report_params *params;
    struct run_summary summary;
    struct coverage coverage;
};

static void lower_verdict(struct report *report, enum status status)
{
    report->status = status > report->status ? status : report->status;
}

void report_add_finding(struct report *report, struct finding finding)
{
    struct verdict verdict = {0};
    verdict_add_finding(&verdict, &finding);
    lower_verdict(report, verdict.status);
    findings_add(&report->findings, finding);
}

static void begin(void *context, const char *path, const struct run_record *run, json_t *record)
{
    struct report_reader *reader = context;
    const struct sink *copy = reader->params->copy;
    const struct report *report = reader->report;
    reader->summary = run_summary_begin(path, &reader->params->criteria);
    const struct run *before = report->count ? report->runs[report->count - 1] : NULL;
    run_keep_header(reader->summary.run, run, before);
    if (before && same_text(before->path, path))
        reader->summary.run->place_in_file = before->place_in_file + 1;
    if (copy)
        copy->begin(copy->context, path, run, record);
}

static void take_result(void *context, const struct result *result, json_t *record)
{
    struct report_reader *reader = context;
    const struct sink *copy = reader->params->copy;
    struct result named;
    if (!result->collective && reader->params->collective) {
        named = *result;
        named.collective = reader->params->collective->name;
        result = &named;
        json_object_set_new(record, "collective", json_string(named.collective));
    }
    run_summary_result(&reader->summary, result);
    if (copy)
        copy->result(copy->context, result, record);
}

static void take_record(void *context, const struct record_type *type, const void *fields,
                        json_t *record)
{
    struct report_reader *reader = context;
    const struct sink *copy = reader->params->copy;
    run_summary_record(&reader->summary, type, fields);
    if (copy)
        copy->record(copy->context, type, fields, record);
}

static void finish(void *context)
{
    struct report_reader *reader = context;
    struct run *run = run_summary_finish(&reader->summary, &reader->coverage);
    struct report *report = reader->report;
    if (report->count >= RUNS_WITH_ALL_CHECKS)
        run_drop_checks(run);
    APPEND(report->runs, report->count, run);
    lower_verdict(report, run->status);
}

static void note_empty(void *context, const char *path, const char *reason, enum absence absence)
{
    struct report *report = ((const struct report_reader *)context)->report;
    if (absence == ABSENCE_BY_NAME)
        report->skipped_by_name++;
    else
        APPEND(report->side_files, report->side_file_count,
               (struct side_file){text_copy(path), text_copy(reason), absence});
}

struct error *report_read(struct report *report, const char *const *paths, size_t path_count,
                          const struct report_params *params)
{
    *report = (struct report){0};
    struct report_reader reader = {report, params, .coverage = {&params->criteria}};
    const struct sink sink = {&reader, begin, take_result, take_record, finish, note_empty};
    struct error *error = NULL;
    for (size_t i = 0; !error && i < path_count; i++) {
        size_t runs = report->count, files = report->side_file_count;
        error = import_path(paths[i], &sink);
        struct stat status;
        if (error || runs < report->count)
            continue;
        if (files == report->side_file_count)
            note_empty(&reader, paths[i], "it holds no logs and no results", ABSENCE_LOST);
        else if (stat(paths[i], &status) != 0 || !S_ISREG(status.st_mode))
            report->side_files[files].absence =
                ABSENCE_LOST; // a folder or a pipe lies beside no log
    }
    if (!error)
        report_find_missing_runs(report, params->copy);
    if (!error && report->count > 0) {
        coverage_report(&reader.coverage, report);
        report->setups = setups_of(report->runs, report->count);
        report_judge_pairs(report);
        report_judge_like_runs(report);
    }
    coverage_free(&reader.coverage);
    return error;
}

void report_free(struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        run_free(report->runs[i]);
    for (size_t i = 0; i < report->matrix_count; i++)
        matrix_free(report->matrices[i]);
    for (size_t i = 0; i < report->side_file_count; i++) {
        free(report->side_files[i].path);
        free(report->side_files[i].reason);
    }
    free(report->side_files);
    setups_free(&report->setups);
    free(report->runs);
    free(report->matrices);
    findings_free(&report->findings);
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
