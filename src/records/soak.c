#include "records/soak.h"

#include "records/result.h"

#define RECORD struct counter_record
static RECORD_TYPE(counter_type, NULL, {FIELD(name)}, {FIELD(change), .optional = true},
                   {FIELD(least), .optional = true}, {FIELD(most), .optional = true},
                   {FIELD_AS("class", class_name), .optional = true}, {FIELD(host)},
                   {FIELD(at_least), .zero_is_null = true, .optional = true});
#undef RECORD

#define RECORD struct counter_records
RECORD_TYPE(counters_type, NULL, {MAP_FIELD(NULL, each, count, counter_type)});
#undef RECORD

#define RECORD struct window_record
RECORD_TYPE(window_type, "window", {FIELD(collective)}, {FIELD(size)}, {FIELD(type)}, {FIELD(op)},
            {CHOICE_FIELD("placement", in_place, placement_names)}, {FIELD(ops)}, {FIELD(busbw)},
            {FIELD(p50_us), .column = 22}, {FIELD(p99_us), .column = 23},
            {FIELD(max_us), .column = 24}, {FIELD(waited_for)}, {FIELD(waited_for_host)},
            {FIELD(t), .column = 20}, {FIELD(seconds)}, {FIELD(time), .column = 21},
            {STRUCT_FIELD(counters, counters_type)});
#undef RECORD

#define RECORD struct soak_record
RECORD_TYPE(soak_type, "soak", {FIELD(seconds)}, {FIELD(paused_seconds)}, {FIELD(busy_share)},
            {FIELD(ops)}, {FIELD(verified_ops)}, {FIELD(stalls)}, {FIELD(longest_stall)},
            {FIELD(link_errors)}, {FIELD(flaps)}, {FIELD(loss_limit_percent)},
            {FIELD(lasting_loss_percent)}, {FIELD(level)}, {FIELD(goodput)},
            {FIELD(goodput_margin)}, {STRUCT_FIELD(counters, counters_type)});
