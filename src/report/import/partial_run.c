#include "report/import/partial_run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "collectives/collective.h"
#include "probe/environment.h"

enum { MOST_DEVICES = 1 << 17, MOST_FINDINGS = 100, MOST_VARIABLES = 500 };

struct draft draft_new(const struct reader *reader, const struct sink *sink, const char *source)
{
    json_t *run =
        json_pack("{ss si ss sn sn sn sn sn sn sn sn sn sn}", "record", "run", "schema",
                  RESULTS_SCHEMA, "source", source, "command", "backend", "ranks", "hosts",
                  "host_names", "start_time", "versions", "settings", "environment", "devices");
    return (struct draft){.reader = reader,
                          .sink = sink,
                          .run = run,
                          .devices = json_array(),
                          .hosts = json_object(),
                          .findings = json_array()};
}

void draft_free(struct draft *draft)
{
    json_decref(draft->run);
    json_decref(draft->devices);
    json_decref(draft->hosts);
    json_decref(draft->findings);
}

void draft_set(struct draft *draft, const char *key, json_t *value)
{
    json_object_set_new(draft->run, key, value);
}

void draft_set_in(struct draft *draft, const char *object, const char *key, json_t *value)
{
    if (!json_is_object(json_object_get(draft->run, object)))
        draft_set(draft, object, json_object());
    json_object_set_new(json_object_get(draft->run, object), key, value);
}

const char *collective_of_program(const char *program)
{
    const char *suffix = strstr(program, "_perf");
    const struct collective *collective =
        collective_named(program, suffix ? (size_t)(suffix - program) : strlen(program));
    return collective ? collective->name : NULL;
}

void draft_set_program(struct draft *draft, const char *program)
{
    draft_set(draft, "command", json_text(program));
    draft->collective = collective_of_program(program);
}

void draft_set_version(struct draft *draft, const char *library, int64_t code)
{
    if (code < 1000 || code > 999999)
        return;
    int number = (int)code, major = number < 10000 ? 1000 : 10000; // it widened in 2.9
    draft_set_in(draft, "versions", library,
                 json_sprintf("%d.%d.%d", number / major, number % major / 100, number % 100));
}

void draft_add_variable(struct draft *draft, char *entry)
{
    const char **public = public_variables((char *[]){entry, NULL});
    if (*public && json_object_size(json_object_get(draft->run, "environment")) < MOST_VARIABLES) {
        char *value = strchr(entry, '=');
        *value = '\0';
        draft_set_in(draft, "environment", entry, json_text(value + 1));
    }
    free(public);
}

static json_t *device_of(const struct seat *seat)
{
    json_t *device = seat_to_json(seat);
    json_object_set_new(device, "group", json_rank(seat->group));
    json_object_del(device, "uuid");
    json_object_del(device, "pid");
    if (!*seat->name)
        json_object_set_new(device, "name", json_null());
    return device;
}

static bool is_same_device(const struct seat *a, const struct seat *b)
{
    return a->rank == b->rank && a->group == b->group && a->device == b->device &&
           !strcmp(a->host, b->host) && !strcmp(a->bus_id, b->bus_id) && !strcmp(a->name, b->name);
}

// `place` is at most the number that are known.
static json_t *known_device(struct known_devices *known, size_t place, const struct seat *seat)
{
    known->objects = known->objects ? known->objects : json_array();
    if (place == known->count) {
        APPEND(known->seats, known->count, *seat);
        json_array_append_new(known->objects, device_of(seat));
    } else if (!is_same_device(&known->seats[place], seat)) {
        known->seats[place] = *seat;
        json_array_set_new(known->objects, place, device_of(seat));
    }
    return json_incref(json_array_get(known->objects, place));
}

void known_devices_free(struct known_devices *known)
{
    free(known->seats);
    json_decref(known->objects);
}

void draft_add_device(struct draft *draft, const struct seat *seat)
{
    size_t count = json_array_size(draft->devices);
    if (draft->begun || count == MOST_DEVICES) {
        draft->devices_missing = true;
        return;
    }
    json_t *device = draft->known ? known_device(draft->known, count, seat) : device_of(seat);
    const char *host = json_text_in(device, "host");
    if (!json_object_get(draft->hosts, host))
        json_object_set_new(draft->hosts, host, json_true());
    json_array_append_new(draft->devices, device);

    int group = seat->group == NOBODY ? 0 : seat->group;
    if (count == 0)
        draft->group = group;
    draft->ranks += group == draft->group;
    draft->devices_missing |= (size_t)seat->rank != count;
}

