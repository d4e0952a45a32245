// Picks the command, from the program's name or its first argument.
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/commands.h"
#include "collectives/collective.h"

static const struct {
    const char *name;
    enum code (*run)(char **arguments);
    const char *summary;
} commands[] = {
    {"sweep", command_sweep, "time and verify collectives over a range of sizes"},
    {"doctor", command_doctor, "list what each host has, and name the hosts that fall short"},
    {"diagnose", command_diagnose,
     "name the host, device, link or switch that is slow or corrupts"},
    {"accept", command_accept, "run doctor, the main collectives and diagnose, for one verdict"},
    {"soak", command_soak, "verified traffic for hours or days, with a timeline and events"},
    {"replay", command_replay, "run a training step's collectives, from a SimAI or AICB file"},
    {"report", command_report, "sum up results files and nccl-tests' logs, as text, HTML or CSV"},
    {"compare", command_compare, "show what changed between two runs, and whether it is noise"},
};

static void print_usage(FILE *to)
{
    fputs("USAGE: collbench COMMAND [OPTIONS]\n\nCommands:\n", to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n"
          "  mpirun -np 2 collbench sweep all -b 8 -e 16M -f 4\n"
          "  mpirun -np 64 all_reduce_perf -b 8 -e 8G -f 2 -g 1\n\n"
          "`collbench COMMAND --help` lists a command's options, and `collbench --version` the\n"
          "back ends of this build and their libraries.\n",
          to);
}

static enum code run(int count, char **arguments)
{
    const char *program = basename(arguments[0]), *ending = strstr(program, "_perf");
    const struct collective *collective =
        ending ? collective_named(program, (size_t)(ending - program)) : NULL;
    if (collective)
        return command_perf(arguments, program, collective->name);

    const char *word = count > 1 ? arguments[1] : "";
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].run(arguments);
    if (strcmp(word, "--version") == 0) {
        print_version();
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
               strcmp(word, "help") == 0) {
        print_usage(stdout);
    } else {
        if (*word)
            fprintf(stderr, "collbench: unknown command '%s'\n\n", word);
        print_usage(stderr);
        return CODE_USAGE;
    }
    return CODE_PASSED;
}

int main(int count, char **arguments)
{
    enum code code = run(count, arguments);
    if (fflush(stdout) != 0 && code == CODE_PASSED) {
        perror("collbench: cannot write the standard output");
        code = CODE_INTERNAL;
    }
    return (int)code;
}
