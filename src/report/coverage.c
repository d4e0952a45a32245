#include "report/coverage.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/ranges.h"

enum { HAS_COLLECTIVE = 1, MATCHED = 2 };
enum { RANGES_SHOWN = 8 };

// Runs cover for each other only on the same hosts, ranks and variables. Free it.
static char *key_of(const struct run *run, const char *place)
{
    char *key = text_format("%s\n%d", place, run->header.ranks);
    const struct text_map *variables = &run->header.environment;
    for (size_t i = 0; i < variables->count; i++)
        if (variables->each[i].value && variable_can_change_speed(variables->each[i].name))
            text_append(&key, "\n%s=%s", variables->each[i].name, variables->each[i].value);
    return key;
}

static uint8_t *states_of(struct coverage *coverage, const struct run *run)
{
    if (!coverage->indexes)
        coverage->indexes = json_object();
    char *hosts = run_host_ranges(run, 0), *key = key_of(run, hosts ? hosts : run->path);
    if (!json_object_get(coverage->indexes, key)) {
        json_object_set_new_nocheck(coverage->indexes, key,
                                    json_integer((json_int_t)coverage->count));
        APPEND(coverage->places, coverage->count,
               (struct covered_place){run_place(run), NEW(uint8_t, coverage->criteria->count)});
    }
    uint8_t *states = coverage->places[json_integer_in(coverage->indexes, key)].states;
    free(key);
    free(hosts);
    return states;
}

void coverage_add(struct coverage *coverage, const struct run *run, size_t threshold, bool matched)
{
    if (coverage->run != run)
        coverage->run_states = states_of(coverage, run);
    coverage->run = run;
    uint8_t *state = &coverage->run_states[threshold];
    *state |= matched ? MATCHED : 0;
    const char *collective = coverage->criteria->each[threshold].collective->name;
    for (size_t i = 0; !*state && i < run->curve_count; i++)
        if (same_text(run->curves[i].collective, collective) &&
            run_curve_is_whole_job(run, &run->curves[i]))
            *state = HAS_COLLECTIVE;
}

static void report_threshold(const struct coverage *coverage, size_t threshold,
                             struct report *report)
{
    const char **escaped = NEW(const char *, coverage->count);
    size_t count = 0;
    bool matched = false;
    for (size_t i = 0; i < coverage->count; i++) {
        uint8_t state = coverage->places[i].states[threshold];
        matched |= (state & MATCHED) != 0;
        if (state == HAS_COLLECTIVE)
            escaped[count++] = coverage->places[i].name;
    }
    const struct criterion *criterion = &coverage->criteria->each[threshold];
    if (!matched) {
        report_add_finding(report, finding_new(FINDING_BELOW_THRESHOLD,
                                               "%s: matched no measurement", criterion->text));
    } else if (count > 0) {
        char *names = host_ranges(escaped, count, RANGES_SHOWN);
        report_add_finding(report,
                           finding_new(FINDING_INCONCLUSIVE, "%s: %s ran %s, but not at this size",
                                       criterion->text, names, criterion->collective->name));
        free(names);
    }
    free(escaped);
}

void coverage_report(const struct coverage *coverage, struct report *report)
{
    for (size_t i = 0; i < coverage->criteria->count; i++)
        if (coverage->criteria->each[i].collective)
            report_threshold(coverage, i, report);
}

void coverage_free(struct coverage *coverage)
{
    for (size_t i = 0; i < coverage->count; i++) {
        free(coverage->places[i].name);
        free(coverage->places[i].states);
    }
    free(coverage->places);
    json_decref(coverage->indexes);
}
