#include "records/result.h"

#include <math.h>

const char *const placement_names[] = {"out", "in"};
static const char *const mode_names[] = {"alone", "together"};

#define CONDITION(name, holds)                                                                     \
    static bool name(const void *record)                                                           \
    {                                                                                              \
        const struct result *result = record;                                                      \
        return holds;                                                                              \
    }

// A log does not count operations, and may leave out the count and the cycle.
CONDITION(counts_ops, result->ops > 0)
CONDITION(has_count, result->ops > 0 || result->count > 0 || result->size == 0)
CONDITION(has_cycle, result->ops > 0 || result->cycle > 0)
CONDITION(is_judged, result_is_judged(result))
CONDITION(is_sampled, result->samples > 0)
CONDITION(in_ladder, result->group_hosts > 0)
CONDITION(in_replay, result->group_kind != NULL)
CONDITION(in_soak, result->max_us > 0)

#define RECORD struct result
RECORD_TYPE(result_type, "result", {FIELD(collective), .column = 1},
            {FIELD(size), .required = true, .column = 2},
            {FIELD(count), .is_known = has_count, .column = 3}, {FIELD(type), .column = 4},
            {FIELD(op), .column = 5}, {FIELD(root), .column = 6},
            {CHOICE_FIELD("placement", in_place, placement_names), .column = 7},
            {FIELD(group), .column = 9}, {FIELD(ranks), .zero_is_null = true, .column = 8},
            {FIELD(cycle), .is_known = has_cycle, .column = 10}, {FIELD(time_us), .column = 11},
            {FIELD(time_min_us)}, {FIELD(time_mean_us)}, {FIELD(time_max_us)},
            {FIELD(algbw), .column = 12}, {FIELD(busbw), .column = 13},
            {FIELD_AS("ceiling_busbw", ceiling.busbw), .zero_is_null = true},
            {FIELD_AS("ceiling_share", ceiling.share), .zero_is_null = true},
            {FIELD_AS("nic_gbps", ceiling.nic_gbps), .zero_is_null = true},
            {FIELD_AS("nic_gbps_least", ceiling.min_nic_gbps), .zero_is_null = true},
            {FIELD_AS("ceiling_assumes", ceiling.assumes)}, {FIELD(ops), .is_known = counts_ops},
            {FIELD(timed_ops), .is_known = counts_ops},
            {FIELD(verified_ops), .is_known = counts_ops},
            {FIELD(wrong), .is_known = is_judged, .column = 14},
            {FIELD(samples), .is_written = is_sampled}, {FIELD(interval), .is_written = is_sampled},
            {FIELD(group_hosts), .zero_is_null = true, .optional = true, .column = 15},
            {FIELD(hosts), .is_written = in_ladder, .column = 17},
            {CHOICE_FIELD("mode", together, mode_names), .is_written = in_ladder, .column = 16},
            {FIELD(service_level), .is_written = in_ladder},
            {FIELD(group_kind), .optional = true, .column = 18},
            {FIELD(overlaps), .is_written = in_replay, .column = 19},
            {FIELD(p50_us), .is_written = in_soak}, {FIELD(p99_us), .is_written = in_soak},
            {FIELD(p999_us), .is_written = in_soak}, {FIELD(max_us), .is_written = in_soak},
            {FIELD(busbw_lowest), .is_written = in_soak});

struct result result_unknown(void)
{
    return (struct result){.root = NOBODY,
                           .service_level = NOBODY,
                           .time_us = NAN,
                           .time_min_us = NAN,
                           .time_mean_us = NAN,
                           .time_max_us = NAN,
                           .algbw = NAN,
                           .busbw = NAN};
}

bool result_from_json(const json_t *json, struct result *result)
{
    bool valid = record_from_json(&result_type, json, result);
    result->checked = json_is_number(json_object_get(json, "wrong"));
    return valid;
}

bool result_straddles(const struct result *result, double margin)
{
    bool is_unknown = result->samples > 0 && !isfinite(result->interval);
    return is_unknown || (margin < 1 + result->interval && margin * (1 + result->interval) >= 1 &&
                          result->interval > 0);
}

void result_add_counts(struct result *sum, const struct result *more)
{
    sum->ops += more->ops;
    sum->timed_ops += more->timed_ops;
    sum->verified_ops += more->verified_ops;
    sum->wrong += more->wrong;
}
