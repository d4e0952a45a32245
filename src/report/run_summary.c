#include "report/run_summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "report/curves.h"
#include "report/soak_history.h"

enum { HEADLINE_BYTES = 160, MAX_KINDS = 100, MAX_CHECKS = 4 * CRITERIA_MAX_COUNT };

const char *const status_names[] = {"PASS", "INCONCLUSIVE", "INCOMPLETE", "FAIL"};

const char *run_verdict(const struct run *run)
{
    return run->slow && run->status == STATUS_PASS ? "SLOW" : status_names[run->status];
}

const char *run_text(const struct run *run, const char *key)
{
    return json_text_in(run->header, key);
}

static int count_in(const json_t *object, const char *key, int unknown)
{
    double value = json_number_in(object, key);
    return value >= 0 && value <= 1e9 ? (int)value : unknown;
}

int run_count(const struct run *run, const char *key)
{
    return count_in(run->header, key, 0);
}

json_t *run_record(const struct run *run, const char *kind)
{
    for (size_t i = 0; i < json_array_size(run->others); i++)
        if (json_has_text(json_array_get(run->others, i), "record", kind))
            return json_array_get(run->others, i);
    return NULL;
}

bool finding_is_fault(const json_t *finding)
{
    static const char *const faults[] = {
        "wrong_data",   "hang",           "lost_rank",        "error",        "below_threshold",
        "unexpected",   "slow_host",      "slow_device",      "slow_link",    "slow_switch",
        "slow_rail",    "corrupt_sender", "corrupt_receiver", "corrupt_path", "corrupt_host",
        "lasting_loss", "singleton"};
    const json_t *stated = json_object_get(json_object_get(finding, "evidence"), "fault");
    if (json_is_boolean(stated))
        return json_is_true(stated);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (json_has_text(finding, "kind", faults[i]))
            return true;
    return false;
}

struct run_summary run_summary_begin(const char *path, const json_t *header,
                                     const struct criteria *criteria)
{
    struct run *run = NEW(struct run, 1);
    *run = (struct run){.path = text_format("%s", path),
                        .header = json_copy((json_t *)header),
                        .findings = json_array(),
                        .finding_counts = json_object(),
                        .others = json_array()};
    return (struct run_summary){.run = run,
                                .criteria = criteria,
                                .worst = NEW(struct result, criteria->count),
                                .unnamed = NEW(bool, criteria->count)};
}

// Releases of nccl-tests round sizes down in different ways, and a log may not state its ranks.
static bool is_about(const struct run *run, const struct criterion *criterion,
                     const struct result *result)
{
    struct result named = *result;
    named.collective = result->collective ? result->collective : criterion->collective->name;
    size_t bytes = criterion->bytes;
    if (named.size < bytes && bytes - named.size <= bytes / 100 && run_text(run, "source"))
        named.size = bytes;
    return criterion_matches(criterion, &named);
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
        bool is_better = criterion->kind == CRITERION_TIME ? result->time_us <= worst->time_us
                                                           : result->busbw >= worst->busbw;
        uint64_t wrong = worst->wrong + result->wrong;
        if (worst->size == 0 || (!is_better && worst->time_us > 0 && worst->busbw >= 0))
            *worst = (struct result){.collective = criterion->collective->name,
                                     .size = criterion->bytes,
                                     .time_us = result->time_us,
                                     .busbw = result->busbw};
        worst->wrong = wrong;
    }
}

void run_summary_result(struct run_summary *summary, const struct result *result,
                        const json_t *record)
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
                        .service_level = NOBODY};
    struct point point = point_of(result);
    char group_kind[32];
    if (json_text_in(record, "group_kind")) {
        snprintf(group_kind, sizeof group_kind, "%.16s%s", json_text_in(record, "group_kind"),
                 json_is_true(json_object_get(record, "overlaps")) ? " overlapping" : "");
        key.group_kind = group_kind;
    }
    if (record) {
        key.group_hosts = count_in(record, "group_hosts", 0);
        key.service_level = count_in(record, "service_level", NOBODY);
        key.together = json_has_text(record, "mode", "together");
    }
    struct curve *curve = curves_find(&run->curves, &run->curve_count, &key, &summary->curve_hint);
    if (curve)
        curve_add(curve, &point);
    // A threshold is for the whole job, which a row of the ladder or a replay's group is not.
    if (!(key.group_hosts || key.group_kind) || key.ranks == run_count(run, "ranks"))
        keep_worst(summary, result);
}

