// `collbench sweep`, and the same under nccl-tests' names.
#include "modes/sweep/sweep.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "cli/commands.h"
#include "cli/job_command.h"
#include "harness/plan/dry_run.h"
#include "modes/sweep/ladder.h"

static const char perf_help[] =
    "USAGE: %1$s [OPTIONS]\n\n"
    "Times and verifies one collective, with nccl-tests' options and output.\n\n"
    "Examples:\n"
    "  %1$s -b 8 -e 128M -f 2 -g 8                    8 GPUs of one host\n"
    "  mpirun -np 64 %1$s -b 8 -e 8G -f 2 -g 1        a GPU per process\n"
    "  mpirun -np 2 %1$s -b 8 -e 1M -f 2 --backend mpi    no GPU\n";

static const char sweep_help[] =
    "USAGE: %1$s COLLECTIVE[,...]|all [OPTIONS]\n\n"
    "Times and verifies any number of collectives in one launch.\n\n"
    "Examples:\n"
    "  mpirun -np 16 %1$s all -b 8 -e 1G -f 2 --results run.jsonl\n"
    "  mpirun -np 16 %1$s all_reduce,alltoall -b 1G -e 1G --verify all\n"
    "  mpirun -np 256 %1$s all_reduce -b 1G -e 8G -f 2 --group-hosts 2,4,8,all\n"
    "  %1$s alltoall -b 1M -e 32G -f 2 --dry-run --ranks 720\n";

struct state {
    const char *program, *collective; // under a `_perf` name
    struct plan plan;
};

static struct error *prepare(const struct options *options, void *context)
{
    struct state *state = context;
    TRY(refuse_operands(options, state->collective ? 0 : 1));
    if (!state->collective && options->operands.count == 0)
        return fail(CODE_USAGE, "name the collectives, as in: collbench sweep all_reduce,alltoall");
    if (wants_ladder(options))
        TRY(ladder_check(options));
    return plan_make(&state->plan, options,
                     state->collective ? state->collective : options->operands.words[0]);
}

static struct error *dry_run(const struct options *options, void *context)
{
    (void)options;
    return sweep_dry_run(&((struct state *)context)->plan);
}

static struct error *run(struct session *session, void *context)
{
    struct state *state = context;
    TRY(session_open(session));
    if (wants_ladder(session->options))
        return ladder_run(session, &state->plan);
    return sweep_run(session, &state->plan, state->program);
}

static char *help_with_collectives(void)
{
    char *help = text_format("%s\nCollectives:", sweep_help);
    for (size_t i = 0; i < COLLECTIVE_COUNT; i++)
        text_append(&help, "%s %s", i % 6 ? "" : "\n ", collectives[i]->name);
    text_append(&help, "\n");
    return help;
}

enum code command_sweep(char **arguments)
{
    char *help = help_with_collectives();
    const struct command command = {"sweep", COMMAND_SWEEP, help, prepare, dry_run, run};
    struct state state = {0};
    enum code code = command_run(&command, arguments, "collbench sweep", &state);
    plan_free(&state.plan);
    free(help);
    return code;
}

enum code command_perf(char **arguments, const char *program, const char *collective)
{
    char *name = text_format("%s_perf", collective);
    const struct command command = {name, COMMAND_PERF, perf_help, prepare, dry_run, run};
    struct state state = {.program = program, .collective = collective};
    enum code code = command_run(&command, arguments, program, &state);
    plan_free(&state.plan);
    free(name);
    return code;
}
