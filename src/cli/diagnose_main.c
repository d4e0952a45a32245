// `collbench diagnose`: which host, device, link or switch is slow or corrupts data.
#include "modes/diagnose/diagnose.h"

#include "cli/commands.h"
#include "cli/job_command.h"

static const char help[] =
    "USAGE: %1$s [OPTIONS]\n\n"
    "Measures pairs of hosts, retests the suspects with good partners, and names the part at\n"
    "fault. Start one rank for each GPU or NIC. Exits 7 on a fault, and 8 if it cannot tell.\n\n"
    "Examples:\n"
    "  mpirun -np 512 %1$s --topology /etc/slurm/topology.conf --exclude-file bad.txt\n"
    "  mpirun -np 64 %1$s --backend verbs --all-pairs --results pairs.jsonl\n";

static struct error *run(struct session *session, void *state)
{
    (void)state;
    struct diagnose diagnose;
    TRY(session_open(session));
    session_describe_ranks(session, 0);
    struct error *error = diagnose_open(&diagnose, session);
    if (!error) {
        recorder_print(session->recorder, session_banner(session));
        recorder_begin(session->recorder);
        error = session_agree(session, recorder_failure(session->recorder));
    }
    if (!error)
        error = diagnose_run(&diagnose, session);
    if (!error)
        error = command_verdict(session);
    diagnose_close(&diagnose);
    return error;
}

enum code command_diagnose(char **arguments)
{
    const struct command command = {
        .name = "diagnose", .bit = COMMAND_DIAGNOSE, .help = help, .run = run};
    return command_run(&command, arguments, "collbench diagnose", NULL);
}
