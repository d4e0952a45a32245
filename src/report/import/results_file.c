// Our own results files. Records pass through, but for an `end` that the file does not bear out.
#include <string.h>

#include "probe/environment.h"
#include "report/import/formats.h"

enum { MAX_UNSTATED = 1000 };

struct stored {
    struct reader *reader;
    const struct sink *sink;
    bool open, found;
    json_t *end;            // held back until nothing more can follow it
    enum status ending;     // its status
    json_t *unstated;       // faults and doubts that state no severity, held back until the end
    struct verdict verdict; // of the results and the flaws
    const char *flaw;       // the first
    size_t flaw_line, flaws;
};

static void note_flaw(struct stored *file, const char *flaw)
{
    if (file->flaws++ > 0)
        return;
    file->flaw = flaw;
    file->flaw_line = file->reader->line_number;
}

static void close_run(struct stored *file)
{
    if (!file->open)
        return;
    if (file->flaws)
        sink_finding(file->sink,
                     finding_new(FINDING_DAMAGED, "line %zu %s%s", file->flaw_line, file->flaw,
                                 file->flaws > 1 ? "; later lines have flaws too" : ""));
    if (file->flaws || file->reader->error)
        verdict_add_ending(&file->verdict, STATUS_INCONCLUSIVE, NULL);
    sink_unstated_findings(file->sink, file->unstated,
                           file->end ? file->ending : STATUS_INCOMPLETE);
    json_decref(file->unstated);
    if (file->end && file->ending == STATUS_PASS && file->verdict.status != STATUS_PASS) {
        json_object_set_new(file->end, "status", json_string(end_statuses[file->verdict.status]));
        json_object_set_new(file->end, "exit_code",
                            json_integer(status_code(file->verdict.status)));
    }
    if (file->end)
        sink_record(file->sink, file->end);
    file->sink->finish(file->sink->context);
    *file = (struct stored){.reader = file->reader, .sink = file->sink, .found = true};
}

static void blank_unknown(struct text_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (!names->each[i])
            names->each[i] = text_copy("");
}

// A mistyped field is unknown, like one that is absent.
// Earlier releases stored more, and pages get passed around.
static void withhold_secrets(json_t *environment)
{
    const char *name;
    json_t *value;
    json_object_foreach (environment, name, value) {
        const char *text = json_string_value(value);
        if (text && (variable_is_secret(name) || variable_shown_value(name, text) != text))
            json_string_set(value, WITHHELD);
    }
}

static void open_run(struct stored *file, json_t *record)
{
    struct run_record run;
    withhold_secrets(json_object_get(record, "environment"));
    record_from_json(&run_record_type, record, &run);
    blank_unknown(&run.host_names);
    blank_unknown(&run.host_switches);
    if (run.schema > RESULTS_SCHEMA) {
        file->reader->error =
            fail(CODE_USAGE, "%s has schema %d, and this release reads %d; use a newer collbench",
                 file->reader->path, run.schema, RESULTS_SCHEMA);
    } else {
        if (run.schema != RESULTS_SCHEMA)
            note_flaw(file, "states no schema");
        file->sink->begin(file->sink->context, file->reader->path, &run, record);
        file->open = true;
        file->unstated = json_array();
    }
    record_free(&run_record_type, &run);
}

static void open_without_run(struct stored *file)
{
    json_t *run = json_pack("{ss si}", "record", "run", "schema", RESULTS_SCHEMA);
    open_run(file, run);
    json_decref(run);
}

static void take_end(struct stored *file, json_t *record)
{
    struct end end;
    record_from_json(&end_type, record, &end);
    if (end.status > STATUS_FAIL) {
        note_flaw(file, "has no known status");
    } else if (file->ending != STATUS_FAIL) {
        json_decref(file->end);
        file->end = json_deep_copy(record);
        file->ending = end.status;
    }
    record_free(&end_type, &end);
}

// These kinds quote a library.
static void withhold_in_quote(json_t *record)
{
    const char *kind = json_text_in(record, "kind"), *message = json_text_in(record, "message");
    if (!message || !(same_text(kind, finding_kinds[FINDING_ERROR].name) ||
                      same_text(kind, finding_kinds[FINDING_LIBRARY_WARNING].name)))
        return;
    char *shown = text_without_secrets(message);
    json_string_set(json_object_get(record, "message"), shown);
    free(shown);
}

// A finding that states no severity gets it from its evidence, or else from its kind.
static void take_finding(struct stored *file, json_t *record)
{
    withhold_in_quote(record);
    struct finding finding = finding_from_json(record);
    const json_t *is_fault = json_object_get(finding.evidence, "fault");
    enum severity assumed = finding_kinds[finding.kind].severity;
    if (json_is_boolean(is_fault))
        assumed = json_is_true(is_fault)      ? SEVERITY_FAULT
                  : assumed == SEVERITY_DOUBT ? assumed
                                              : SEVERITY_WARNING;
    if (!finding.severity)
        json_object_set_new(record, "severity", json_string(severity_names[assumed]));
    if (!finding.severity && assumed >= SEVERITY_DOUBT &&
        json_array_size(file->unstated) < MAX_UNSTATED)
        json_array_append(file->unstated, record);
    else
        sink_record(file->sink, json_incref(record));
    record_free(&finding_type, &finding);
}

static void take_result(struct stored *file, json_t *record)
{
    struct result result;
    if (result_from_json(record, &result)) {
        verdict_add_result(&file->verdict, result.wrong > 0);
        file->sink->result(file->sink->context, &result, record);
    } else {
        note_flaw(file, "is a result with a missing or mistyped field");
    }
    record_free(&result_type, &result);
}

static void take_record(struct stored *file, const char *kind, json_t *record)
{
    if (strcmp(kind, "run") == 0) {
        close_run(file);
        open_run(file, record);
        return;
    }
    if (!file->open) {
        note_flaw(file, "has no run record before it");
        open_without_run(file);
    }
    if (file->end)
        note_flaw(file, "follows the end record");
    if (strcmp(kind, "result") == 0)
        take_result(file, record);
    else if (strcmp(kind, "end") == 0)
        take_end(file, record);
    else if (strcmp(kind, "finding") == 0)
        take_finding(file, record);
    else
        sink_record(file->sink, json_incref(record));
}

bool import_stored(struct reader *reader, const struct sink *sink)
{
    struct stored file = {.reader = reader, .sink = sink};
    for (struct line line; !reader->error && reader_line(reader, &line);) {
        if (!line.text[strspn(line.text, " \t")])
            continue;
        json_t *record = json_loadb(line.text, line.length, 0, NULL);
        const char *kind = json_text_in(record, "record");
        if (kind)
            take_record(&file, kind, record);
        else
            note_flaw(&file, line.cut ? "is cut off" : "is not a record");
        json_decref(record);
    }
    if (!file.open && file.flaws && !reader->error)
        open_without_run(&file);
    close_run(&file);
    return file.found;
}
