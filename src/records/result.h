// The `result` record.
#ifndef RECORDS_RESULT_H
#define RECORDS_RESULT_H

#include "records/fields.h"

// Times of single iterations (-I), in microseconds.
struct iteration_stats {
    size_t count, skipped;
    double min, max, mean, p50, p95, p99, deviation, variation_percent;
    double *times;         // `count`: the slowest rank's
    double *process_times; // `count` for each of `processes`; or NULL
    int processes;
};

// What the hosts' NICs allow a result. All 0 where that is unknown.
struct ceiling {
    double busbw, share;
    double nic_gbps, min_nic_gbps; // implied by the assumption, and by the thriftiest algorithm
    const char *assumes;
};

// One size in one placement, for one group.
struct result {
    const char *collective, *type, *op;
    size_t size, count;
    int root; // or NOBODY
    bool in_place;
    int group, ranks;
    uint64_t cycle;
    double time_us, time_min_us, time_mean_us, time_max_us;
    double algbw, busbw;
    uint64_t ops, timed_ops, verified_ops, wrong; // `ops` is 0 where the first three are unknown
    bool checked;                                 // `wrong` is known, whatever `verified_ops` says
    uint64_t samples;                             // of which this is the median; 0 for a single one
    double interval; // with samples: the half width of its 95% interval, as a share
    const struct iteration_stats *iteration_stats; // or NULL
    struct ceiling ceiling;

    // Of the scale ladder, where `group_hosts` is above 0.
    int group_hosts, service_level;
    const char *hosts;
    bool together; // its groups ran at the same time
    // Of a replay, where there is a `group_kind`.
    const char *group_kind;
    bool overlaps;
    // Of a soak, where `max_us` is above 0.
    double p50_us, p99_us, p999_us, max_us, busbw_lowest;
};

// Wrong elements count even where no operation could be verified in full.
static inline bool result_is_judged(const struct result *result)
{
    return result->checked || result->verified_ops > 0 || result->wrong > 0;
}

extern const struct record_type result_type;
extern const char *const placement_names[2]; // by `in_place`

// With all that can be unknown set so.
struct result result_unknown(void);
// As record_from_json.
bool result_from_json(const json_t *json, struct result *result);

// Of operations and of wrong elements.
void result_add_counts(struct result *sum, const struct result *more);

// Whether the result's interval leaves it open on which side of a limit it lies. `margin` is its
// speed over the limit's.
bool result_straddles(const struct result *result, double margin);

#endif
