// A replay: where the step's time goes.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "report/html/sections.h"

enum { MAX_ROWS = 100, BAR_WIDTH = 110 };

static void write_bar(FILE *out, double share)
{
    fprintf(out,
            "<td><svg width=%d height=9 role=img><rect class=share width=%.1f height=9 /></svg>",
            BAR_WIDTH, BAR_WIDTH * fmin(fmax(share, 0), 1));
}

static void write_step(FILE *out, const json_t *workload, const json_t *replay)
{
    double step_us = json_number_in(replay, "step_us"),
           exposed_us = json_number_in(replay, "exposed_us");
    fputs("<h2>Training step</h2><dl class=key>", out);
    html_fact(out, "Workload", json_text_in(workload, "file"));
    char *texts[] = {text_format("tp %.0f, dp %.0f (ep %.0f), pp %.0f",
                                 json_number_in(workload, "tp"), json_number_in(workload, "dp"),
                                 json_number_in(workload, "ep"), json_number_in(workload, "pp")),
                     text_format("%s, %.0f%% of the step",
                                 quantity(UNIT_MICROSECONDS, exposed_us).text,
                                 100 * exposed_us / step_us)};
    html_fact(out, "Parallelism", texts[0]);
    html_fact(out, "Compute",
              json_is_true(json_object_get(workload, "computes"))
                  ? quantity(UNIT_MICROSECONDS, json_number_in(workload, "compute_us")).text
                  : "left out");
    if (replay) {
        html_fact(out, "Time per step", quantity(UNIT_MICROSECONDS, step_us).text);
        html_fact(out, "Exposed communication", texts[1]);
    }
    fputs("</dl>", out);
    free(texts[0]);
    free(texts[1]);
    const json_t *notes = json_object_get(workload, "notes");
    for (size_t i = 0; i < min_size(json_array_size(notes), MAX_ROWS); i++)
        html_known(out, "p class=note", json_string_value(json_array_get(notes, i)));
}

static void write_call(FILE *out, const json_t *row)
{
    const char *collective = json_text_in(row, "collective");
    html_known(out, "td", json_text_in(row, "group_kind"));
    html_element(out, "td", "%.40s%s", collective ? collective : "",
                 json_is_true(json_object_get(row, "overlaps")) ? ", overlapping" : "");
    html_quantity(out, UNIT_COUNT, json_number_in(row, "calls"));
}

static void write_traffic(FILE *out, const json_t *row, double step_us)
{
    write_call(out, row);
    html_quantity(out, UNIT_BYTES, json_number_in(row, "bytes"));
    html_quantity(out, UNIT_GBPS, json_number_in(row, "busbw"));
    html_quantity(out, UNIT_MICROSECONDS, json_number_in(row, "time_us"));
    write_bar(out, json_number_in(row, "time_us") / step_us);
}

static void write_costly(FILE *out, const json_t *row, double step_us)
{
    html_element(out, "td", "%.0f", json_number_in(row, "line"));
    fputs("<td>", out);
    html_known(out, "div", json_text_in(row, "name"));
    html_known(out, "div class=note", json_text_in(row, "phase"));
    write_call(out, row);
    html_quantity(out, UNIT_BYTES, json_number_in(row, "size"));
    html_quantity(out, UNIT_MICROSECONDS, json_number_in(row, "time_us"));
    write_bar(out, json_number_in(row, "time_us") / step_us);
}

static void write_slowest(FILE *out, const json_t *row, double step_us)
{
    (void)step_us;
    html_known(out, "td", json_text_in(row, "group_kind"));
    html_known(out, "td", json_text_in(row, "hosts"));
    html_known(out, "td", json_text_in(row, "ranks"));
    html_quantity(out, UNIT_MICROSECONDS, json_number_in(row, "time_us"));
    html_quantity(out, UNIT_MICROSECONDS, json_number_in(row, "median_us"));
    html_quantity(out, UNIT_COUNT, json_number_in(row, "groups"));
}

void section_replay(FILE *out, const struct run *run)
{
    static const struct {
        const char *key, *title, *headings;
        void (*write)(FILE *out, const json_t *row, double step_us);
    } tables[] = {{"traffic", "Collectives in a step",
                   "Group|Collective|>Calls|>Bytes|>Bus bandwidth|>Time|Share of the step",
                   write_traffic},
                  {"costliest", "The costliest rows",
                   "Line|Row|Group|Collective|>Calls|>Size|>Time|Share of the step", write_costly},
                  {"slowest", "The slowest group of each kind",
                   "Group|Hosts|Ranks|>Time|>Median|>Groups", write_slowest}};
    const json_t *replay = run_record(run, "replay");
    write_step(out, json_object_get(run->header, "workload"), replay);
    for (size_t i = 0; replay && i < COUNT_OF(tables); i++) {
        const json_t *rows = json_object_get(replay, tables[i].key);
        size_t shown = min_size(json_array_size(rows), MAX_ROWS);
        html_element(out, "h2", "%s", tables[i].title);
        html_table(out, tables[i].headings);
        for (size_t k = 0; k < shown; k++) {
            fputs("<tr>", out);
            tables[i].write(out, json_array_get(rows, k), json_number_in(replay, "step_us"));
        }
        html_table_end(out, shown, json_array_size(rows), "rows");
    }
}
