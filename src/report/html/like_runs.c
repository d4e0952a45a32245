// The slowest, the median and the fastest of each set of like runs.
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "report/curves.h"
#include "report/html/sections.h"
#include "report/like_curves.h"

enum { MAX_ROWS = 48 };

static void write_row(FILE *out, const struct setup *setup, const struct curve_sets *sets,
                      size_t set)
{
    struct curve_spread spread = curve_spread_of(&sets->sets[set]);
    fputs("<tr><td>", out);
    html_taken(out, "div", curve_name_among(sets->kinds, sets->count, &sets->kinds[set]));
    if (setup->label)
        html_known(out, "div class=note", setup->label);
    html_quantity(out, UNIT_COUNT, (double)sets->sets[set].count);
    html_quantity(out, UNIT_GBPS, spread.fastest.summary.plateau_busbw);
    html_quantity(out, UNIT_GBPS, spread.median.summary.plateau_busbw);
    html_quantity(out, UNIT_GBPS, spread.slowest.summary.plateau_busbw);
    html_taken(out, "td", run_place(setup->runs[spread.slowest.run]));
}

void write_like_runs(FILE *out, const struct report *report)
{
    size_t rows = 0;
    for (size_t i = 0; i < report->setups.count; i++) {
        const struct setup *setup = &report->setups.each[i];
        struct curve_sets sets = curve_sets_of(setup->runs, setup->run_count);
        for (size_t set = 0; set < sets.count; set++) {
            if (sets.sets[set].count < 2 || rows++ >= MAX_ROWS)
                continue;
            if (rows == 1) {
                fputs("<h2>Like runs</h2><p class=lead>The plateaus of runs with the same hardware "
                      "and settings.</p>",
                      out);
                html_table(out, "Collective|>Runs|>Fastest|>Median|>Slowest|Slowest on");
            }
            write_row(out, setup, &sets, set);
        }
        curve_sets_free(&sets);
    }
    if (rows > 0)
        html_table_end(out, min_size(rows, MAX_ROWS), rows, "rows");
}
