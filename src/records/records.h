// What a run finds out, as doc/results.md describes it.
#ifndef RECORDS_RECORDS_H
#define RECORDS_RECORDS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/numbers.h"
#include "records/finding.h"

#define RESULTS_SCHEMA 1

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
};

// Wrong elements count even where no operation could be verified in full.
static inline bool result_is_judged(const struct result *result)
{
    return result->checked || result->verified_ops > 0 || result->wrong > 0;
}

// A rank's line in the header and the run record.
struct rank_info {
    int rank, group, pid, device;
    char host[68];
    char bus_id[16];
    char name[96];
    char uuid[48];
};

// With all that can be unknown set so.
struct result result_unknown(void);

// A string, with '?' for bytes that are not UTF-8; null for NULL.
json_t *json_text(const char *text);
// The same for a text that it frees.
json_t *json_taken_text(char *text);
// Null for NaN and infinity.
json_t *json_number(double value);

// A member of an object, which may be NULL; NULL or NaN if it is absent or of another type.
const char *json_text_in(const json_t *object, const char *key);
double json_number_in(const json_t *object, const char *key);
const char *json_text_or(const json_t *object, const char *key, const char *otherwise);
// 0 if it is absent or of another type.
json_int_t json_integer_in(const json_t *object, const char *key);
bool json_has_text(const json_t *object, const char *key, const char *wanted);

// A record as a results file holds it. Free it.
char *record_line(const json_t *record);

// Null for NOBODY.
json_t *json_rank(int rank);

json_t *result_to_json(const struct result *result);
// False if the record has no size, or a field of the wrong type. Names point into `record`.
bool result_from_json(json_t *record, struct result *result);
json_t *rank_info_to_json(const struct rank_info *rank_info);

#endif
