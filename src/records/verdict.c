#include "records/verdict.h"

#include <stdio.h>
#include <string.h>

enum { HEADLINE_BYTES = 160 };

const char *const status_names[] = {"PASS", "INCONCLUSIVE", "INCOMPLETE", "FAIL"};
const char *const end_statuses[] = {"pass", "inconclusive", "interrupted", "fail"};

#define RECORD struct end
RECORD_TYPE(end_type, "end",
            {CHOICE_FIELD("status", status, end_statuses), .otherwise = STATUS_FAIL + 1},
            {FIELD(exit_code)}, {FIELD(end_time)}, {FIELD(t)});
#undef RECORD

// Of two causes of the same status, the later one here is the better reason.
enum cause { CAUSE_ENDING, CAUSE_FINDING, CAUSE_CHECK, CAUSE_WRONG_DATA };

// The one place where a verdict changes. The reason ends with the first line of `text`.
static void judge(struct verdict *verdict, enum status status, enum cause cause, const char *prefix,
                  const char *text)
{
    if (status < verdict->status || (status == verdict->status && (int)cause <= verdict->cause))
        return;
    size_t length = strcspn(text, "\n"), shown = length < HEADLINE_BYTES ? length : HEADLINE_BYTES;
    while (shown < length && text[shown] != ' ' && shown > 0)
        shown--;
    *verdict = (struct verdict){.status = status, .cause = (int)cause};
    snprintf(verdict->reason, sizeof verdict->reason, "%s%.*s%s", prefix, (int)shown, text,
             shown < length ? " ..." : "");
}

void verdict_add_result(struct verdict *verdict, bool has_wrong_data)
{
    if (has_wrong_data)
        judge(verdict, STATUS_FAIL, CAUSE_WRONG_DATA, "", "wrong data");
}

void verdict_add_finding(struct verdict *verdict, const struct finding *finding)
{
    verdict_add_result(verdict, finding->kind == FINDING_WRONG_DATA);
    if (finding->severity >= SEVERITY_DOUBT)
        judge(verdict, finding->severity == SEVERITY_FAULT ? STATUS_FAIL : STATUS_INCONCLUSIVE,
              CAUSE_FINDING, "", finding->message ? finding->message : finding->name);
}

void verdict_add_checks(struct verdict *verdict, const struct checks *checks)
{
    for (size_t i = 0; i < checks->count; i++) {
        const struct check *check = &checks->each[i];
        if (check->outcome == OUTCOME_INCONCLUSIVE)
            judge(verdict, STATUS_INCONCLUSIVE, CAUSE_CHECK, "a check is open: ", check->name);
        else if (check->outcome >= OUTCOME_FAIL)
            judge(verdict, STATUS_FAIL, check->outcome == OUTCOME_FAIL ? CAUSE_CHECK : CAUSE_ENDING,
                  "a check failed: ", check->name);
    }
}

void verdict_add_ending(struct verdict *verdict, enum status ending, const char *reason)
{
    static const char *const reasons[] = {"", "the run was inconclusive", "the run was interrupted",
                                          "the run failed"};
    judge(verdict, ending, CAUSE_ENDING, "", reason ? reason : reasons[ending]);
}

enum status status_of_code(enum code code)
{
    if (code >= CODE_SIGNAL)
        return STATUS_INCOMPLETE;
    return code == CODE_PASSED         ? STATUS_PASS
           : code == CODE_INCONCLUSIVE ? STATUS_INCONCLUSIVE
                                       : STATUS_FAIL;
}

enum code status_code(enum status status)
{
    return status == STATUS_PASS   ? CODE_PASSED
           : status == STATUS_FAIL ? CODE_FAILED
                                   : CODE_INCONCLUSIVE;
}
