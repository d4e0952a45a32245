// What every command that runs as a job shares: options, help, the session and the exit code.
#ifndef CLI_JOB_COMMAND_H
#define CLI_JOB_COMMAND_H

#include "harness/session.h"

struct command {
    const char *name; // for the run record
    enum command_bit bit;
    const char *help; // a printf format, in which %1$s is how the command is called

    // Optional: checks the operands and reads what needs no job. Without it, none are allowed.
    struct error *(*prepare)(const struct options *options, void *state);
    // For --dry-run, where the command has it.
    struct error *(*dry_run)(const struct options *options, void *state);
    // In all processes, once the launch checks have passed.
    struct error *(*run)(struct session *session, void *state);
};

// `called` is "collbench sweep" or "all_reduce_perf".
enum code command_run(const struct command *command, char **arguments, const char *called,
                      void *state);

// Prints the verdict on the records so far, and returns the error that it calls for. A command that
// does not call it still exits by its verdict.
struct error *command_verdict(const struct session *session);

// For an end outside any job: prints and frees `error`, if there is one.
enum code command_end_alone(struct error *error);

struct error *refuse_operands(const struct options *options, size_t allowed);

#endif
