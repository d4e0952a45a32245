// The command line that sends the same bits again, for a report of wrong data.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/shell.h"
#include "harness/measure/worker.h"

// Adds the flags, or else the variables, that are not at their defaults.
static void add_options(char **line, const struct options *options, bool variables)
{
    struct options presets = {0};
    const struct option_table *table = &options->table;
    error_free(options_set_presets(table, &presets));
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++) {
        char *value = option_value(row, options), *preset = option_value(row, &presets);
        if (value && option_applies(table, row) && option_is_variable(row) == variables &&
            (!preset || strcmp(value, preset) != 0)) {
            char *prefix = variables     ? text_format("%s=", row->name)
                           : row->letter ? text_format("-%c ", row->letter)
                                         : text_format("--%s ", row->name);
            if (row->kind == OPTION_SWITCH)
                shell_add_word(line, "--", row->name);
            else
                shell_add_word(line, prefix, value);
            free(prefix);
        }
        free(preset);
        free(value);
    }
}

static void narrow_to_case(struct options *options, const struct test_case *test,
                           const struct fault *fault)
{
    bool rotated = fault->iteration == 0 && test->span >= 2 * test->bytes;
    options->sizes.min_bytes = (int64_t)test->bytes;
    options->sizes.max_bytes = (int64_t)(rotated ? test->span : test->bytes);
    options->sizes.step_bytes = (int64_t)(rotated ? test->span : MIB);
    options->sizes.step_factor = options->cycles = 1;
    options->type = test->type;
    options->op = test->op == VF_COPY ? VF_SUM : test->op;
    options->root = test->collective->rooted ? test->root : 0;
    options->placement = test->in_place ? PLACEMENT_IN : PLACEMENT_OUT;
    options->seed += (int64_t)test->cycle;
}

// The data follows from the seed and the test case alone, so this command sends the same bits. A
// sweep repeats the one test case, also for a soak of the whole job; any other command repeats as a
// whole.
char *repeat_command(const struct session *session, const struct test_case *test,
                     const struct fault *fault)
{
    struct options options = *session->options;
    options.seed = (int64_t)session->seed;
    options.backend = session->backend_id;
    options.results_path = options.json_path = options.exclude_path = NULL;
    options.junit_path = options.new_criteria_path = options.soak.prometheus_path = NULL;
    if (options.table.command == COMMAND_SOAK && options.soak.group_hosts == OPTION_UNSET) {
        options.table.command = COMMAND_SWEEP;
        options.loop.iterations = (int64_t)test->iterations;
    }
    if (options.table.command == COMMAND_SWEEP && options.precision_percent > 0) {
        options.precision_percent = options.precision_seconds = OPTION_UNSET;
        options.loop.iterations = (int64_t)test->iterations;
    }
    if (options.table.command & (COMMAND_PERF | COMMAND_SWEEP))
        narrow_to_case(&options, test, fault);

    char *line = NULL, *variables = NULL;
    if (session->job.world.size > 1)
        text_append(&line, " mpirun -np %d", session->job.world.size);
    add_options(&variables, &options, true);
    if (variables)
        text_append(&line, " env%s", variables);
    shell_add_word(&line, "", options.arguments[0]);
    if (options.table.command == COMMAND_SWEEP) {
        text_append(&line, " sweep %s", test->collective->name);
    } else if (options.table.command != COMMAND_PERF) {
        shell_add_word(&line, "", options.arguments[1]);
        for (size_t i = 0; i < options.operands.count; i++)
            shell_add_word(&line, "", options.operands.words[i]);
    }
    add_options(&line, &options, false);
    memmove(line, line + 1, strlen(line));
    free(variables);
    return line;
}
