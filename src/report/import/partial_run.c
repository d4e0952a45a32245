#include "report/import/partial_run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "collectives/collective.h"
#include "probe/environment.h"

enum { MAX_DEVICES = 1 << 17, MAX_FINDINGS = 100, MAX_VARIABLES = 500 };

struct partial_run partial_run_new(const struct reader *reader, const struct sink *sink,
                                   const char *source)
{
    struct run_record run = run_record_new();
    run.source = text_copy(source);
    return (struct partial_run){.reader = reader,
                                .sink = sink,
                                .run = run,
                                .hosts = json_object(),
                                .findings = json_array()};
}

void partial_run_free(struct partial_run *partial)
{
    record_free(&run_record_type, &partial->run);
    json_decref(partial->hosts);
    json_decref(partial->findings);
}

// Puts '?' for bytes that are not UTF-8, as a results file would have it.
static char *make_utf8(char *text)
{
    const char *c = text;
    while (*c && !(*c & 0x80))
        c++;
    json_t *valid = *c ? json_text(text) : NULL;
    if (valid)
        memcpy(text, json_string_value(valid), json_string_length(valid));
    json_decref(valid);
    return text;
}

void set_imported_text(char **member, const char *text)
{
    free(*member);
    *member = text ? make_utf8(text_copy(text)) : NULL;
}

const char *collective_of_program(const char *program)
{
    const char *suffix = strstr(program, "_perf");
    const struct collective *collective =
        collective_named(program, suffix ? (size_t)(suffix - program) : strlen(program));
    return collective ? collective->name : NULL;
}

void partial_run_set_program(struct partial_run *partial, const char *program)
{
    set_imported_text(&partial->run.command, program);
    partial->collective = collective_of_program(program);
}

void partial_run_set_version(struct partial_run *partial, const char *library, const char *version)
{
    char *copy = make_utf8(text_copy(version));
    text_map_set(&partial->run.versions, library, copy);
    free(copy);
}

void partial_run_set_version_code(struct partial_run *partial, const char *library, int64_t code)
{
    if (code < 1000 || code > 999999)
        return;
    int number = (int)code, major = number < 10000 ? 1000 : 10000; // it widened in 2.9
    char text[32];
    snprintf(text, sizeof text, "%d.%d.%d", number / major, number % major / 100, number % 100);
    text_map_set(&partial->run.versions, library, text);
}

void partial_run_add_variable(struct partial_run *partial, char *entry)
{
    const char **public = public_variables((char *[]){entry, NULL});
    if (*public && partial->run.environment.count < MAX_VARIABLES) {
        char *value = strchr(entry, '=');
        *value = '\0';
        text_map_set(&partial->run.environment, make_utf8(entry),
                     variable_shown_value(entry, make_utf8(value + 1)));
    }
    free(public);
}

static void add_host(struct partial_run *partial, const char *host)
{
    struct text_list *names = &partial->run.host_names;
    if (names->count > 0 && strcmp(names->each[names->count - 1], host) == 0)
        return;
    json_object_set_new_nocheck(partial->hosts, host, json_true());
    if (json_object_size(partial->hosts) > names->count)
        APPEND(names->each, names->count, text_copy(host));
}

void partial_run_add_device(struct partial_run *partial, const struct rank_info *rank_info)
{
    size_t count = partial->run.device_count;
    if (partial->begun || count == MAX_DEVICES) {
        partial->devices_missing = true;
        return;
    }
    APPEND(partial->run.devices, partial->run.device_count, *rank_info);
    struct rank_info *device = &partial->run.devices[count];
    device->pid = 0;
    make_utf8(device->name);
    make_utf8(device->bus_id);
    add_host(partial, make_utf8(device->host));

    int group = rank_info->group == NOBODY ? 0 : rank_info->group;
    if (count == 0)
        partial->group = group;
    partial->ranks += group == partial->group;
    partial->devices_missing |= (size_t)rank_info->rank != count;
}

