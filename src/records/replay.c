#include "records/replay.h"

#define RECORD struct step_record
RECORD_TYPE(step_type, "step", {FIELD(step)}, {FIELD(time_us)}, {FIELD(exposed_us)});
#undef RECORD

#define RECORD struct replay_calls
static RECORD_TYPE(traffic_type, NULL, {FIELD(group_kind)}, {FIELD(collective)}, {FIELD(overlaps)},
                   {FIELD(ranks)}, {FIELD(calls)}, {FIELD(bytes)}, {FIELD(time_us)},
                   {FIELD(busbw)});
static RECORD_TYPE(costliest_type, NULL, {FIELD(line)}, {FIELD(name)}, {FIELD(phase)},
                   {FIELD(group_kind)}, {FIELD(collective)}, {FIELD(overlaps)}, {FIELD(size)},
                   {FIELD(calls)}, {FIELD(time_us)});
#undef RECORD

#define RECORD struct slowest_group
static RECORD_TYPE(slowest_type, NULL, {FIELD(group_kind)}, {FIELD(group)}, {FIELD(groups)},
                   {FIELD(ranks)}, {FIELD(hosts)}, {FIELD(time_us)}, {FIELD(median_us)});
#undef RECORD

#define RECORD struct replay_record
RECORD_TYPE(replay_type, "replay", {LIST_FIELD("traffic", traffic, traffic_count, traffic_type)},
            {FIELD(steps)}, {FIELD(step_us)}, {FIELD(step_min_us)}, {FIELD(step_max_us)},
            {FIELD(compute_us)}, {FIELD(exposed_us)},
            {LIST_FIELD("costliest", costliest, costliest_count, costliest_type)},
            {LIST_FIELD("slowest", slowest, slowest_count, slowest_type)});
