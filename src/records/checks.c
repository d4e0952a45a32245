#include "records/checks.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "records/recorder.h"

enum { CHECKS_SHOWN = 10, LINES_SHOWN = 4 };

const char *const outcome_names[] = {"pass", "skipped", "inconclusive", "fail", "error"};

#define RECORD struct check
RECORD_TYPE(check_type, "check", {FIELD(name)},
            {CHOICE_FIELD("outcome", outcome, outcome_names), .otherwise = OUTCOME_INCONCLUSIVE},
            {FIELD(detail)});

struct check *checks_add(struct checks *checks, const char *name, enum outcome outcome,
                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *detail = text_vformat(format, arguments);
    va_end(arguments);
    APPEND(checks->each, checks->count,
           (struct check){.name = text_format("%s", name), .detail = detail, .outcome = outcome});
    return &checks->each[checks->count - 1];
}

size_t checks_count(const struct checks *checks, enum outcome outcome)
{
    size_t count = 0;
    for (size_t i = 0; i < checks->count; i++)
        count += checks->each[i].outcome == outcome;
    return count;
}

void checks_free(struct checks *checks)
{
    for (size_t i = 0; i < checks->count; i++)
        record_free(&check_type, &checks->each[i]);
    free(checks->each);
}

void checks_record(const struct checks *checks, struct recorder *recorder)
{
    recorder_count_checks(recorder, checks);
    for (size_t i = 0; i < checks->count; i++) {
        const struct check *check = &checks->each[i];
        if (check->kind)
            recorder_store(recorder,
                           finding_new(check->kind, "%s: %s", check->name, check->detail));
        recorder_write(recorder, record_to_json(&check_type, check));
    }
}

static void add_reasons(char **text, const struct check *check)
{
    static const char *const words[] = {"passed", "not judged", "inconclusive", "failed", "error"};
    const char *line = check->detail;
    for (int shown = 0; *line && shown <= LINES_SHOWN; shown++) {
        int length = (int)strcspn(line, "\n");
        text_append(text, "#   %-12s  %s: %.*s\n", words[check->outcome], check->name, length,
                    shown < LINES_SHOWN ? line : "...");
        line += length + (line[length] == '\n');
    }
}

char *checks_summary(const struct checks *checks)
{
    size_t passed = checks_count(checks, OUTCOME_PASS), listed = 0;
    char *text = text_format("#\n# %zu of %zu check%s passed\n", passed, checks->count,
                             plural(checks->count));
    for (enum outcome outcome = OUTCOME_ERROR; outcome != OUTCOME_PASS; outcome--)
        for (size_t i = 0; i < checks->count; i++)
            if (checks->each[i].outcome == outcome && listed++ < CHECKS_SHOWN)
                add_reasons(&text, &checks->each[i]);
    if (listed > CHECKS_SHOWN)
        text_append(&text, "#   and %zu more, which --results lists\n", listed - CHECKS_SHOWN);
    return text;
}
