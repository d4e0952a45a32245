// A soak's `window` and `soak` records.
#ifndef RECORDS_SOAK_H
#define RECORDS_SOAK_H

#include "records/fields.h"

// A counter that moved, or a gauge's extreme. It has one of `change`, `least` and `most`.
struct counter_record {
    const char *name, *class_name, *host;
    int64_t change, least, most; // or NOBODY
    bool at_least;               // the counter stuck at its maximum
};

struct counter_records {
    struct counter_record *each;
    size_t count;
};

// One load in one window.
struct window_record {
    const char *collective, *type, *op;
    size_t size;
    bool in_place;
    double t, seconds;
    const char *time;
    uint64_t ops;
    double busbw, p50_us, p99_us, max_us;
    int waited_for;
    const char *waited_for_host;
    struct counter_records counters;
};

// The totals. A count that a file does not state is NOBODY.
struct soak_record {
    double seconds, paused_seconds, busy_share, longest_stall;
    int64_t ops, verified_ops, stalls, link_errors, flaps;
    double loss_limit_percent, lasting_loss_percent, level;
    double goodput, goodput_margin; // shares; NaN where it was not measured
    struct counter_records counters;
};

extern const struct record_type counters_type, window_type, soak_type;

#endif
