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
RECORD_TYPE(result_type, "result", {FIELD(collective), .in_csv = true},
            {FIELD(size), .required = true, .in_csv = true},
            {FIELD(count), .is_known = has_count, .in_csv = true}, {FIELD(type), .in_csv = true},
            {FIELD(op), .in_csv = true}, {FIELD(root), .in_csv = true},
            {CHOICE_FIELD("placement", in_place, placement_names), .in_csv = true},
            {FIELD(ranks), .zero_is_null = true, .in_csv = true}, {FIELD(group), .in_csv = true},
            {FIELD(cycle), .is_known = has_cycle, .in_csv = true}, {FIELD(time_us), .in_csv = true},
            {FIELD(time_min_us)}, {FIELD(time_mean_us)}, {FIELD(time_max_us)},
            {FIELD(algbw), .in_csv = true}, {FIELD(busbw), .in_csv = true},
            {FIELD_AS("ceiling_busbw", ceiling.busbw), .zero_is_null = true},
            {FIELD_AS("ceiling_share", ceiling.share), .zero_is_null = true},
            {FIELD_AS("nic_gbps", ceiling.nic_gbps), .zero_is_null = true},
            {FIELD_AS("nic_gbps_least", ceiling.min_nic_gbps), .zero_is_null = true},
            {FIELD_AS("ceiling_assumes", ceiling.assumes)}, {FIELD(ops), .is_known = counts_ops},
            {FIELD(timed_ops), .is_known = counts_ops},
            {FIELD(verified_ops), .is_known = counts_ops},
            {FIELD(wrong), .is_known = is_judged, .in_csv = true},
            {FIELD(samples), .is_written = is_sampled}, {FIELD(interval), .is_written = is_sampled},
            {FIELD(group_hosts), .zero_is_null = true, .optional = true, .in_csv = true},
            {CHOICE_FIELD("mode", together, mode_names), .is_written = in_ladder, .in_csv = true},
            {FIELD(hosts), .is_written = in_ladder, .in_csv = true},
            {FIELD(service_level), .is_written = in_ladder},
            {FIELD(group_kind), .optional = true, .in_csv = true},
            {FIELD(overlaps), .is_written = in_replay, .in_csv = true},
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
