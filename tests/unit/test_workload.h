// What the tests of both workload formats share.
#ifndef TESTS_UNIT_TEST_WORKLOAD_H
#define TESTS_UNIT_TEST_WORKLOAD_H

#include "tests/unit/unit.h"

#include "modes/replay/workload/workload.h"

#define PARAMS(...) (&(struct workload_params){.size_scale = 1, __VA_ARGS__})

static inline struct workload parsed(const char *text, const struct workload_params *params)
{
    struct workload workload;
    assert_no_error(workload_parse(&workload, text_format("%s", text), "w", params));
    return workload;
}

// Such as "all_reduce TP 8; 1:sendrecv PP 4 -1; all_gather DP 16 &", where & overlaps.
static inline void assert_plan(const char *text, const struct workload_params *params,
                               const char *expected)
{
    struct workload workload = parsed(text, params);
    char *plan = text_format("%s", "");
    for (size_t i = 0; i < workload.count; i++) {
        const struct action *action = &workload.actions[i];
        if (!action->collective)
            continue;
        text_append(&plan, "%s", *plan ? "; " : "");
        if (action->stage != EVERY_STAGE)
            text_append(&plan, "%d:", action->stage);
        text_append(&plan, "%s %s %zu%s", action->collective->name, group_kind_names[action->group],
                    action->bytes, action->overlaps ? " &" : "");
        if (action->direction || action->root)
            text_append(&plan, " %+d", action->direction + action->root);
    }
    assert_text(plan, expected);
    workload_free(&workload);
}

static inline void assert_note(const char *text, const struct workload_params *params,
                               const char *part)
{
    struct workload workload = parsed(text, params);
    char *notes = text_format("%s", "");
    for (size_t i = 0; i < workload.note_count; i++)
        text_append(&notes, "%s\n", workload.notes[i]);
    assert_contains(notes, part);
    free(notes);
    workload_free(&workload);
}

static inline void assert_refused(const char *text, const struct workload_params *params,
                                  const char *part)
{
    struct workload workload;
    assert_error(workload_parse(&workload, text_format("%s", text), "w", params), CODE_USAGE, part);
    workload_free(&workload);
}

#endif