static void describe_devices(struct draft *draft)
{
    size_t count = json_array_size(draft->devices);
    if (count > 0)
        draft_set(draft, "devices", json_incref(draft->devices));
    if (draft->devices_missing)
        draft->ranks = 0;
    if (count == 0 || draft->devices_missing)
        return;
    json_t *names = json_array();
    for (void *at = json_object_iter(draft->hosts); at;
         at = json_object_iter_next(draft->hosts, at))
        json_array_append_new(names, json_string(json_object_iter_key(at)));
    draft_set(draft, "ranks", json_integer((json_int_t)count));
    draft_set(draft, "hosts", json_integer((json_int_t)json_array_size(names)));
    draft_set(draft, "host_names", names);
}

static void begin(struct draft *draft)
{
    if (draft->begun)
        return;
    draft->begun = true;
    describe_devices(draft);
    draft->sink->begin(draft->sink->context, draft->reader->path, draft->run);
}

void draft_add_wrong(struct draft *draft, size_t size)
{
    if (draft->wrong_results++ == 0)
        draft->first_wrong_size = size;
    draft_end(draft, ENDING_FAIL);
}

void draft_add_result(struct draft *draft, struct result *result)
{
    begin(draft);
    if (!result->collective)
        result->collective = draft->collective;
    if (!result->ranks)
        result->ranks = draft->ranks;
    result->group = draft->group;
    draft->measured += isfinite(result->time_us) || isfinite(result->busbw);
    if (result->wrong > 0)
        draft_add_wrong(draft, result->size);
    draft->sink->result(draft->sink->context, result, NULL);
}

void draft_add_finding(struct draft *draft, struct finding finding)
{
    if (json_array_size(draft->findings) < MOST_FINDINGS)
        json_array_append_new(draft->findings, finding_to_json(&finding));
    finding_free(&finding);
}

void draft_fail(struct draft *draft, struct finding finding)
{
    draft_end(draft, ENDING_FAIL);
    draft_add_finding(draft, finding);
}

void draft_doubt(struct draft *draft, struct finding finding)
{
    draft->doubted = true;
    draft_add_finding(draft, finding);
}

void draft_end(struct draft *draft, enum ending ending)
{
    if (ending > draft->ending)
        draft->ending = ending;
}

void draft_out_of_bounds(struct draft *draft)
{
    if (draft->wrong_results == 0)
        draft_fail(draft, finding_new("wrong_data", "the footer reports out of bounds values"));
}

void draft_below_minimum(struct draft *draft)
{
    draft_fail(draft, finding_new("below_threshold",
                                  "the average busbw is below 0.9 x NCCL_TESTS_MIN_BW"));
}

void draft_finish(struct draft *draft)
{
    static const char *const statuses[] = {NULL, "pass", "inconclusive", "interrupted", "fail"};
    const struct sink *sink = draft->sink;
    begin(draft);
    if (draft->wrong_results > 0)
        sink_finding(sink, finding_new("wrong_data", "wrong values in %zu result%s, first at %s",
                                       draft->wrong_results, plural(draft->wrong_results),
                                       size_label(draft->first_wrong_size).text));
    if (draft->ending == ENDING_PASS && draft->measured == 0)
        draft_doubt(draft, finding_new("no_data", "the run says OK, but shows no measurement"));
    if (draft->ending == ENDING_PASS && (draft->doubted || draft->reader->error))
        draft->ending = ENDING_INCONCLUSIVE;
    for (size_t i = 0; i < json_array_size(draft->findings); i++)
        sink_record(sink, json_incref(json_array_get(draft->findings, i)));
    if (draft->ending != ENDING_NONE)
        sink_record(sink, json_pack("{ss ss sn sn sn}", "record", "end", "status",
                                    statuses[draft->ending], "exit_code", "end_time", "t"));
    sink->finish(sink->context);
}
