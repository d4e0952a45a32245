// The parts of a page. Each writes nothing if it has nothing to show.
#ifndef REPORT_HTML_SECTIONS_H
#define REPORT_HTML_SECTIONS_H

#include "report/html/chart.h"
#include "report/report.h"

// verdict.c
const char *status_tone(enum status status);
void write_banner(FILE *out, const char *tone, const char *word, const char *reason);
void write_verdict(FILE *out, enum status status, const char *reason);
void write_simulation_notice(FILE *out, const struct report *report, const char *side);
void section_checks(FILE *out, const struct run *run);
// Those of `runs`, after `shared`, which may be NULL.
void write_findings(FILE *out, const struct findings *shared, const struct run *const *runs,
                    size_t count);

// curves.c
void section_summary(FILE *out, const struct run *run);
void section_curves(FILE *out, const struct run *run);
// With `setups`, each has its own charts.
void write_overlay(FILE *out, const struct run *const *runs, size_t count,
                   const struct setups *setups);
// Of the bandwidth or, in a chart of times, the time.
struct sample point_sample(const struct point *point, enum unit unit);

// ladder.c
void section_ladder(FILE *out, const struct run *run);

// replay.c
void section_replay(FILE *out, const struct run *run);

// heat_map.c
void write_heat_map(FILE *out, const struct matrix *matrix);

// timeline.c
void section_timeline(FILE *out, const struct run *run);

// run_details.c
void write_key_facts(FILE *out, const struct run *run);
void write_soak_facts(FILE *out, const struct run *run);
void section_path(FILE *out, const struct run *run);
void write_command(FILE *out, const struct run *run);
void section_inventory(FILE *out, const struct run *run);
void section_setup(FILE *out, const struct run *run);

// like_runs.c
void write_like_runs(FILE *out, const struct report *report);

// ranking.c: the indexes of `count` items, by rising score and then by index. Free them.
typedef double scorer(const void *items, size_t index);
size_t *ranking(const void *items, size_t count, scorer *score);

#endif
