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

static void write_step(FILE *out, const struct replay_plan *workload,
                       const struct replay_record *replay)
{
    double step_us = replay ? replay->step_us : NAN, exposed_us = replay ? replay->exposed_us : NAN;
    fputs("<h2>Training step</h2><dl class=key>", out);
    html_fact(out, "Workload", workload->file);
    char *texts[] = {text_format("tp %d, dp %d (ep %d), pp %d", workload->tp, workload->dp,
                                 workload->ep, workload->pp),
                     text_format("%s, %.0f%% of the step",
                                 quantity(UNIT_MICROSECONDS, exposed_us).text,
                                 100 * exposed_us / step_us)};
    html_fact(out, "Parallelism", texts[0]);
    html_fact(out, "Compute",
              workload->computes ? quantity(UNIT_MICROSECONDS, workload->compute_us).text
                                 : "left out");
    if (replay) {
        html_fact(out, "Time per step", quantity(UNIT_MICROSECONDS, step_us).text);
        html_fact(out, "Exposed communication", texts[1]);
    }
    fputs("</dl>", out);
    free(texts[0]);
    free(texts[1]);
    for (size_t i = 0; i < min_size(workload->note_count, MAX_ROWS); i++)
        html_known(out, "p class=note", workload->notes[i]);
}

static void write_calls(FILE *out, const struct replay_calls *row)
{
    html_known(out, "td", row->group_kind);
    html_element(out, "td", "%.40s%s", row->collective ? row->collective : "",
                 row->overlaps ? ", overlapping" : "");
    html_quantity(out, UNIT_COUNT, (double)row->calls);
}

static void write_traffic(FILE *out, const struct replay_record *replay, size_t index)
{
    const struct replay_calls *row = &replay->traffic[index];
    write_calls(out, row);
    html_quantity(out, UNIT_BYTES, (double)row->bytes);
    html_quantity(out, UNIT_GBPS, row->busbw);
    html_quantity(out, UNIT_MICROSECONDS, row->time_us);
    write_bar(out, row->time_us / replay->step_us);
}

static void write_costly(FILE *out, const struct replay_record *replay, size_t index)
{
    const struct replay_calls *row = &replay->costliest[index];
    fprintf(out, "<td>%d</td><td>", row->line);
    html_known(out, "div", row->name);
    html_known(out, "div class=note", row->phase);
    write_calls(out, row);
    html_quantity(out, UNIT_BYTES, (double)row->size);
    html_quantity(out, UNIT_MICROSECONDS, row->time_us);
    write_bar(out, row->time_us / replay->step_us);
}

static void write_slowest(FILE *out, const struct replay_record *replay, size_t index)
{
    const struct slowest_group *group = &replay->slowest[index];
    html_known(out, "td", group->group_kind);
    html_known(out, "td", group->hosts);
    html_known(out, "td", group->ranks);
    html_quantity(out, UNIT_MICROSECONDS, group->time_us);
    html_quantity(out, UNIT_MICROSECONDS, group->median_us);
    html_quantity(out, UNIT_COUNT, group->groups);
}

static void write_table(FILE *out, const struct replay_record *replay, size_t count,
                        const char *title, const char *headings,
                        void (*write_row)(FILE *, const struct replay_record *, size_t))
{
    html_element(out, "h2", "%s", title);
    html_table(out, headings);
    for (size_t i = 0; i < min_size(count, MAX_ROWS); i++) {
        fputs("<tr>", out);
        write_row(out, replay, i);
    }
    html_table_end(out, min_size(count, MAX_ROWS), count, "rows");
}

void section_replay(FILE *out, const struct run *run)
{
    const struct replay_record *replay = run->replay;
    write_step(out, run->header.workload, replay);
    if (!replay)
        return;
    write_table(out, replay, replay->traffic_count, "Collectives in a step",
                "Group|Collective|>Calls|>Bytes|>Bus bandwidth|>Time|Share of the step",
                write_traffic);
    write_table(out, replay, replay->costliest_count, "The costliest rows",
                "Line|Row|Group|Collective|>Calls|>Size|>Time|Share of the step", write_costly);
    write_table(out, replay, replay->slowest_count, "The slowest group of each kind",
                "Group|Hosts|Ranks|>Time|>Median|>Groups", write_slowest);
}
