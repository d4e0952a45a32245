#include "cli/job_command.h"

#include <stdio.h>

#include "base/alloc.h"
#include "records/output/failure.h"

struct error *refuse_operands(const struct options *options, size_t allowed)
{
    if (options->operands.count > allowed)
        return fail(CODE_USAGE, "unexpected argument '%s'", options->operands.words[allowed]);
    return NULL;
}

// Only process 0 has the records, and only it prints the reason.
static struct error *agree_on_verdict(const struct session *session, bool prints)
{
    struct verdict verdict = recorder_verdict(session->recorder, CODE_PASSED);
    enum status status =
        (enum status)group_combine_integer(&session->job.world, COMBINE_MAX, verdict.status);
    status = status > verdict.status ? status : verdict.status;
    if (prints)
        recorder_end_with_verdict_line(session->recorder);
    return status == STATUS_PASS ? NULL
                                 : error_agreed(fail(status_code(status), "%s", verdict.reason));
}

struct error *command_verdict(const struct session *session)
{
    return agree_on_verdict(session, true);
}

enum code command_end_alone(struct error *error)
{
    enum code code = error ? error->code : CODE_PASSED;
    if (error)
        print_failure(code, process_self().host_name, NULL, error->message);
    error_free(error);
    return code;
}

static void load_before_mpi(const struct options *options)
{
    const struct backend *named =
        options->backend == OPTION_UNSET ? NULL : backends[options->backend].built;
    if (named && named->before_mpi)
        named->before_mpi();
}

// With a launcher, a mistake goes through the job too: it may be one process's alone, and a shared
// one is printed once.
static enum code launch(const struct command *command, const struct options *options, void *state,
                        struct error *error)
{
    if (!error)
        error = command->prepare ? command->prepare(options, state) : refuse_operands(options, 0);
    if (options->dry_run || (error && !launcher_detect().name))
        return command_end_alone(error ? error : command->dry_run(options, state));
    if (!error)
        load_before_mpi(options);
    struct session session;
    struct error *no_session = session_start(&session, options);
    if (no_session)
        return command_end_alone(error_first(no_session, error));
    error = session_agree(&session, error);
    if (!error)
        error = session_check_launch(&session, command->name);
    if (!error)
        error = command->run(&session, state);
    if (!error && command->bit != COMMAND_PERF) // which keeps nccl-tests' exit codes
        error = agree_on_verdict(&session, false);
    return session_end(&session, error);
}

enum code command_run(const struct command *command, char **arguments, const char *called,
                      void *state)
{
    struct options options;
    enum code code = CODE_PASSED;
    struct error *error =
        options_read(&options, command->bit, arguments, command->bit == COMMAND_PERF ? 1 : 2);
    if (options.help) {
        printf(command->help, called);
        options_print_help(&options.table);
        error_free(error);
    } else {
        code = launch(command, &options, state, error);
    }
    options_free(&options);
    return code;
}