static char *headline_of(const json_t *finding, const char *kind)
{
    const char *message = json_text_in(finding, "message");
    message = message ? message : kind;
    size_t length = strcspn(message, "\n"), shown = min_size(length, HEADLINE_BYTES);
    while (shown < length && message[shown] != ' ' && shown > 0)
        shown--;
    return text_format("%.*s%s", (int)shown, message, shown < length ? " ..." : "");
}

static void add_finding(struct run_summary *summary, const json_t *finding)
{
    struct run *run = summary->run;
    const char *kind = json_text_in(finding, "kind");
    if (!kind || (!json_object_get(run->finding_counts, kind) &&
                  json_object_size(run->finding_counts) >= MAX_KINDS))
        kind = "other";
    json_int_t count = json_integer_in(run->finding_counts, kind);
    json_object_set_new(run->finding_counts, kind, json_integer(count + 1));
    if (count < FINDINGS_KEPT)
        json_array_append_new(run->findings, json_deep_copy(finding));
    if (strcmp(kind, "stall") == 0)
        history_add_stall(run->history, json_number_in(finding, "t"));
    if (!summary->first_fault && finding_is_fault(finding))
        summary->first_fault = headline_of(finding, kind);
}

static const char **names_in(const json_t *array, size_t count)
{
    const char **names = NEW(const char *, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(array, i));
        names[i] = name ? name : "";
    }
    return names;
}

// Rounds under load share the fabric by design, and a host's own collective is no pair.
static void add_pair(struct run *run, const json_t *pair)
{
    const char *sender = json_text_in(pair, "host"), *receiver = json_text_in(pair, "peer_host");
    const char *purpose = json_text_in(pair, "purpose");
    if (!sender || !receiver || !strcmp(sender, receiver) || (purpose && strstr(purpose, "_load")))
        return;
    if (!run->matrix) {
        const json_t *leaves = json_object_get(run->header, "host_switches");
        size_t count = json_array_size(json_object_get(run->header, "host_names"));
        const char **hosts = names_in(json_object_get(run->header, "host_names"), count);
        const char **switches = json_array_size(leaves) == count ? names_in(leaves, count) : NULL;
        run->matrix = matrix_new(hosts, switches, count, "one way, on one rail");
        free(switches);
        free(hosts);
    }
    matrix_add(run->matrix, sender, receiver, json_number_in(pair, "bandwidth"));
}

// Steps with and without computing are different things to compare.
static void add_step(struct run *run, const json_t *step)
{
    static const char *const names[] = {"step without compute", "step", "exposed communication"};
    const json_t *workload = json_object_get(run->header, "workload");
    size_t computes = json_is_true(json_object_get(workload, "computes")), hint = 0;
    for (size_t i = computes; i <= 2 * computes; i++) {
        struct curve key = {.collective = (char *)names[i],
                            .root = NOBODY,
                            .ranks = run_count(run, "ranks"),
                            .service_level = NOBODY};
        struct point point = point_of(
            &(struct result){.size = (size_t)json_integer_in(workload, "bytes"),
                             .time_us = json_number_in(step, i < 2 ? "time_us" : "exposed_us"),
                             .busbw = NAN});
        if (point.size > 0)
            curve_add(curves_find(&run->step_curves, &run->step_curve_count, &key, &hint), &point);
    }
}

static void add_check(struct run *run, const json_t *check)
{
    const char *name = json_text_in(check, "name"), *detail = json_text_in(check, "detail");
    enum outcome outcome = OUTCOME_INCONCLUSIVE;
    for (enum outcome each = 0; each <= OUTCOME_ERROR; each++)
        outcome = json_has_text(check, "outcome", outcome_names[each]) ? each : outcome;
    if (run->checks.count < MAX_CHECKS)
        checks_add(&run->checks, name ? name : "", outcome, "%s", detail ? detail : "");
}

