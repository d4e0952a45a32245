// How long each kind of work may go without progress before it is a hang, in seconds.
#ifndef HARNESS_TIME_LIMITS_H
#define HARNESS_TIME_LIMITS_H

#include "base/numbers.h"

#define OPERATION_LIMIT 30.0

// Start-up, teardown, and first uses, in which libraries connect.
static inline double setup_limit(int ranks)
{
    return 120 + 0.1 * ranks;
}

// Touching, filling or checking memory.
static inline double memory_allowance(size_t bytes)
{
    return (double)bytes / 20e6;
}

// What a collective's earlier operations took.
struct rate_estimate {
    double seconds_per_byte; // 0 until a size that latency does not govern has run
};

static inline void rate_estimate_update(struct rate_estimate *rate, size_t bytes, double seconds)
{
    if (bytes >= MIB)
        rate->seconds_per_byte = seconds / (double)bytes;
}

// Ten times what the rate predicts; before there is one, the time at 1 MB/s.
static inline double transfer_allowance(const struct rate_estimate *rate, size_t bytes)
{
    return (double)bytes * (rate->seconds_per_byte > 0 ? 10 * rate->seconds_per_byte : 1e-6);
}

#endif
