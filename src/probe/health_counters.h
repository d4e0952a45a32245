// The health counters that a host is watched for, in one table that all hosts share.
#ifndef PROBE_HEALTH_COUNTERS_H
#define PROBE_HEALTH_COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

enum health_class {
    CLASS_FLAP,
    CLASS_LINK_ERROR,
    CLASS_FATAL,
    CLASS_GPU_FAULT,
    CLASS_THROTTLE, // this and the rest fail nothing
    CLASS_CONGESTION,
    CLASS_LOSS,
    CLASS_NOTICE,
    CLASS_COUNT
};

enum health_counter {
    HEALTH_FLAP,
    HEALTH_DEVICE_FATAL,
    HEALTH_FABRIC_CHANGE,
    HEALTH_GPU_LOST,
    HEALTH_ECC_UNCORRECTED,
    HEALTH_ECC_CORRECTED,
    HEALTH_XID_HARDWARE,
    HEALTH_XID_OTHER,
    HEALTH_GPU_HOT, // this and the next count the samples in which a GPU was slowed
    HEALTH_GPU_POWER_BRAKE,
    HEALTH_FIRST_COUNTER, // those of probe/nic_counters.h follow
    HEALTH_COUNT = HEALTH_FIRST_COUNTER + 20
};

const char *health_counter_name(enum health_counter which);
enum health_class health_counter_class(enum health_counter which);
// What to try; NULL for a counter that moves on healthy hosts too.
const char *health_counter_advice(enum health_counter which);
// For a counter's file name; HEALTH_COUNT if it is no health counter.
enum health_counter health_counter_of_file(const char *file);

const char *class_name(enum health_class class);

static inline bool class_is_fault(enum health_class class)
{
    return class <= CLASS_GPU_FAULT;
}

// Of two hosts or devices, the greater state holds.
enum reading_state { READING_ABSENT, READING_EXACT, READING_AT_LEAST };

struct reading {
    uint64_t change;
    enum reading_state state;
};

// What one NIC or GPU showed between the last two samples.
struct readings {
    char device[44];
    struct reading of[HEALTH_COUNT];
    unsigned clock_mhz, temperature_c; // 0 if unknown; the clock also on an idle GPU
    unsigned hardware_xid, other_xid;  // the latest of each
};

// Forgets the changes, but not which health counters the device has.
void readings_clear(struct readings *readings);
void readings_add(struct readings *readings, enum health_counter which, uint64_t change);

#endif
