// The run record and the header: what ran, where, and with which settings.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "harness/session.h"
#include "job/machine.h"
#include "probe/environment.h"
#include "probe/variables.h"

static json_t *setting(const struct option_row *row, const struct options *options)
{
    const void *field = (const char *)options + row->offset;
    char *text = option_value(row, options);
    json_t *json;
    if (!text || row->kind == OPTION_TEXT || row->kind == OPTION_CHOICE)
        json = json_text(text);
    else if (option_is_real(row))
        json = json_number(*(const double *)field);
    else if (row->kind == OPTION_SWITCH)
        json = json_boolean(*(const int64_t *)field);
    else
        json = json_integer(*(const int64_t *)field);
    free(text);
    return json;
}

static void describe_options(struct run_record *run, const struct options *options)
{
    const struct option_table *table = &options->table;
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++)
        if (option_applies(table, row))
            run_record_set_option(run, row->name, setting(row, options));
    for (char **word = options->arguments; *word; word++)
        APPEND(run->arguments.each, run->arguments.count, text_copy(*word));
}

static void describe_environment(struct run_record *run, const struct variables *variables)
{
    run->environment.each = NEW(struct named_text, 0);
    run->environment_files.each = NEW(struct named_text, 0);
    for (size_t i = 0; i < variables->count; i++) {
        const struct variable *variable = &variables->items[i];
        if (variable_is_secret(variable->name))
            continue;
        text_map_set(&run->environment, variable->name,
                     variable_shown_value(variable->name, variable->value));
        if (variable->file)
            text_map_set(&run->environment_files, variable->name, variable->file);
    }
}

static void describe_job(struct run_record *run, const struct job *job)
{
    run->processes = job->world.size;
    run->hosts = job->hosts;
    for (int i = 0; i < job->world.size; i++)
        if (job->processes[i].local_index == 0)
            APPEND(run->host_names.each, run->host_names.count,
                   text_copy(job->processes[i].host_name));
    run->launcher = text_copy(job->launcher.name);
    run->simulated = machine_is_simulated();
    text_map_set(&run->versions, "collbench", COLLBENCH_VERSION);
    text_map_set(&run->versions, "mpi", *job->library ? job->library : NULL);
}

void describe_launch(const struct session *session, const char *command)
{
    if (!session->recorder)
        return;
    struct variables variables = variables_read();
    struct run_record *run = recorder_lock_run(session->recorder);
    run->command = text_copy(command);
    run->ranks = session->job.world.size * options_ranks_per_process(session->options);
    describe_job(run, &session->job);
    describe_options(run, session->options);
    describe_environment(run, &variables);
    recorder_unlock_run(session->recorder);
    variables_free(&variables);
    if (machine_is_simulated())
        recorder_print(session->recorder,
                       text_format("# SIMULATED: hosts and times come from a SimGrid model, and no "
                                   "hardware is measured\n"));
}

static struct rank_info *gather_rank_infos(const struct session *session, int colour)
{
    const struct process *self = job_self(&session->job);
    struct rank_info *mine = NEW(struct rank_info, session->rank_count);
    for (int i = 0; i < session->rank_count; i++) {
        const struct device *device = &session->ranks[i].device;
        struct rank_info *rank_info = &mine[i];
        *rank_info = (struct rank_info){.rank = session->ranks[i].number,
                                        .group = colour,
                                        .pid = self->pid,
                                        .device = device->index};
        snprintf(rank_info->host, sizeof rank_info->host, "%s", self->host_name);
        snprintf(rank_info->bus_id, sizeof rank_info->bus_id, "%s", device->bus_id);
        snprintf(rank_info->name, sizeof rank_info->name, "%s", device->name);
        snprintf(rank_info->uuid, sizeof rank_info->uuid, "%s", device->uuid);
    }
    struct rank_info *all =
        group_gather(&session->job.world, mine, (size_t)session->rank_count * sizeof *mine);
    free(mine);
    return all;
}

void session_describe_ranks(struct session *session, int colour)
{
    session->rank_infos = gather_rank_infos(session, colour);
    if (!session->recorder)
        return;
    struct run_record *run = recorder_lock_run(session->recorder);
    run->seed = (int64_t)session->seed;
    run->buffers = text_copy(session->memory->name);
    text_map_set(&run->versions, session->backend->name, session->library.version);
    for (int i = 0; i < session_total_ranks(session); i++)
        APPEND(run->devices, run->device_count, session->rank_infos[i]);
    recorder_unlock_run(session->recorder);
}

char *session_banner(const struct session *session)
{
    return text_format("# collbench version %s backend=%s buffers=%s %s\n", COLLBENCH_VERSION,
                       session->backend->name, session->memory->name, session->library.banner);
}
