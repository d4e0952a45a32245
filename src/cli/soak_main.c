// `collbench soak`: verified traffic for hours or days, with a timeline and events.
#include "modes/soak/soak.h"

#include "cli/commands.h"
#include "cli/job_command.h"

static const char help[] =
    "USAGE: %1$s [COLLECTIVE,...] [OPTIONS]\n\n"
    "Cycles through collectives and sizes, verifies every operation, and reports stalls, losses\n"
    "and periodic spikes as they happen. Exits 7 on wrong data, a link flap, growing error\n"
    "counters, lost time or a lasting loss. SIGINT, SIGTERM, SIGUSR1 and SIGUSR2 end it with its\n"
    "summary.\n\n"
    "Examples:\n"
    "  mpirun -np 512 %1$s --duration 72h --results soak.jsonl\n"
    "  mpirun -np 512 %1$s alltoall -b 1G --duration 8h --group-hosts 8 --prometheus soak.prom\n";

static struct error *prepare(const struct options *options, void *state)
{
    (void)state;
    TRY(refuse_operands(options, 1));
    return soak_check(options);
}

static struct error *dry_run(const struct options *options, void *state)
{
    (void)state;
    return soak_dry_run(options);
}

static struct error *run(struct session *session, void *state)
{
    (void)state;
    TRY(soak_run(session));
    return command_verdict(session);
}

enum code command_soak(char **arguments)
{
    const struct command command = {"soak", COMMAND_SOAK, help, prepare, dry_run, run};
    return command_run(&command, arguments, "collbench soak", NULL);
}
