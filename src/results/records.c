#include "results/records.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

struct finding finding_new(const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    return (struct finding){.kind = kind, .message = message, .rank = NOBODY, .peer_rank = NOBODY};
}

void finding_free(struct finding *finding)
{
    free(finding->message);
    json_decref(finding->evidence);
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

json_t *json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_rank(int rank)
{
    return rank == NOBODY ? json_null() : json_integer(rank);
}

static json_t *json_if_known(double value)
{
    return value > 0 ? json_number(value) : json_null();
}

json_t *result_to_json(const struct result *result)
{
    const struct ceiling *ceiling = &result->ceiling;
    // clang-format off
    return json_pack("{ss ss sI sI ss ss so ss si si sI so so so so so so so so so so ss? sI sI sI so}",
        "record", "result",
        "collective", result->collective,
        "size", (json_int_t)result->size,
        "count", (json_int_t)result->count,
        "type", result->type,
        "op", result->op,
        "root", json_rank(result->root),
        "placement", result->in_place ? "in" : "out",
        "group", result->group,
        "ranks", result->ranks,
        "cycle", (json_int_t)result->cycle,
        "time_us", json_number(result->time_us),
        "time_min_us", json_number(result->time_min_us),
        "time_mean_us", json_number(result->time_mean_us),
        "time_max_us", json_number(result->time_max_us),
        "algbw", json_number(result->algbw),
        "busbw", json_number(result->busbw),
        "ceiling_busbw", json_if_known(ceiling->busbw),
        "ceiling_share", json_if_known(ceiling->share),
        "nic_gbps", json_if_known(ceiling->nic_gbps),
        "nic_gbps_least", json_if_known(ceiling->least_nic_gbps),
        "ceiling_assumes", ceiling->assumes,
        "ops", (json_int_t)result->ops,
        "timed_ops", (json_int_t)result->timed_ops,
        "verified_ops", (json_int_t)result->verified_ops,
        "wrong", result_is_judged(result) ? json_integer((json_int_t)result->wrong) : json_null());
    // clang-format on
}

json_t *finding_to_json(const struct finding *finding)
{
    // clang-format off
    return json_pack("{ss ss so so so so so so so sO?}",
        "record", "finding",
        "kind", finding->kind,
        "message", json_text(finding->message),
        "host", json_text(finding->host),
        "rank", json_rank(finding->rank),
        "peer_host", json_text(finding->peer_host),
        "peer_rank", json_rank(finding->peer_rank),
        "device", json_text(finding->device),
        "switch", json_text(finding->switch_name),
        "evidence", finding->evidence);
    // clang-format on
}

json_t *seat_to_json(const struct seat *seat)
{
    bool gpu = seat->bus_id[0] != '\0';
    // clang-format off
    return json_pack("{si si so si so so so so}",
        "rank", seat->rank,
        "group", seat->group,
        "host", json_text(seat->host),
        "pid", seat->pid,
        "device", json_rank(gpu ? seat->device : NOBODY),
        "bus_id", json_text(gpu ? seat->bus_id : NULL),
        "uuid", json_text(gpu ? seat->uuid : NULL),
        "name", json_text(seat->name));
    // clang-format on
}
