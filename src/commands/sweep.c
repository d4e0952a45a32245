// `collbench sweep`, and the same under nccl-tests' names.
#include "sweep/sweep.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "commands/commands.h"

static const char perf_help[] =
    "USAGE: %1$s [OPTIONS]\n\n"
    "Times and verifies one collective, with nccl-tests' options and output.\n\n"
    "Examples:\n"
    "  %1$s -b 8 -e 128M -f 2 -g 8                    8 GPUs of one host\n"
    "  mpirun -np 64 %1$s -b 8 -e 8G -f 2 -g 1        a GPU per process\n"
    "  mpirun -np 2 %1$s -b 8 -e 1M -f 2 --backend mpi    no GPU\n";

static const char sweep_help[] =
    "USAGE: %1$s COLLECTIVE[,...]|all [OPTIONS]\n\n"
    "Times and verifies any number of collectives in one launch: all_reduce, all_gather,\n"
    "broadcast, reduce, reduce_scatter, alltoall, alltoallv, scatter, gather, sendrecv, "
    "hypercube.\n\n"
    "Examples:\n"
    "  mpirun -np 16 %1$s all -b 8 -e 1G -f 2 --results run.jsonl\n"
    "  mpirun -np 16 %1$s all_reduce,alltoall -b 1G -e 1G --verify all\n"
    "  %1$s alltoall -b 1M -e 32G -f 2 --dry-run --ranks 720\n";

static struct error *make_plan(struct plan *plan, const struct options *options,
                               const char *collective)
{
    const struct operands *operands = &options->operands;
    size_t expected = collective ? 0 : 1;
    if (operands->count > expected)
        return fail(CODE_USAGE, "unexpected argument '%s'%s", operands->words[expected],
                    collective ? "" : "; commas separate collectives");
    if (operands->count < expected)
        return fail(CODE_USAGE, "name the collectives, as in: collbench sweep all_reduce,alltoall");
    return plan_make(plan, options, collective ? collective : operands->words[0]);
}

// For an end outside any job.
static enum code end_alone(struct error *error)
{
    enum code code = error ? error->code : CODE_PASSED;
    if (error)
        fprintf(stderr, "collbench: %s\n", error->message);
    error_free(error);
    return code;
}

// With a launcher, a mistake goes through the job too: it may be one process's alone, and a shared
// one is printed once.
static enum code launch(const struct options *options, struct plan *plan, struct error *error,
                        const char *program, const char *collective)
{
    if (options->dry_run || (error && !launcher_detect().name))
        return end_alone(error ? error : sweep_dry_run(plan));
    struct session session;
    struct error *no_session = session_start(&session, options);
    if (no_session)
        return end_alone(error_first(no_session, error));
    error = session_agree(&session, error);
    char *command = collective ? text_format("%s_perf", collective) : text_format("sweep");
    if (!error)
        error = session_open(&session, command);
    if (!error)
        error = sweep_run(&session, plan, program);
    free(command);
    return session_end(&session, error);
}

static enum code run(char **arguments, const char *program, const char *collective)
{
    struct options options;
    struct plan plan = {0};
    enum code code = CODE_PASSED;
    struct error *error =
        options_read(&options, program ? COMMAND_PERF : COMMAND_SWEEP, arguments, program ? 1 : 2);
    if (options.help) {
        printf(program ? perf_help : sweep_help, program ? program : "collbench sweep");
        options_print_help(&options.table);
        error_free(error);
    } else {
        code = launch(&options, &plan, error ? error : make_plan(&plan, &options, collective),
                      program, collective);
    }
    plan_free(&plan);
    options_free(&options);
    return code;
}

enum code command_sweep(char **arguments)
{
    return run(arguments, NULL, NULL);
}

enum code command_perf(char **arguments, const char *program, const char *collective)
{
    return run(arguments, program, collective);
}
