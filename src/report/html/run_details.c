// What a run ran on, and how it was started.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/shell.h"
#include "report/html/sections.h"

enum { MAX_KINDS = 12, MAX_FACTS = 150, MAX_RANGES = 100 };

// A setting or a group of devices in words, without what is null.
static void describe(char **text, json_t *value)
{
    if (json_is_string(value))
        text_append(text, "%s", json_string_value(value));
    else if (json_is_integer(value))
        text_append(text, "%lld", (long long)json_integer_value(value));
    else if (json_is_real(value))
        text_append(text, "%.9g", json_real_value(value));
    else if (json_is_boolean(value))
        text_append(text, json_is_true(value) ? "yes" : "no");
    const char *gap = "";
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        json_t *member = json_object_iter_value(at);
        if (json_is_null(member) || strcmp(key, "count") == 0)
            continue;
        bool speaks_for_itself = strcmp(key, "kind") == 0;
        text_append(text, speaks_for_itself ? "%s" : "%s%s ", gap, key);
        describe(text, member);
        gap = ", ";
    }
}

static void write_figure(FILE *out, const char *term, const char *format, double value)
{
    struct label label;
    snprintf(label.text, sizeof label.text, format, value);
    html_fact(out, term, value >= 0 ? label.text : NULL);
}

void write_key_facts(FILE *out, const struct run *run)
{
    double seconds = run->seconds;
    fputs("<dl class=key>", out);
    html_fact(out, "Started", run->header.start_time);
    html_fact(out, "Took", seconds >= 0 && seconds < 1e12 ? duration_label(seconds).text : NULL);
    write_figure(out, "Hosts", "%.0f", run->header.hosts ? run->header.hosts : NOBODY);
    write_figure(out, "Ranks", "%.0f", run->header.ranks ? run->header.ranks : NOBODY);
    html_fact(out, "Back end", run->header.backend);
    char *data = run->wrong                        ? text_format("%.0f wrong", (double)run->wrong)
                 : run->results == 0               ? NULL
                 : run->unverified == 0            ? text_format("verified")
                 : run->unverified == run->results ? text_format("not verified")
                                                   : text_format("partly verified");
    if (data)
        html_fact(out, "Data", data);
    free(data);
    fputs("</dl>\n", out);
}

static void write_limit(FILE *out, const char *term, int64_t bytes)
{
    struct label size = quantity(UNIT_BYTES, (double)bytes);
    html_fact(out, term, bytes == FIELD_UNLIMITED ? "unlimited" : bytes < 0 ? NULL : size.text);
}

// A line for each group, with every field of its table.
static void write_groups(FILE *out, const char *term, const struct record_type *type,
                         const void *groups, size_t count)
{
    char *text = groups && count == 0 ? text_copy("none") : NULL;
    for (size_t i = 0; i < min_size(count, MAX_FACTS); i++) {
        json_t *group = record_to_json(type, (const char *)groups + i * type->size);
        text_append(&text, "%s%.0f × ", i ? "\n" : "", json_number_in(group, "count"));
        describe(&text, group);
        json_decref(group);
    }
    html_fact(out, term, text);
    free(text);
}

static void write_host_kind(FILE *out, const struct host_kind *kind)
{
    fputs("<dl class=\"facts whole\">", out);
    html_fact(out, "Hosts", kind->hosts);
    write_groups(out, "GPUs", &gpu_group_type, kind->gpus, kind->gpu_groups);
    write_groups(out, "NICs", &nic_group_type, kind->nics, kind->nic_groups);
    html_fact(out, "GPU driver", kind->driver);
    html_fact(out, "GPUDirect", kind->gpudirect);
    write_figure(out, "CPUs", "%.0f", kind->cpus);
    write_limit(out, "Lockable memory", kind->memlock);
    write_limit(out, "Shared memory", kind->shm);
    fputs("</dl>\n", out);
}

// "16 × NVIDIA H100", a line for each model; or NULL.
static char *device_models(const struct run *run)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < run->header.device_count; i++) {
        const char *name = run->header.devices[i].name;
        if (*name)
            json_object_set_new(counts, name, json_integer(json_integer_in(counts, name) + 1));
    }
    char *text = NULL;
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at))
        text_append(&text, "%s%.0f × %s", text ? "\n" : "",
                    json_number_value(json_object_iter_value(at)), json_object_iter_key(at));
    json_decref(counts);
    return text;
}

