// `collbench replay`: a training step's collectives, from a SimAI or AICB workload.
#include "modes/replay/replay.h"

#include "cli/commands.h"
#include "cli/job_command.h"

static const char help[] =
    "USAGE: %1$s FILE [OPTIONS]\n\n"
    "Runs the collectives of a SimAI text workload or an AICB CSV on their TP, DP, EP and PP\n"
    "groups, verifies each, and says where a step's time goes. Start one process for each GPU.\n\n"
    "Examples:\n"
    "  %1$s model.txt --dry-run --ranks 512\n"
    "  mpirun -np 512 %1$s model.txt --results replay.jsonl\n"
    "  mpirun -np 16 %1$s model.txt --rescale --size-scale 0.01 --no-compute\n";

static struct error *prepare(const struct options *options, void *state)
{
    (void)state;
    if (options->operands.count == 0)
        return fail(CODE_USAGE, "name a workload, as in: collbench replay model.txt");
    if (options_ranks_per_process(options) > 1)
        return fail(CODE_USAGE, "replay needs a process for each GPU, so -g and -t must be 1");
    return refuse_operands(options, 1);
}

static struct error *dry_run(const struct options *options, void *state)
{
    (void)state;
    return replay_dry_run(options);
}

static struct error *run(struct session *session, void *state)
{
    (void)state;
    TRY(replay_run(session));
    return command_verdict(session);
}

enum code command_replay(char **arguments)
{
    const struct command command = {"replay", COMMAND_REPLAY, help, prepare, dry_run, run};
    return command_run(&command, arguments, "collbench replay", NULL);
}
