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

static json_t *settings(const struct options *options)
{
    json_t *object = json_object();
    const struct option_table *table = &options->table;
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++)
        if (option_applies(table, row))
            json_object_set_new(object, row->name, setting(row, options));
    return object;
}

static json_t *environment(void)
{
    json_t *values = json_object(), *files = json_object();
    struct variables variables = variables_read();
    for (size_t i = 0; i < variables.count; i++) {
        const struct variable *variable = &variables.items[i];
        if (variable_is_secret(variable->name))
            continue;
        json_object_set_new(values, variable->name, json_text(variable->value));
        if (variable->file)
            json_object_set_new(files, variable->name, json_text(variable->file));
    }
    variables_free(&variables);
    return json_pack("{so so}", "environment", values, "environment_files", files);
}

static json_t *host_names(const struct job *job)
{
    json_t *names = json_array();
    for (int i = 0; i < job->world.size; i++)
        if (job->processes[i].local_index == 0)
            json_array_append_new(names, json_text(job->processes[i].host_name));
    return names;
}

void describe_launch(const struct session *session, const char *command)
{
    const struct job *job = &session->job;
    if (!session->recorder)
        return;
    json_t *arguments = json_array();
    for (char **word = session->options->arguments; *word; word++)
        json_array_append_new(arguments, json_text(*word));
    // clang-format off
    recorder_describe(session->recorder, json_pack("{ss so sn si si si so sn ss? s{ss so} so sn}",
        "command", command,
        "arguments", arguments,
        "backend",
        "ranks", job->world.size * options_ranks_per_process(session->options),
        "processes", job->world.size,
        "hosts", job->hosts,
        "host_names", host_names(job),
        "seed",
        "launcher", job->launcher.name,
        "versions",
            "collbench", COLLBENCH_VERSION,
            "mpi", json_text(*job->library ? job->library : NULL),
        "settings", settings(session->options),
        "devices"));
    // clang-format on
    recorder_describe(session->recorder, environment());
    recorder_describe(session->recorder, json_pack("{sb}", "simulated", machine_is_simulated()));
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
    json_t *devices = json_array();
    for (int i = 0; i < session_total_ranks(session); i++)
        json_array_append_new(devices, rank_info_to_json(&session->rank_infos[i]));
    recorder_describe(session->recorder,
                      json_pack("{sI ss s{so} so}", "seed", (json_int_t)session->seed, "buffers",
                                session->memory->name, "versions", session->backend->name,
                                json_text(session->library.version), "devices", devices));
}

char *session_banner(const struct session *session)
{
    return text_format("# collbench version %s backend=%s buffers=%s %s\n", COLLBENCH_VERSION,
                       session->backend->name, session->memory->name, session->library.banner);
}
