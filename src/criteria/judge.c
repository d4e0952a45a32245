// From criteria and a run's facts to checks.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "base/units.h"
#include "criteria/criteria.h"

enum { RANGES_SHOWN = 8 };

// Each judge returns whether the criterion holds, and says in `*seen` what it found.

bool criterion_matches(const struct criterion *criterion, const struct result *result)
{
    const struct collective *collective = criterion->collective;
    if (result->size == 0 || result->size > criterion->bytes || !result->collective ||
        strcmp(result->collective, collective->name) != 0)
        return false;
    if (result->size == criterion->bytes)
        return true;
    for (enum vf_type type = 0; result->type && result->ranks > 0 && type < VF_TYPE_COUNT; type++)
        if (strcmp(result->type, vf_type_names[type]) == 0) {
            struct shape shape = shape_for(collective, criterion->bytes, type, result->ranks, 0,
                                           &(struct traffic){0});
            return result->size == shape_size(collective, &shape);
        }
    return false;
}

static bool judge_threshold(const struct criterion *criterion, const struct run_facts *facts,
                            char **seen)
{
    bool is_time = criterion->kind == CRITERION_TIME, wrong = false;
    double worst = 0;
    size_t count = 0;
    for (size_t i = 0; i < facts->result_count; i++) {
        const struct result *result = &facts->results[i];
        if (!criterion_matches(criterion, result))
            continue;
        double value = is_time ? result->time_us : result->busbw;
        if (!(result->time_us > 0 && value >= 0)) {
            text_append(seen, "a measurement has no valid time");
            return false;
        }
        if (count++ == 0 || (is_time ? value > worst : value < worst))
            worst = value;
        wrong |= result->wrong > 0;
    }
    if (count == 0) {
        text_append(seen, "matched no measurement: the back end must have the collective, and the "
                          "size must fit in memory and not round down to 0");
        return false;
    }
    text_append(seen, "measured %.6g %s%s", worst, is_time ? "us" : "GB/s",
                wrong ? ", with wrong data" : "");
    return !wrong && (is_time ? worst <= criterion->limit : worst >= criterion->limit);
}

static void name_some(char **seen, const char *what, const char **names, size_t count)
{
    if (count == 0)
        return;
    char *ranges = host_ranges(names, count, RANGES_SHOWN);
    text_append(seen, "%s%s: %s", *seen ? "; " : "", what, ranges);
    free(ranges);
}

struct host_check {
    const char **names; // the run's, sorted
    bool *listed;
    size_t count;
    char **missing;
    size_t missing_count;
};

static int compare_names(const void *left, const void *right)
{
    return strcasecmp(*(const char *const *)left, *(const char *const *)right);
}

// A run's names usually end before the first dot.
static struct error *check_host(void *context, const char *name)
{
    struct host_check *roll = context;
    char *stem = text_format("%.*s", (int)strcspn(name, "."), name);
    const char **found = bsearch(&name, roll->names, roll->count, sizeof name, compare_names);
    if (!found)
        found = bsearch(&stem, roll->names, roll->count, sizeof name, compare_names);
    if (found)
        roll->listed[found - roll->names] = true;
    else
        APPEND(roll->missing, roll->missing_count, text_format("%s", name));
    free(stem);
    return NULL;
}

static bool judge_host_list(const struct criterion *criterion, const struct run_facts *facts,
                            char **seen)
{
    size_t count = facts->host_count, others = 0;
    struct host_check roll = {
        .names = NEW(const char *, count), .listed = NEW(bool, count), .count = count};
    for (size_t i = 0; i < count; i++)
        roll.names[i] = facts->hosts[i].name;
    qsort(roll.names, count, sizeof *roll.names, compare_names);
    error_free(hosts_expand(criterion->host_list, check_host, &roll)); // parsing has tried it
    for (size_t i = 0; i < count; i++)
        if (!roll.listed[i])
            roll.names[others++] = roll.names[i];
    name_some(seen, "missing", (const char **)roll.missing, roll.missing_count);
    name_some(seen, "not expected", roll.names, others);
    for (size_t i = 0; i < roll.missing_count; i++)
        free(roll.missing[i]);
    free(roll.missing);
    free(roll.listed);
    free(roll.names);
    return roll.missing_count + others == 0;
}

