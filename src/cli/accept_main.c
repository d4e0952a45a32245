// `collbench accept`: doctor, the main collectives and diagnose, ending in one verdict.
#include "modes/accept/accept.h"

#include "base/alloc.h"
#include "cli/commands.h"
#include "cli/job_command.h"

static const char help[] =
    "USAGE: %1$s [OPTIONS]\n\n"
    "Runs doctor, then all_reduce, all_gather, reduce_scatter and alltoall from small sizes to\n"
    "their plateau, then diagnose. Start one rank for each GPU or NIC. Exits 0 for PASS, 7 for\n"
    "FAIL and 8 for INCONCLUSIVE.\n\n"
    "Examples:\n"
    "  mpirun -np 512 %1$s --write-criteria good.txt\n"
    "  mpirun -np 512 %1$s --criteria good.txt --junit accept.xml\n\n"
    "A criteria file has lines such as these:\n"
    "  hosts gpu[01-64]\n"
    "  nics 8 x 400 Gb/s\n"
    "  all_reduce 8G busbw >= 370 GB/s\n"
    "  all_reduce 8 time <= 60 us\n";

static struct error *run(struct session *session, void *state)
{
    struct accept *accept = state;
    struct error *error = accept_run(accept, session);
    if (!error)
        error = command_verdict(session);
    struct error *unwritten = error ? accept_write(accept, error) : NULL;
    if (unwritten)
        text_append(&error->message, "; %s", unwritten->message);
    error_free(unwritten);
    return error;
}

enum code command_accept(char **arguments)
{
    const struct command command = {
        .name = "accept", .bit = COMMAND_ACCEPT, .help = help, .run = run};
    struct accept accept = accept_new();
    enum code code = command_run(&command, arguments, "collbench accept", &accept);
    if (code == CODE_PASSED)
        code = command_end_alone(accept_write(&accept, NULL));
    accept_free(&accept);
    return code;
}