void section_inventory(FILE *out, const struct run *run)
{
    const struct host_kinds *kinds = &run->header.inventory;
    char *hosts = run_host_ranges(run, MAX_RANGES), *models = device_models(run);
    fputs("<h2>Inventory</h2><dl class=\"facts whole\">", out);
    html_fact(out, "All hosts", hosts);
    html_fact(out, "Ranks run on", models);
    html_fact(out, "Buffers", run->header.buffers);
    html_fact(out, "Launcher", run->header.launcher);
    fputs("</dl>\n", out);
    for (size_t i = 0; i < min_size(kinds->count, MAX_KINDS); i++)
        write_host_kind(out, &kinds->each[i]);
    html_left_out(out, MAX_KINDS, kinds->count, "kinds of host, commonest first");
    free(models);
    free(hosts);
}

void section_path(FILE *out, const struct run *run)
{
    size_t count = run->nic_path ? run->nic_path->count : 0;
    if (count > 0)
        fputs("<h2>The path taken</h2>", out);
    for (size_t i = 0; i < min_size(count, MAX_KINDS); i++) {
        const struct path_group *group = &run->nic_path->groups[i];
        fputs("<dl class=\"facts whole\">", out);
        html_fact(out, "Hosts", group->hosts);
        html_fact(out, "NICs that carried it", group->carried);
        html_fact(out, "Idle NICs", group->idle ? group->idle : "none");
        if (group->unknown)
            html_fact(out, "Without counters", group->unknown);
        html_fact(out, "Sent per host", quantity(UNIT_BYTES, (double)group->sent).text);
        html_fact(out, "Received per host", quantity(UNIT_BYTES, (double)group->received).text);
        fputs("</dl>\n", out);
    }
    html_left_out(out, MAX_KINDS, count, "groups of hosts");
}

void write_soak_facts(FILE *out, const struct run *run)
{
    const struct soak_record *soak = run->soak;
    if (!soak)
        return;
    fputs("<dl class=key>", out);
    write_figure(out, "Operations verified", "%.0f", (double)soak->verified_ops);
    write_figure(out, "Goodput (%)", "%.1f", 100 * soak->goodput);
    write_figure(out, "Stalls", "%.0f", (double)soak->stalls);
    if (soak->longest_stall > 0)
        html_fact(out, "Longest stall",
                  quantity(UNIT_MICROSECONDS, 1e6 * soak->longest_stall).text);
    write_figure(out, "Lasting loss (%)", "%.9g", soak->lasting_loss_percent);
    write_figure(out, "Link errors", "%.0f", (double)soak->link_errors);
    write_figure(out, "Flaps", "%.0f", (double)soak->flaps);
    fputs("</dl>\n", out);
}

void write_command(FILE *out, const struct run *run)
{
    const struct text_list *arguments = &run->header.arguments;
    char *line = NULL;
    for (size_t i = 0; i < arguments->count; i++)
        if (arguments->each[i])
            shell_add_word(&line, "", arguments->each[i]);
    if (line)
        html_element(out, "pre", "%s", line + 1);
    else
        fputs("<p><i>The command is unknown.</i></p>", out);
    free(line);
}

static void write_map(FILE *out, const char *title, const struct text_map *map, const char *layout)
{
    size_t count = 0;
    fprintf(out, "<h3>%s</h3><dl class=\"facts %s\">", title, layout);
    for (size_t i = 0; i < map->count; i++)
        if (map->each[i].value && count++ < MAX_FACTS)
            html_fact(out, map->each[i].name, map->each[i].value);
    fputs("</dl>\n", out);
    if (count == 0)
        fprintf(out, "<p><i>%s</i></p>", map->each ? "none recorded" : "unknown");
    html_left_out(out, MAX_FACTS, count, "entries");
}

static void write_settings(FILE *out, const struct run_record *run)
{
    struct text_map map = {run->settings ? NEW(struct named_text, run->setting_count) : NULL, 0};
    for (; run->settings && map.count < run->setting_count; map.count++) {
        map.each[map.count].name = run->settings[map.count].name;
        describe(&map.each[map.count].value, run->settings[map.count].value);
    }
    write_map(out, "Settings", &map, "columns");
    for (size_t i = 0; i < map.count; i++)
        free(map.each[i].value);
    free(map.each);
}

void section_setup(FILE *out, const struct run *run)
{
    fputs("<h2>Command and settings</h2>", out);
    write_command(out, run);
    fputs("<dl class=facts>", out);
    html_fact(out, "Read from", run->path);
    char seed[24];
    snprintf(seed, sizeof seed, "%lld", (long long)run->header.seed);
    if (run->header.seed != NOBODY)
        html_fact(out, "Seed", seed);
    fputs("</dl>", out);
    write_map(out, "Versions", &run->header.versions, "whole");
    write_settings(out, &run->header);
    write_map(out, "Environment", &run->header.environment, "variables");
    if (run->header.environment_files.count)
        write_map(out, "Set in NCCL&#39;s files", &run->header.environment_files, "variables");
}