static bool judge_equipment(const struct criterion *criterion, const struct run_facts *facts,
                            char **seen)
{
    const char **names = NEW(const char *, facts->host_count);
    const struct host_facts *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < facts->host_count; i++) {
        const struct host_facts *host = &facts->hosts[i];
        size_t has = criterion->kind == CRITERION_GPUS ? host->gpus : host->nics;
        if (has >= criterion->count && host->gbps >= criterion->limit)
            continue;
        names[count++] = host->name;
        first = first ? first : host;
    }
    name_some(seen, "not met by", names, count);
    if (first && criterion->kind == CRITERION_GPUS)
        text_append(seen, " (%s has %zu)", first->name, first->gpus);
    else if (first)
        text_append(seen, " (%s has %zu x %g Gb/s)", first->name, first->nics, first->gbps);
    free(names);
    return facts->host_count > 0 && count == 0;
}

static bool judge(const struct criterion *criterion, const struct run_facts *facts, char **seen)
{
    if (criterion->collective)
        return judge_threshold(criterion, facts, seen);
    if (criterion->host_list)
        return judge_host_list(criterion, facts, seen);
    if (criterion->kind == CRITERION_GPUS || criterion->kind == CRITERION_NICS)
        return judge_equipment(criterion, facts, seen);
    if (criterion->kind == CRITERION_BACKEND) {
        text_append(seen, "the run used %s", facts->backend);
        return strcmp(facts->backend, criterion->backend) == 0;
    }
    size_t count = criterion->kind == CRITERION_HOSTS ? facts->host_count : facts->ranks;
    text_append(seen, "the run had %zu", count);
    return count == criterion->count;
}

static double margin_of(const struct criterion *criterion, const struct result *result)
{
    return criterion->kind == CRITERION_TIME ? criterion->limit / result->time_us
                                             : result->busbw / criterion->limit;
}

bool criterion_is_open(const struct criterion *criterion, const struct result *result)
{
    return criterion->collective && criterion_matches(criterion, result) && result->wrong == 0 &&
           result->time_us > 0 && result_straddles(result, margin_of(criterion, result));
}

enum outcome criterion_outcome(const struct criterion *criterion, const struct result *result)
{
    if (criterion_is_open(criterion, result))
        return OUTCOME_INCONCLUSIVE;
    return result->wrong == 0 && margin_of(criterion, result) >= 1 ? OUTCOME_PASS : OUTCOME_FAIL;
}

// A result that leaves the threshold open, unless another one clearly misses it; or NULL.
static const struct result *open_result(const struct criterion *criterion,
                                        const struct run_facts *facts)
{
    const struct result *open = NULL;
    for (size_t i = 0; criterion->collective && i < facts->result_count; i++) {
        const struct result *result = &facts->results[i];
        if (!criterion_matches(criterion, result))
            continue;
        enum outcome outcome = criterion_outcome(criterion, result);
        if (outcome == OUTCOME_FAIL)
            return NULL;
        open = outcome == OUTCOME_INCONCLUSIVE ? result : open;
    }
    return open;
}

void criteria_judge(const struct criteria *criteria, const struct run_facts *facts,
                    struct checks *checks)
{
    for (size_t i = 0; i < criteria->count; i++) {
        const struct criterion *criterion = &criteria->each[i];
        if (criterion_is_soak_limit(criterion)) {
            if (!facts->is_soak)
                checks_add(checks, criterion->text, OUTCOME_SKIPPED, "applies to a soak");
            continue;
        }
        char *seen = NULL;
        bool holds = judge(criterion, facts, &seen);
        const struct result *open = open_result(criterion, facts);
        if (open)
            text_append(&seen, " +/- %s, which leaves it open",
                        interval_label(open->interval).text);
        enum outcome outcome = open ? OUTCOME_INCONCLUSIVE : holds ? OUTCOME_PASS : OUTCOME_FAIL;
        struct check *check =
            checks_add(checks, criterion->text, outcome, "%s", seen ? seen : "as expected");
        if (outcome == OUTCOME_FAIL)
            check->kind = criterion->collective ? FINDING_BELOW_THRESHOLD : FINDING_UNEXPECTED;
        free(seen);
    }
}

double criteria_limit(const struct criteria *criteria, enum criterion_kind kind, double preset)
{
    double limit = NAN;
    for (size_t i = 0; i < criteria->count; i++)
        if (criteria->each[i].kind == kind)
            limit = fmin(limit, criteria->each[i].limit);
    return isnan(limit) ? preset : limit;
}
