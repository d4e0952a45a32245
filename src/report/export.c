#include "report/export.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "records/pair.h"
#include "records/soak.h"

static const struct record_type *const csv_types[] = {&result_type, &window_type, &pair_type};

// A spreadsheet would run a cell that starts like a formula, quoted or not.
static void put_text(FILE *out, const char *text)
{
    char first = text[strspn(text, " ")];
    bool is_formula = first && strchr("=+-@\t\r", first);
    if (!is_formula && !strpbrk(text, "\",;\t\r\n")) {
        fputs(text, out);
        return;
    }
    fputs(is_formula ? "\"'" : "\"", out);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', out);
        putc(*text, out);
    }
    putc('"', out);
}

static void put_row(const struct exporter *exporter, const char *kind, const json_t *record)
{
    FILE *out = exporter->out;
    put_text(out, exporter->path);
    fprintf(out, ",%zu,%s", exporter->runs, kind);
    for (size_t i = 1; exporter->columns[i]; i++) {
        const json_t *value = json_object_get(record, exporter->columns[i]);
        putc(',', out);
        if (json_is_string(value))
            put_text(out, json_string_value(value));
        else if (json_is_integer(value))
            fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else if (json_is_real(value))
            fprintf(out, "%.9g", json_real_value(value));
        else if (json_is_boolean(value))
            putc(json_is_true(value) ? '1' : '0', out);
    }
    putc('\n', out);
}

static void put_record(void *context, const struct record_type *type, const void *fields,
                       json_t *record)
{
    (void)fields; // the JSON also has what later releases add
    const struct exporter *exporter = context;
    if (exporter->reads_itself)
        return;
    if (!exporter->as_csv) {
        char *line = record_line(record);
        fputs(line, exporter->out);
        free(line);
    }
    for (size_t i = 0; exporter->as_csv && i < COUNT_OF(csv_types); i++)
        if (type == csv_types[i])
            put_row(exporter, type->kind, record);
}

static void put_result(void *context, const struct result *result, json_t *record)
{
    json_t *made = record ? NULL : record_to_json(&result_type, result);
    put_record(context, &result_type, result, record ? record : made);
    json_decref(made);
}

static bool is_output(const struct exporter *exporter, const char *path)
{
    struct stat in, out;
    return stat(path, &in) == 0 && fstat(fileno(exporter->out), &out) == 0 && S_ISREG(in.st_mode) &&
           in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

static void begin(void *context, const char *path, const struct run_record *run, json_t *record)
{
    struct exporter *exporter = context;
    exporter->reads_itself |= is_output(exporter, path);
    free(exporter->path);
    exporter->path = text_format("%s", path);
    exporter->runs++;
    json_t *made = record || exporter->as_csv ? NULL : record_to_json(&run_record_type, run);
    put_record(exporter, &run_record_type, run, record ? record : made);
    json_decref(made);
}

// As a run without an end, or the copy would pass where its inputs do not.
static void put_empty(void *context, const char *path, const char *reason, enum absence absence)
{
    (void)absence;
    struct exporter *exporter = context;
    exporter->reads_itself |= is_output(exporter, path);
    json_t *run = json_pack("{ss si}", "record", "run", "schema", RESULTS_SCHEMA);
    struct finding finding = finding_new(FINDING_NO_RESULTS, "%s: %s", path, reason);
    json_t *record = record_to_json(&finding_type, &finding);
    put_record(exporter, &run_record_type, NULL, run);
    put_record(exporter, &finding_type, &finding, record);
    json_decref(record);
    finding_free(&finding);
    json_decref(run);
}

static void put_heading(struct exporter *exporter)
{
    for (size_t i = 0; i < COUNT_OF(csv_types); i++)
        for (size_t k = 0; k < csv_types[i]->count; k++)
            exporter->columns[csv_types[i]->fields[k].column] = csv_types[i]->fields[k].name;
    fputs("file,run,record", exporter->out);
    for (size_t i = 1; exporter->columns[i]; i++)
        fprintf(exporter->out, ",%s", exporter->columns[i]);
    putc('\n', exporter->out);
}

struct sink export_start(struct exporter *exporter, FILE *out, bool as_csv)
{
    *exporter = (struct exporter){.out = out, .as_csv = as_csv};
    if (as_csv)
        put_heading(exporter);
    return (struct sink){exporter, begin, put_result, put_record, NULL, put_empty};
}
