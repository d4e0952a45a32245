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
    json_t *run =
        json_pack("{ss si ss sn sn sn sn sn sn sn sn sn sn}", "record", "run", "schema",
                  RESULTS_SCHEMA, "source", source, "command", "backend", "ranks", "hosts",
                  "host_names", "start_time", "versions", "settings", "environment", "devices");
    return (struct partial_run){.reader = reader,
                                .sink = sink,
                                .run = run,
                                .devices = json_array(),
                                .hosts = json_object(),
                                .findings = json_array()};
}

void partial_run_free(struct partial_run *partial)
{
    json_decref(partial->run);
    json_decref(partial->devices);
    json_decref(partial->hosts);
    json_decref(partial->findings);
}

void partial_run_set(struct partial_run *partial, const char *key, json_t *value)
{
    json_object_set_new(partial->run, key, value);
}

void partial_run_set_in(struct partial_run *partial, const char *object, const char *key,
                        json_t *value)
{
    if (!json_is_object(json_object_get(partial->run, object)))
        partial_run_set(partial, object, json_object());
    json_object_set_new(json_object_get(partial->run, object), key, value);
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
    partial_run_set(partial, "command", json_text(program));
    partial->collective = collective_of_program(program);
}

void partial_run_set_version(struct partial_run *partial, const char *library, int64_t code)
{
    if (code < 1000 || code > 999999)
        return;
    int number = (int)code, major = number < 10000 ? 1000 : 10000; // it widened in 2.9
    partial_run_set_in(
        partial, "versions", library,
        json_sprintf("%d.%d.%d", number / major, number % major / 100, number % 100));
}

void partial_run_add_variable(struct partial_run *partial, char *entry)
{
    const char **public = public_variables((char *[]){entry, NULL});
    if (*public && json_object_size(json_object_get(partial->run, "environment")) < MAX_VARIABLES) {
        char *value = strchr(entry, '=');
        *value = '\0';
        partial_run_set_in(partial, "environment", entry, json_text(value + 1));
    }
    free(public);
}

static json_t *device_of(const struct rank_info *rank_info)
{
    json_t *device = rank_info_to_json(rank_info);
    json_object_set_new(device, "group", json_rank(rank_info->group));
    json_object_del(device, "uuid");
    json_object_del(device, "pid");
    if (!*rank_info->name)
        json_object_set_new(device, "name", json_null());
    return device;
}

static bool is_same_device(const struct rank_info *a, const struct rank_info *b)
{
    return a->rank == b->rank && a->group == b->group && a->device == b->device &&
           !strcmp(a->host, b->host) && !strcmp(a->bus_id, b->bus_id) && !strcmp(a->name, b->name);
}

// `place` is at most the number that are known.
static json_t *known_device(struct known_devices *known, size_t place,
                            const struct rank_info *rank_info)
{
    known->objects = known->objects ? known->objects : json_array();
    if (place == known->count) {
        APPEND(known->rank_infos, known->count, *rank_info);
        json_array_append_new(known->objects, device_of(rank_info));
    } else if (!is_same_device(&known->rank_infos[place], rank_info)) {
        known->rank_infos[place] = *rank_info;
        json_array_set_new(known->objects, place, device_of(rank_info));
    }
    return json_incref(json_array_get(known->objects, place));
}

void known_devices_free(struct known_devices *known)
{
    free(known->rank_infos);
    json_decref(known->objects);
}

void partial_run_add_device(struct partial_run *partial, const struct rank_info *rank_info)
{
    size_t count = json_array_size(partial->devices);
    if (partial->begun || count == MAX_DEVICES) {
        partial->devices_missing = true;
        return;
    }
    json_t *device =
        partial->known ? known_device(partial->known, count, rank_info) : device_of(rank_info);
    const char *host = json_text_in(device, "host");
    if (!json_object_get(partial->hosts, host))
        json_object_set_new(partial->hosts, host, json_true());
    json_array_append_new(partial->devices, device);

    int group = rank_info->group == NOBODY ? 0 : rank_info->group;
    if (count == 0)
        partial->group = group;
    partial->ranks += group == partial->group;
    partial->devices_missing |= (size_t)rank_info->rank != count;
}

static void describe_devices(struct partial_run *partial)
{
    size_t count = json_array_size(partial->devices);
    if (count > 0)
        partial_run_set(partial, "devices", json_incref(partial->devices));
    if (partial->devices_missing)
        partial->ranks = 0;
    if (count == 0 || partial->devices_missing)
        return;
    json_t *names = json_array();
    for (void *at = json_object_iter(partial->hosts); at;
         at = json_object_iter_next(partial->hosts, at))
        json_array_append_new(names, json_string(json_object_iter_key(at)));
    partial_run_set(partial, "ranks", json_integer((json_int_t)count));
    partial_run_set(partial, "hosts", json_integer((json_int_t)json_array_size(names)));
    partial_run_set(partial, "host_names", names);
}

static void begin(struct partial_run *partial)
{
    if (partial->begun)
        return;
    partial->begun = true;
    describe_devices(partial);
    partial->sink->begin(partial->sink->context, partial->reader->path, partial->run);
}

void partial_run_add_wrong(struct partial_run *partial, size_t size)
{
    if (partial->wrong_results++ == 0)
        partial->first_wrong_size = size;
    partial_run_end(partial, ENDING_FAIL);
}

void partial_run_add_result(struct partial_run *partial, struct result *result)
{
    begin(partial);
    if (!result->collective)
        result->collective = partial->collective;
    if (!result->ranks)
        result->ranks = partial->ranks;
    result->group = partial->group;
    partial->measured += isfinite(result->time_us) || isfinite(result->busbw);
    if (result->wrong > 0)
        partial_run_add_wrong(partial, result->size);
    partial->sink->result(partial->sink->context, result, NULL);
}

void partial_run_add_finding(struct partial_run *partial, struct finding finding)
{
    if (json_array_size(partial->findings) < MAX_FINDINGS)
        json_array_append_new(partial->findings, finding_to_json(&finding));
    finding_free(&finding);
}

void partial_run_fail(struct partial_run *partial, struct finding finding)
{
    partial_run_end(partial, ENDING_FAIL);
    partial_run_add_finding(partial, finding);
}

void partial_run_doubt(struct partial_run *partial, struct finding finding)
{
    partial->doubted = true;
    partial_run_add_finding(partial, finding);
}

void partial_run_end(struct partial_run *partial, enum log_ending ending)
{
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
    static const char *const statuses[] = {NULL, "pass", "inconclusive", "interrupted", "fail"};
    const struct sink *sink = partial->sink;
    begin(partial);
    if (partial->wrong_results > 0)
        sink_finding(sink,
                     finding_new(FINDING_WRONG_DATA, "wrong values in %zu result%s, first at %s",
                                 partial->wrong_results, plural(partial->wrong_results),
                                 size_label(partial->first_wrong_size).text));
    if (partial->ending == ENDING_PASS && partial->measured == 0)
        partial_run_doubt(
            partial, finding_new(FINDING_NO_DATA, "the run says OK, but shows no measurement"));
    if (partial->ending == ENDING_PASS && (partial->doubted || partial->reader->error))
        partial->ending = ENDING_INCONCLUSIVE;
    for (size_t i = 0; i < json_array_size(partial->findings); i++)
        sink_record(sink, json_incref(json_array_get(partial->findings, i)));
    if (partial->ending != ENDING_NONE)
        sink_record(sink, json_pack("{ss ss sn sn sn}", "record", "end", "status",
                                    statuses[partial->ending], "exit_code", "end_time", "t"));
    sink->finish(sink->context);
}
