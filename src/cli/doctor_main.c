// `collbench doctor`: what each host has, and where hosts differ.
#include "base/alloc.h"
#include "cli/commands.h"
#include "cli/job_command.h"
#include "modes/doctor/doctor.h"

static const char help[] =
    "USAGE: %1$s [OPTIONS]\n\n"
    "Lists the NICs, GPUs and limits of every host, like hosts together, and names those that\n"
    "fall short. It measures nothing. Exits 7 if it finds a fault.\n\n"
    "Examples:\n"
    "  %1$s\n"
    "  mpirun -np 64 --map-by node %1$s --results doctor.jsonl\n";

static struct error *run(struct session *session, void *state)
{
    (void)state;
    recorder_print(session->recorder,
                   text_format("# collbench version %s doctor\n", COLLBENCH_VERSION));
    launch_check_cores(session);
    struct host_findings findings_by_host = {0};
    doctor_run(session, &findings_by_host);
    host_findings_free(&findings_by_host);
    return NULL;
}

enum code command_doctor(char **arguments)
{
    const struct command command = {
        .name = "doctor", .bit = COMMAND_DOCTOR, .help = help, .run = run};
    return command_run(&command, arguments, "collbench doctor", NULL);
}
