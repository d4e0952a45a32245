// One stored run, boiled down to what a report shows. Its size does not grow with the run's length.
#ifndef REPORT_RUN_H
#define REPORT_RUN_H

#include "records/path.h"
#include "records/records.h"
#include "records/replay.h"
#include "records/soak.h"
#include "records/verdict.h"

// One size of a curve. Cycles, groups and roots are its repeats. What is not known is NaN.
struct point {
    size_t size;
    uint64_t repeats, wrong;
    double time_us, busbw;        // means
    double min_busbw, max_busbw;  // of any repeat
    double ceiling_busbw;         // or NaN
    double log_time, log_squares; // the mean of log(time_us), and its summed squared deviations
    double interval;              // the widest of its results'; or NaN
};

// Results that differ only in size. Names are the curve's own, and NULL where they are unknown.
struct curve {
    char *collective, *type, *op;
    char *group_kind; // in a replay, with " overlapping" where that applies; otherwise NULL
    int root, ranks;
    bool in_place;
    int group_hosts, service_level; // of the scale ladder; otherwise 0 and NOBODY
    bool together;                  // its groups ran at the same time
    struct point *points;           // by size; none of size 0
    size_t count;
};

enum { TIME_BINS = 1024 };

// A stretch of a soak. It keeps the extremes, so that no dip is lost.
struct bin {
    uint32_t windows; // 0 for a gap
    float busbw, min_busbw, max_busbw;
    float p50_us, max_p99_us, max_us;
};

struct load_series {
    char *collective, *type, *op;
    size_t size;
    bool in_place;
    struct bin bins[TIME_BINS];
};

struct counter_series {
    char *name, *class_name; // the class is "least" or "most" for a gauge, and its bins hold that
    char *host;              // where it moved most; or NULL
    double total, largest;   // over the soak, and in one window
    float bins[TIME_BINS];   // the change; NaN where a gauge has no reading
};

// Bin i covers `bin_seconds` from i times that, in the seconds of a finding's `t`.
struct history {
    double bin_seconds;
    size_t bins; // in use
    struct load_series **loads;
    struct counter_series **counters;
    size_t load_count, counter_count;
    uint32_t stalls[TIME_BINS];
    double counted_t; // of the last window whose counters were taken
};

enum { MATRIX_SIDE = 1024 };

// Bandwidth between hosts. They are sorted by switch, and beyond MATRIX_SIDE several share a cell.
struct matrix {
    char **hosts, **switches; // by host; the second is NULL without a topology
    size_t host_count, hosts_per_cell, side;
    float *cells;   // [sender * side + receiver]: the least GB/s that was measured; NaN if none was
    char *title;    // what was measured
    json_t *places; // of the hosts, by name
};

struct run {
    char *path;
    size_t place_in_file; // from 0
    struct run_record header;
    uint64_t borrowed;        // a bit for each field of the header that an earlier run owns
    double seconds;           // that it took; or NaN
    struct findings findings; // only the first FINDINGS_KEPT of each kind
    json_t *finding_counts;   // by kind, of all
    struct checks checks;     // the run's own, and those of --criteria
    size_t checks_dropped;    // to save memory, among many runs

    struct curve *curves;
    size_t curve_count;
    struct curve *step_curves; // a replay's times for whole steps, at the size of its traffic
    size_t step_curve_count;
    uint64_t results, wrong, unverified; // result records; wrong elements; results never verified
    struct history *history;             // or NULL
    struct matrix *matrix;               // or NULL
    struct soak_record *soak;            // or NULL
    struct replay_record *replay;        // or NULL
    struct path_record *nic_path;        // or NULL

    enum status status;
    char *reason; // in a few words; for a pass, what it noted or NULL
    size_t setup; // its index among the report's
    bool slow;    // beside like runs
    bool judged_as_pair;
};

enum { FINDINGS_KEPT = 200 };

// Its status's name, or "SLOW" for a slow run that passed by itself.
const char *run_verdict(const struct run *run);
// "gpu[01-64]", or NULL. Free it.
char *run_host_ranges(const struct run *run, size_t limit);
// Its hosts, or else its file. Free it.
char *run_place(const struct run *run);
// 22809 for 2.28.9, and 0 if the run does not tell.
int run_nccl_version(const struct run *run);

// "all_reduce", with whatever else tells it from the run's other curves. Free it.
char *curve_name(const struct run *run, const struct curve *curve);

// A threshold is for the whole job, which a row of the ladder or a replay's group is not.
static inline bool run_curve_is_whole_job(const struct run *run, const struct curve *curve)
{
    return !(curve->group_hosts || curve->group_kind) || curve->ranks == run->header.ranks;
}

// What a curve comes to. What it does not show is 0 or NaN.
struct curve_summary {
    size_t latency_size; // the smallest
    double latency_us;
    size_t plateau_size;
    double plateau_busbw, plateau_ceiling;
    double slowest_busbw; // of the cycles, groups and roots at that size, if far below their mean
    bool still_rising;    // at the largest size, so that the plateau is only a lower bound
    size_t half_size;     // the first that reaches half of the plateau
    struct cliff {
        size_t from_size, to_size;
        double from_busbw, to_busbw;
    } cliffs[4];
    size_t cliff_count;
};

struct curve_summary curve_summarise(const struct curve *curve);

// With no cell measured. `switches` may be NULL.
struct matrix *matrix_new(const char *const *hosts, const char *const *switches, size_t count,
                          const char *title);
// Ignores hosts that it does not have.
void matrix_add(struct matrix *matrix, const char *sender, const char *receiver, double bandwidth);
void matrix_free(struct matrix *matrix);

#endif
