#include "records/records.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct result result_unknown(void)
{
    return (struct result){.root = NOBODY,
                           .time_us = NAN,
                           .time_min_us = NAN,
                           .time_mean_us = NAN,
                           .time_max_us = NAN,
                           .algbw = NAN,
                           .busbw = NAN};
}

json_t *json_text(const char *text)
{
    json_t *json = text ? json_string(text) : json_null();
    if (json)
        return json;
    char *plain = text_format("%s", text);
    for (char *c = plain; *c; c++)
        if (*c & 0x80)
            *c = '?';
    json = json_string(plain);
    free(plain);
    return json;
}

json_t *json_taken_text(char *text)
{
    json_t *json = json_text(text);
    free(text);
    return json;
}

json_t *json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

const char *json_text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *json_text_or(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_text_in(object, key);
    return text ? text : otherwise;
}

bool json_has_text(const json_t *object, const char *key, const char *wanted)
{
    return same_text(json_text_in(object, key), wanted);
}

double json_number_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

json_int_t json_integer_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

char *record_line(const json_t *record)
{
    char *line = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(9));
    text_append(&line, "\n");
    return line;
}

json_t *json_rank(int rank)
{
    return rank == NOBODY ? json_null() : json_integer(rank);
}

static json_t *json_if_known(double value)
{
    return value > 0 ? json_number(value) : json_null();
}

static json_t *json_count(uint64_t count, bool known)
{
    return known ? json_integer((json_int_t)count) : json_null();
}

json_t *result_to_json(const struct result *result)
{
    const struct ceiling *ceiling = &result->ceiling;
    bool counted = result->ops > 0; // a log does not say
    // clang-format off
    return json_pack("{ss ss? sI so ss? ss? so ss si so so so so so so so so so so so so ss? so so so so so* so*}",
        "record", "result",
        "collective", result->collective,
        "size", (json_int_t)result->size,
        "count", json_count(result->count, counted || result->count > 0 || result->size == 0),
        "type", result->type,
        "op", result->op,
        "root", json_rank(result->root),
        "placement", result->in_place ? "in" : "out",
        "group", result->group,
        "ranks", json_count((uint64_t)result->ranks, result->ranks > 0),
        "cycle", json_count(result->cycle, counted || result->cycle > 0),
        "time_us", json_number(result->time_us),
        "time_min_us", json_number(result->time_min_us),
        "time_mean_us", json_number(result->time_mean_us),
        "time_max_us", json_number(result->time_max_us),
        "algbw", json_number(result->algbw),
        "busbw", json_number(result->busbw),
        "ceiling_busbw", json_if_known(ceiling->busbw),
        "ceiling_share", json_if_known(ceiling->share),
        "nic_gbps", json_if_known(ceiling->nic_gbps),
        "nic_gbps_least", json_if_known(ceiling->min_nic_gbps),
        "ceiling_assumes", ceiling->assumes,
        "ops", json_count(result->ops, counted),
        "timed_ops", json_count(result->timed_ops, counted),
        "verified_ops", json_count(result->verified_ops, counted),
        "wrong", json_count(result->wrong, result_is_judged(result)),
        "samples", result->samples ? json_integer((json_int_t)result->samples) : NULL,
        "interval", result->samples ? json_number(result->interval) : NULL);
    // clang-format on
}

// Reads a record's fields, and remembers whether any had the wrong type.
struct fields {
    const json_t *record;
    bool mistyped;
};

static const json_t *stated(const struct fields *fields, const char *key)
{
    const json_t *value = json_object_get(fields->record, key);
    return json_is_null(value) ? NULL : value;
}

static const char *text_field(struct fields *fields, const char *key)
{
    const json_t *value = stated(fields, key);
    fields->mistyped |= value && !json_is_string(value);
    return json_string_value(value);
}

static double real_field(struct fields *fields, const char *key, double unknown)
{
    const json_t *value = stated(fields, key);
    fields->mistyped |= value && !json_is_number(value);
    return json_is_number(value) ? json_number_value(value) : unknown;
}

static int64_t count_field(struct fields *fields, const char *key, double max, int64_t unknown)
{
    double value = real_field(fields, key, NAN);
    bool fits = value >= 0 && value <= max && value == (double)(int64_t)value;
    fields->mistyped |= !fits && !isnan(value);
    return fits ? (int64_t)value : unknown;
}

bool result_from_json(json_t *record, struct result *result)
{
    const double max = 0x1p62;
    struct fields fields = {record, false}, *f = &fields;
    const char *placement = text_field(f, "placement");
    int64_t size = count_field(f, "size", max, -1), wrong = count_field(f, "wrong", max, -1);
    *result = (struct result){.collective = text_field(f, "collective"),
                              .type = text_field(f, "type"),
                              .op = text_field(f, "op"),
                              .size = (size_t)size,
                              .count = (size_t)count_field(f, "count", max, 0),
                              .root = (int)count_field(f, "root", INT_MAX, NOBODY),
                              .in_place = placement && strcmp(placement, "in") == 0,
                              .group = (int)count_field(f, "group", INT_MAX, 0),
                              .ranks = (int)count_field(f, "ranks", INT_MAX, 0),
                              .cycle = (uint64_t)count_field(f, "cycle", max, 0),
                              .time_us = real_field(f, "time_us", NAN),
                              .time_min_us = real_field(f, "time_min_us", NAN),
                              .time_mean_us = real_field(f, "time_mean_us", NAN),
                              .time_max_us = real_field(f, "time_max_us", NAN),
                              .algbw = real_field(f, "algbw", NAN),
                              .busbw = real_field(f, "busbw", NAN),
                              .ops = (uint64_t)count_field(f, "ops", max, 0),
                              .timed_ops = (uint64_t)count_field(f, "timed_ops", max, 0),
                              .verified_ops = (uint64_t)count_field(f, "verified_ops", max, 0),
                              .wrong = wrong < 0 ? 0 : (uint64_t)wrong,
                              .checked = wrong >= 0,
                              .samples = (uint64_t)count_field(f, "samples", max, 0),
                              .interval = real_field(f, "interval", NAN),
                              .ceiling = {.busbw = real_field(f, "ceiling_busbw", 0),
                                          .share = real_field(f, "ceiling_share", 0),
                                          .nic_gbps = real_field(f, "nic_gbps", 0),
                                          .min_nic_gbps = real_field(f, "nic_gbps_least", 0),
                                          .assumes = text_field(f, "ceiling_assumes")}};
    return size >= 0 && !fields.mistyped;
}

json_t *rank_info_to_json(const struct rank_info *rank_info)
{
    bool gpu = rank_info->bus_id[0] != '\0';
    // clang-format off
    return json_pack("{si si so si so so so so}",
        "rank", rank_info->rank,
        "group", rank_info->group,
        "host", json_text(rank_info->host),
        "pid", rank_info->pid,
        "device", json_rank(gpu ? rank_info->device : NOBODY),
        "bus_id", json_text(gpu ? rank_info->bus_id : NULL),
        "uuid", json_text(gpu ? rank_info->uuid : NULL),
        "name", json_text(rank_info->name));
    // clang-format on
}
