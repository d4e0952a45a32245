// The signs of trouble that a host is watched for, in one table that all hosts share.
#ifndef PROBE_HEALTH_COUNTERS_H
#define PROBE_HEALTH_COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

enum sign_class {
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

enum sign {
    SIGN_FLAP,
    SIGN_DEVICE_FATAL,
    SIGN_FABRIC_CHANGE,
    SIGN_GPU_LOST,
    SIGN_ECC_UNCORRECTED,
    SIGN_ECC_CORRECTED,
    SIGN_XID_HARDWARE,
    SIGN_XID_OTHER,
    SIGN_GPU_HOT, // this and the next count the samples in which a GPU was slowed
    SIGN_GPU_POWER_BRAKE,
    SIGN_FIRST_COUNTER, // those of probe/nic_counters.h follow
    SIGN_COUNT = SIGN_FIRST_COUNTER + 20
};

const char *sign_name(enum sign sign);
enum sign_class sign_class(enum sign sign);
// What to try; NULL for a sign that moves on healthy hosts too.
const char *sign_advice(enum sign sign);
// For a counter's file name; SIGN_COUNT if it is no sign.
enum sign sign_of_counter(const char *file);

const char *class_name(enum sign_class class);

static inline bool class_is_fault(enum sign_class class)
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
    struct reading of[SIGN_COUNT];
    unsigned clock_mhz, temperature_c; // 0 if unknown; the clock also on an idle GPU
    unsigned hardware_xid, other_xid;  // the latest of each
};

// Forgets the changes, but not which signs the device has.
void readings_clear(struct readings *readings);
void readings_add(struct readings *readings, enum sign sign, uint64_t change);

#endif
