#include "report/run_summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "report/curves.h"
#include "report/soak_history.h"

enum { HEADLINE_BYTES = 160, MAX_KINDS = 100 };

const char *const status_names[] = {"PASS", "INCONCLUSIVE", "INCOMPLETE", "FAIL"};

const char *run_verdict(const struct run *run)
{
    return run->slow && run->status == STATUS_PASS ? "SLOW" : status_names[run->status];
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

static struct record_type header_field(size_t index)
{
    return (struct record_type){.fields = &run_record_type.fields[index], .count = 1};
}

// Runs in a row mostly have the same devices, whose list is most of a run's memory.
void run_keep_header(struct run *run, const struct run_record *header, const struct run *earlier)
{
    run->header = *header;
    for (size_t i = 0; i < run_record_type.count; i++) {
        struct record_type one = header_field(i);
        size_t at = one.fields->offset;
        if (earlier && record_equal(&one, header, &earlier->header)) {
            memcpy((char *)&run->header + at, (const char *)&earlier->header + at,
                   one.fields->size);
            run->borrowed |= UINT64_C(1) << i;
        } else {
            record_copy(&one, &run->header, header);
        }
    }
}

struct run_summary run_summary_begin(const char *path, const struct criteria *criteria)
{
    struct run *run = NEW(struct run, 1);
    *run = (struct run){
        .path = text_format("%s", path), .findings = json_array(), .finding_counts = json_object()};
    return (struct run_summary){.run = run,
                                .criteria = criteria,
                                .worst = NEW(struct result, criteria->count),
                                .unnamed = NEW(bool, criteria->count)};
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

void run_summary_record(struct run_summary *summary, const char *kind, const json_t *record)
{
    struct run *run = summary->run;
    if (strcmp(kind, "finding") == 0)
        add_finding(summary, record);
    else if (strcmp(kind, "end") == 0 && !run->end)
        run->end = json_deep_copy(record);
    else
        run_add_measurement(run, kind, record);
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
    if (run->header.source && run->header.ranks == 1)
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
    for (size_t i = 0; i < run_record_type.count; i++)
        if (!(run->borrowed >> i & 1))
            record_free((struct record_type[]){header_field(i)}, &run->header);
    json_decref(run->end);
    json_decref(run->findings);
    json_decref(run->finding_counts);
    record_delete(&soak_type, run->soak);
    record_delete(&replay_type, run->replay);
    record_delete(&path_type, run->nic_path);
    checks_free(&run->checks);
    curves_free(run->curves, run->curve_count);
    curves_free(run->step_curves, run->step_curve_count);
    history_free(run->history);
    matrix_free(run->matrix);
    free(run);
}
