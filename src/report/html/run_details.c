// What a run ran on, and how it was started.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/shell.h"
#include "report/html/sections.h"

enum { MAX_KINDS = 12, MAX_FACTS = 150, MAX_RANGES = 100 };

char *run_host_ranges(const struct run *run, size_t limit)
{
    const json_t *list = json_object_get(run->header, "host_names");
    const char **names = NEW(const char *, json_array_size(list) + 1);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_string(json_array_get(list, i)))
            names[count++] = json_string_value(json_array_get(list, i));
    char *text = count ? host_ranges(names, count, limit) : NULL;
    free((void *)names);
    return text;
}

// Any JSON value in words, without what is null. It stays NULL if nothing is known.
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
    else if (json_is_array(value) && json_array_size(value) == 0)
        text_append(text, "none");
    for (size_t i = 0; i < min_size(json_array_size(value), MAX_FACTS); i++) {
        text_append(text, i ? "\n" : "%s", "");
        describe(text, json_array_get(value, i));
    }
    const char *gap = "";
    if (json_number_in(value, "count") > 0)
        text_append(text, "%.0f × ", json_number_in(value, "count"));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        json_t *member = json_object_iter_value(at);
        if (json_is_null(member) || strcmp(key, "count") == 0)
            continue;
        bool speaks_for_itself = strcmp(key, "name") == 0 || strcmp(key, "kind") == 0;
        text_append(text, speaks_for_itself ? "%s" : "%s%s ", gap, key);
        describe(text, member);
        gap = ", ";
    }
}

static void write_value(FILE *out, const char *term, json_t *value)
{
    char *text = NULL;
    describe(&text, value);
    html_fact(out, term, text);
    free(text);
}

static void write_member(FILE *out, const char *term, const json_t *object, const char *key)
{
    write_value(out, term, json_object_get(object, key));
}

void write_key_facts(FILE *out, const struct run *run)
{
    double seconds = json_number_in(run->end, "t");
    fputs("<dl class=key>", out);
    write_member(out, "Started", run->header, "start_time");
    html_fact(out, "Took", seconds >= 0 && seconds < 1e12 ? duration_label(seconds).text : NULL);
    write_member(out, "Hosts", run->header, "hosts");
    write_member(out, "Ranks", run->header, "ranks");
    write_member(out, "Back end", run->header, "backend");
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

static void write_bytes(FILE *out, const char *term, const json_t *object, const char *key)
{
    double bytes = json_number_in(object, key);
    if (isnan(bytes))
        write_member(out, term, object, key);
    else
        html_fact(out, term, quantity(UNIT_BYTES, bytes).text);
}

static void write_host_kind(FILE *out, const json_t *kind)
{
    static const char *const rows[][2] = {{"Hosts", "hosts"},         {"GPUs", "gpus"},
                                          {"NICs", "nics"},           {"GPU driver", "driver"},
                                          {"GPUDirect", "gpudirect"}, {"CPUs", "cpus"}};
    fputs("<dl class=\"facts whole\">", out);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        write_member(out, rows[i][0], kind, rows[i][1]);
    write_bytes(out, "Lockable memory", kind, "memlock");
    write_bytes(out, "Shared memory", kind, "shm");
    fputs("</dl>\n", out);
}

// "16 × NVIDIA H100", a line for each model; or NULL.
static char *device_models(const struct run *run)
{
    const json_t *devices = json_object_get(run->header, "devices");
    json_t *counts = json_object();
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const char *name = json_text_in(json_array_get(devices, i), "name");
        json_int_t before = json_integer_in(counts, name);
        json_object_set_new(counts, name, json_integer(before + 1));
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
    const json_t *kinds = json_object_get(run->header, "inventory");
    char *hosts = run_host_ranges(run, MAX_RANGES), *models = device_models(run);
    fputs("<h2>Inventory</h2><dl class=\"facts whole\">", out);
    html_fact(out, "All hosts", hosts);
    html_fact(out, "Ranks run on", models);
    write_member(out, "Buffers", run->header, "buffers");
    write_member(out, "Launcher", run->header, "launcher");
    fputs("</dl>\n", out);
    for (size_t i = 0; i < min_size(json_array_size(kinds), MAX_KINDS); i++)
        write_host_kind(out, json_array_get(kinds, i));
    html_left_out(out, MAX_KINDS, json_array_size(kinds), "kinds of host, commonest first");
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

static void write_figure(FILE *out, const char *term, const char *format, double value)
{
    struct label label;
    snprintf(label.text, sizeof label.text, format, value);
    html_fact(out, term, value >= 0 ? label.text : NULL);
}

void write_soak_facts(FILE *out, const struct run *run)
{
    const struct soak_record *soak = run->soak;
    if (!soak)
        return;
    fputs("<dl class=key>", out);
    write_figure(out, "Operations verified", "%.0f", (double)soak->verified_ops);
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
    const json_t *arguments = json_object_get(run->header, "arguments");
    char *line = NULL;
    for (size_t i = 0; i < json_array_size(arguments); i++)
        if (json_is_string(json_array_get(arguments, i)))
            shell_add_word(&line, "", json_string_value(json_array_get(arguments, i)));
    if (line)
        html_element(out, "pre", "%s", line + 1);
    else
        fputs("<p><i>The command is unknown.</i></p>", out);
    free(line);
}

static void write_members(FILE *out, const char *title, json_t *object, const char *layout)
{
    size_t count = 0;
    fprintf(out, "<h3>%s</h3><dl class=\"facts %s\">", title, layout);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!json_is_null(json_object_iter_value(at)) && count++ < MAX_FACTS)
            write_value(out, json_object_iter_key(at), json_object_iter_value(at));
    fputs("</dl>\n", out);
    if (count == 0)
        fprintf(out, "<p><i>%s</i></p>", json_is_object(object) ? "none recorded" : "unknown");
    html_left_out(out, MAX_FACTS, count, "entries");
}

void section_setup(FILE *out, const struct run *run)
{
    fputs("<h2>Command and settings</h2>", out);
    write_command(out, run);
    fputs("<dl class=facts>", out);
    html_fact(out, "Read from", run->path);
    if (json_is_integer(json_object_get(run->header, "seed")))
        write_member(out, "Seed", run->header, "seed");
    fputs("</dl>", out);
    write_members(out, "Versions", json_object_get(run->header, "versions"), "whole");
    write_members(out, "Settings", json_object_get(run->header, "settings"), "columns");
    write_members(out, "Environment", json_object_get(run->header, "environment"), "variables");
    json_t *files = json_object_get(run->header, "environment_files");
    if (json_object_size(files))
        write_members(out, "Set in NCCL&#39;s files", files, "variables");
}