void run_summary_record(struct run_summary *summary, const char *kind, const json_t *record)
{
    struct run *run = summary->run;
    if (strcmp(kind, "window") == 0)
        history_add_window(&run->history, record);
    else if (strcmp(kind, "pair") == 0)
        add_pair(run, record);
    else if (strcmp(kind, "finding") == 0)
        add_finding(summary, record);
    else if (strcmp(kind, "step") == 0)
        add_step(run, record);
    else if (strcmp(kind, "check") == 0)
        add_check(run, record);
    else if (strcmp(kind, "end") == 0 && !run->end)
        run->end = json_deep_copy(record);
    else if (json_array_size(run->others) < OTHERS_KEPT)
        json_array_append_new(run->others, json_deep_copy(record));
}

static const char *first_check(const struct run *run, enum outcome outcome)
{
    for (size_t i = 0; i < run->checks.count; i++)
        if (run->checks.each[i].outcome == outcome)
            return run->checks.each[i].name;
    return NULL;
}

static enum status because(struct run *run, enum status status, const char *reason,
                           const char *subject)
{
    run->reason = text_format("%s%s", reason, subject ? subject : "");
    return status;
}

// What fails nothing should still not read as a plain pass.
static enum status pass_with_notes(struct run *run)
{
    const char *kind;
    json_t *count;
    json_object_foreach (run->finding_counts, kind, count)
        text_append(&run->reason, "%s%.40s", run->reason ? ", " : "with findings: ", kind);
    return STATUS_PASS;
}

// A run that passed has weighed its own findings; one that broke off has not.
static enum status judge(struct run *run, const char *first_fault)
{
    const char *failed = first_check(run, OUTCOME_FAIL),
               *doubted = first_check(run, OUTCOME_INCONCLUSIVE);
    bool passed = json_has_text(run->end, "status", "pass"),
         doubts = json_has_text(run->end, "status", "inconclusive");
    if (run->wrong || json_object_get(run->finding_counts, "wrong_data"))
        return because(run, STATUS_FAIL, "wrong data", NULL);
    if (failed)
        return because(run, STATUS_FAIL, "a check failed: ", failed);
    if (first_fault && !passed && !doubts)
        return because(run, STATUS_FAIL, first_fault, NULL);
    if (json_has_text(run->end, "status", "fail"))
        return because(run, STATUS_FAIL, "the run failed", NULL);
    if (json_has_text(run->end, "status", "interrupted"))
        return because(run, STATUS_INCOMPLETE, "the run was interrupted", NULL);
    if (!passed && !doubts)
        return because(run, STATUS_INCOMPLETE,
                       run->results || run->history ? "the run did not finish"
                                                    : "the run stopped before its first result",
                       NULL);
    // This is what is left of processes that a launcher started and that never found each other.
    if (run_text(run, "source") && run_count(run, "ranks") == 1)
        return because(run, STATUS_INCONCLUSIVE,
                       "the run had one rank, so nothing was communicated", NULL);
    if (doubted)
        return because(run, STATUS_INCONCLUSIVE, "a check is open: ", doubted);
    return doubts ? because(run, STATUS_INCONCLUSIVE, "the run was inconclusive", NULL)
                  : pass_with_notes(run);
}

struct run *run_summary_finish(struct run_summary *summary, bool *matched)
{
    struct run *run = summary->run;
    run_summary_apply_criteria(summary, matched);
    run->status = judge(run, summary->first_fault);
    free(summary->worst);
    free(summary->unnamed);
    free(summary->first_fault);
    return run;
}

void run_free(struct run *run)
{
    free(run->path);
    free(run->reason);
    json_decref(run->header);
    json_decref(run->end);
    json_decref(run->findings);
    json_decref(run->finding_counts);
    json_decref(run->others);
    checks_free(&run->checks);
    curves_free(run->curves, run->curve_count);
    curves_free(run->step_curves, run->step_curve_count);
    history_free(run->history);
    matrix_free(run->matrix);
    free(run);
}
