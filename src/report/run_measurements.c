// Folds a run's results, windows, pairs and steps into its curves, history and matrix.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "records/pair.h"
#include "report/curves.h"
#include "report/run_summary.h"
#include "report/soak_history.h"

enum { MAX_CHECKS = 4 * CRITERIA_MAX_COUNT };

// Releases of nccl-tests round sizes down in different ways, and a log may not state its ranks.
static bool is_about(const struct run *run, const struct criterion *criterion,
                     const struct result *result)
{
    size_t bytes = criterion->bytes;
    if (result->size > bytes || result->size < bytes / 2) // rounding down never loses half
        return false;
    struct result named = *result;
    named.collective = result->collective ? result->collective : criterion->collective->name;
    if (named.size < bytes && bytes - named.size <= bytes / 100 && run->header.source)
        named.size = bytes;
    return criterion_matches(criterion, &named);
}

// A figure that clearly misses the threshold outweighs a slower one whose interval leaves it open.
static bool is_worse(const struct criterion *criterion, const struct result *result,
                     const struct result *worst)
{
    enum outcome outcome = criterion_outcome(criterion, result),
                 before = criterion_outcome(criterion, worst);
    if (outcome != before)
        return outcome > before;
    if (!(worst->time_us > 0 && worst->busbw >= 0))
        return false;
    return !(criterion->kind == CRITERION_TIME ? result->time_us <= worst->time_us
                                               : result->busbw >= worst->busbw);
}

static void keep_worst(struct run_summary *summary, const struct result *result)
{
    for (size_t i = 0; i < summary->criteria->count; i++) {
        const struct criterion *criterion = &summary->criteria->each[i];
        struct result *worst = &summary->worst[i];
        if (!criterion->collective || !is_about(summary->run, criterion, result))
            continue;
        if (!result->collective) {
            summary->unnamed[i] = true;
            continue;
        }
        struct result figure = {.collective = criterion->collective->name,
                                .size = criterion->bytes,
                                .time_us = result->time_us,
                                .busbw = result->busbw,
                                .samples = result->samples,
                                .interval = result->interval};
        uint64_t wrong = worst->wrong + result->wrong;
        if (worst->size == 0 || is_worse(criterion, &figure, worst))
            *worst = figure;
        worst->wrong = wrong;
    }
}

void run_summary_result(struct run_summary *summary, const struct result *result)
{
    struct run *run = summary->run;
    run->results++;
    run->wrong = add_sizes(run->wrong, result->wrong);
    run->unverified += !result_is_judged(result);
    if (result->size == 0)
        return;
    struct curve key = {.collective = (char *)result->collective,
                        .type = (char *)result->type,
                        .op = (char *)result->op,
                        .root = result->root,
                        .ranks = result->ranks,
                        .in_place = result->in_place,
                        .group_hosts = result->group_hosts,
                        .service_level = result->service_level,
                        .together = result->together};
    struct point point = point_of(result);
    char group_kind[32];
    if (result->group_kind) {
        snprintf(group_kind, sizeof group_kind, "%.16s%s", result->group_kind,
                 result->overlaps ? " overlapping" : "");
        key.group_kind = group_kind;
    }
    struct curve *curve = curves_find(&run->curves, &run->curve_count, &key, &summary->curve_hint);
    if (curve)
        curve_add(curve, &point);
    if (run_curve_is_whole_job(run, &key))
        keep_worst(summary, result);
}

// Rounds under load share the fabric by design, and a host's own collective is no pair.
static void add_pair(struct run *run, const struct pair_record *pair)
{
    const char *sender = pair->host, *receiver = pair->peer_host, *purpose = pair->purpose;
    if (!sender || !receiver || !strcmp(sender, receiver) || (purpose && strstr(purpose, "_load")))
        return;
    const struct text_list *hosts = &run->header.host_names, *leaves = &run->header.host_switches;
    if (!run->matrix)
        run->matrix = matrix_new((const char **)hosts->each,
                                 leaves->count == hosts->count ? (const char **)leaves->each : NULL,
                                 hosts->count, "one way, on one rail");
    matrix_add(run->matrix, sender, receiver, pair->bandwidth);
}

// Steps with and without computing are different things to compare.
static void add_step(struct run *run, const struct step_record *step)
{
    static const char *const names[] = {"step without compute", "step", "exposed communication"};
    const struct replay_plan *workload = run->header.workload;
    if (!workload || workload->bytes == 0)
        return;
    size_t computes = workload->computes, hint = 0;
    for (size_t i = computes; i <= 2 * computes; i++) {
        struct curve key = {.collective = (char *)names[i],
                            .root = NOBODY,
                            .ranks = run->header.ranks,
                            .service_level = NOBODY};
        struct point point =
            point_of(&(struct result){.size = workload->bytes,
                                      .time_us = i < 2 ? step->time_us : step->exposed_us,
                                      .busbw = NAN});
        curve_add(curves_find(&run->step_curves, &run->step_curve_count, &key, &hint), &point);
    }
}

static void add_check(struct run *run, const struct check *check)
{
    if (run->checks.count < MAX_CHECKS)
        checks_add(&run->checks, check->name ? check->name : "", check->outcome, "%s",
                   check->detail ? check->detail : "");
}

static void *copy_of(const struct record_type *type, const void *fields)
{
    void *copy = allocate(1, type->size);
    record_copy(type, copy, fields);
    return copy;
}

void run_add_measurement(struct run *run, const struct record_type *type, const void *fields)
{
    if (type == &window_type)
        history_add_window(&run->history, fields);
    else if (type == &pair_type)
        add_pair(run, fields);
    else if (type == &step_type)
        add_step(run, fields);
    else if (type == &check_type)
        add_check(run, fields);
    else if (type == &soak_type && !run->soak)
        run->soak = copy_of(type, fields);
    else if (type == &replay_type && !run->replay)
        run->replay = copy_of(type, fields);
    else if (type == &path_type && !run->nic_path)
        run->nic_path = copy_of(type, fields);
}
