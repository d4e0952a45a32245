#include "report/export.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"

// After `file` and `run`: fields of `result`, `window` and `pair` records.
static const char *const columns[] = {
    "record",    "collective",  "size",      "count",  "type",       "op",       "root",
    "placement", "ranks",       "group",     "cycle",  "time_us",    "algbw",    "busbw",
    "wrong",     "group_hosts", "mode",      "hosts",  "group_kind", "overlaps", "t",
    "time",      "p50_us",      "p99_us",    "max_us", "purpose",    "rail",     "host",
    "peer_host", "bandwidth",   "latency_us"};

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

static void put_row(const struct exporter *exporter, const json_t *record)
{
    FILE *out = exporter->out;
    put_text(out, exporter->path);
    fprintf(out, ",%zu", exporter->runs);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        const json_t *value = json_object_get(record, columns[i]);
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

static void put_record(void *context, const char *kind, json_t *record)
{
    const struct exporter *exporter = context;
    if (exporter->reads_itself)
        return;
    if (!exporter->as_csv) {
        char *line = record_line(record);
        fputs(line, exporter->out);
        free(line);
    } else if (!strcmp(kind, "result") || !strcmp(kind, "window") || !strcmp(kind, "pair")) {
        put_row(exporter, record);
    }
}

static void put_result(void *context, const struct result *result, json_t *record)
{
    json_t *made = record ? NULL : result_to_json(result);
    put_record(context, "result", record ? record : made);
    json_decref(made);
}

static bool is_output(const struct exporter *exporter, const char *path)
{
    struct stat in, out;
    return stat(path, &in) == 0 && fstat(fileno(exporter->out), &out) == 0 && S_ISREG(in.st_mode) &&
           in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

static void begin(void *context, const char *path, json_t *run)
{
    struct exporter *exporter = context;
    exporter->reads_itself |= is_output(exporter, path);
    free(exporter->path);
    exporter->path = text_format("%s", path);
    exporter->runs++;
    put_record(exporter, "run", run);
}

// As a run without an end, or the copy would pass where its inputs do not.
static void put_empty(void *context, const char *path, const char *reason, bool skipped)
{
    (void)skipped;
    struct exporter *exporter = context;
    exporter->reads_itself |= is_output(exporter, path);
    json_t *run = json_pack("{ss si}", "record", "run", "schema", RESULTS_SCHEMA);
    struct finding finding = finding_new(FINDING_NO_RESULTS, "%s: %s", path, reason);
    json_t *record = finding_to_json(&finding);
    put_record(exporter, "run", run);
    put_record(exporter, "finding", record);
    json_decref(record);
    finding_free(&finding);
    json_decref(run);
}

struct sink export_start(struct exporter *exporter, FILE *out, bool as_csv)
{
    *exporter = (struct exporter){.out = out, .as_csv = as_csv};
    for (size_t i = 0; as_csv && i < COUNT_OF(columns); i++)
        fprintf(out, "%s,%s%s", i ? "" : "file,run", columns[i],
                i + 1 < COUNT_OF(columns) ? "" : "\n");
    return (struct sink){exporter, begin, put_result, put_record, NULL, put_empty};
}
