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
               (struct covered_place){run_place(run), NEW(uint8_t, coverage->criteria->count),
                                      &run->header.host_names});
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
    const struct collective *collective = coverage->criteria->each[threshold].collective;
    for (size_t i = 0; collective && !*state && i < run->curve_count; i++)
        if (same_text(run->curves[i].collective, collective->name) &&
            run_curve_is_whole_job(run, &run->curves[i]))
            *state = HAS_COLLECTIVE;
}

// Names the hosts that ran only other things than the criterion is about.
static void report_absent_hosts(const struct coverage *coverage, size_t index,
                                struct report *report)
{
    const struct covered_place *end = coverage->places + coverage->count, *place;
    json_t *absent = json_object(), *unused;
    for (place = coverage->places; place < end; place++)
        for (size_t i = 0; !place->states[index] && i < place->hosts->count; i++)
            json_object_set_new_nocheck(absent, place->hosts->each[i], json_true());
    for (place = coverage->places; place < end && json_object_size(absent) > 0; place++)
        for (size_t i = 0; place->states[index] && i < place->hosts->count; i++)
            json_object_del(absent, place->hosts->each[i]);
    const char *host, **hosts = NEW(const char *, json_object_size(absent));
    size_t count = 0;
    json_object_foreach (absent, host, unused)
        hosts[count++] = host;
    if (count > 0) {
        const struct criterion *criterion = &coverage->criteria->each[index];
        char *names = host_ranges(hosts, count, RANGES_SHOWN);
        report_add_finding(
            report, finding_new(FINDING_INCONCLUSIVE, "%s: %s ran no %s", criterion->text, names,
                                criterion->collective ? criterion->collective->name : "soak"));
        free(names);
    }
    free(hosts);
    json_decref(absent);
}

static void report_soak_limit(const struct coverage *coverage, size_t index, struct report *report)
{
    const struct criterion *limit = &coverage->criteria->each[index];
    if (limit->kind == CRITERION_LOSS && limit->limit >= ANY_LOSS_PERCENT)
        return;
    bool has_soak = false, only_accept = true;
    for (size_t i = 0; i < report->count; i++) {
        has_soak |= report->runs[i]->history != NULL;
        only_accept &= same_text(report->runs[i]->header.command, "accept");
    }
    // accept leaves these lines unjudged, and a report on its results agrees with it.
    if (has_soak)
        report_absent_hosts(coverage, index, report);
    else if (!only_accept)
        report_add_finding(report,
                           finding_new(FINDING_INCONCLUSIVE,
                                       "%s: not judged, because no input is a soak", limit->text));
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
    if (matched)
        report_absent_hosts(coverage, threshold, report);
}

void coverage_report(const struct coverage *coverage, struct report *report)
{
    for (size_t i = 0; i < coverage->criteria->count; i++)
        if (coverage->criteria->each[i].collective)
            report_threshold(coverage, i, report);
        else if (criterion_is_soak_limit(&coverage->criteria->each[i]))
            report_soak_limit(coverage, i, report);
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