// A list of devices with gaps tells neither the ranks nor the hosts.
static void begin(struct partial_run *partial)
{
    if (partial->begun)
        return;
    partial->begun = true;
    struct run_record run = partial->run;
    if (partial->devices_missing) {
        partial->ranks = 0;
        run.host_names = (struct text_list){0};
    } else if (run.device_count > 0) {
        run.ranks = (int)run.device_count;
        run.hosts = (int)run.host_names.count;
    }
    partial->sink->begin(partial->sink->context, partial->reader->path, &run, NULL);
}

void partial_run_add_wrong(struct partial_run *partial, size_t size)
{
    if (partial->wrong_results++ == 0)
        partial->first_wrong_size = size;
    partial_run_end(partial, STATUS_FAIL);
}

void partial_run_add_result(struct partial_run *partial, struct result *result)
{
    begin(partial);
    if (!result->collective)
        result->collective = partial->collective;
    if (!result->ranks)
        result->ranks = partial->ranks;
    result->group = partial->group;
    partial->measured += (isfinite(result->time_us) && result->time_us > 0) ||
                         (isfinite(result->busbw) && result->busbw > 0);
    partial->impossible += result->size > 0 && result->time_us <= 0;
    if (result->wrong > 0)
        partial_run_add_wrong(partial, result->size);
    partial->sink->result(partial->sink->context, result, NULL);
}

void partial_run_add_finding(struct partial_run *partial, struct finding finding)
{
    partial->doubted |= finding.severity == SEVERITY_DOUBT;
    if (json_array_size(partial->findings) < MAX_FINDINGS)
        json_array_append_new(partial->findings, record_to_json(&finding_type, &finding));
    finding_free(&finding);
}

void partial_run_fail(struct partial_run *partial, struct finding finding)
{
    partial_run_end(partial, STATUS_FAIL);
    partial_run_add_finding(partial, finding);
}

void partial_run_end(struct partial_run *partial, enum status ending)
{
    partial->has_ended = true;
    if (ending > partial->ending)
        partial->ending = ending;
}

void partial_run_out_of_bounds(struct partial_run *partial)
{
    if (partial->wrong_results == 0)
        partial_run_fail(
            partial, finding_new(FINDING_WRONG_DATA, "the footer reports out of bounds values"));
}

void partial_run_below_minimum(struct partial_run *partial)
{
    partial_run_fail(partial, finding_new(FINDING_BELOW_THRESHOLD,
                                          "the average busbw is below 0.9 x NCCL_TESTS_MIN_BW"));
}

void partial_run_finish(struct partial_run *partial)
{
    const struct sink *sink = partial->sink;
    begin(partial);
    if (partial->wrong_results > 0)
        sink_finding(sink,
                     finding_new(FINDING_WRONG_DATA, "wrong values in %zu result%s, first at %s",
                                 partial->wrong_results, plural(partial->wrong_results),
                                 size_label(partial->first_wrong_size).text));
    if (partial->has_ended && partial->ending == STATUS_PASS && partial->measured == 0)
        partial_run_add_finding(
            partial, finding_new(FINDING_NO_DATA, "the run says OK, but shows no measurement"));
    else if (partial->impossible > 0)
        partial_run_add_finding(
            partial, finding_new(FINDING_DAMAGED, "a time of 0, inf or nan stands in %zu result%s",
                                 partial->impossible, plural(partial->impossible)));
    if (partial->has_ended && (partial->doubted || partial->reader->error))
        partial_run_end(partial, STATUS_INCONCLUSIVE);
    struct end end = {partial->has_ended ? partial->ending : STATUS_INCOMPLETE, NOBODY, .t = NAN};
    sink_unstated_findings(sink, partial->findings, end.status);
    if (partial->has_ended)
        sink_record(sink, record_to_json(&end_type, &end));
    sink->finish(sink->context);
}
