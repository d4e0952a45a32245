#include "probe/health_counters.h"

#include <string.h>

#include "base/alloc.h"

#define CABLE "Clean, reseat or replace the cable and its optics, and check the switch's port."
#define DRAIN "Drain the host, look for Xid in its kernel log, and reset or replace the GPU."

static const struct {
    const char *name;
    enum health_class class;
    const char *advice;
} health_counters[] = {
    [HEALTH_FLAP] = {"link_flap", CLASS_FLAP, CABLE},
    [HEALTH_DEVICE_FATAL] =
        {"device_fatal", CLASS_FATAL,
         "Read the host's kernel log, and check the NIC's firmware and cooling."},
    [HEALTH_FABRIC_CHANGE] = {"fabric_change", CLASS_NOTICE, NULL},
    [HEALTH_GPU_LOST] = {"gpu_lost", CLASS_GPU_FAULT, DRAIN},
    [HEALTH_ECC_UNCORRECTED] = {"gpu_ecc_uncorrected", CLASS_GPU_FAULT, DRAIN},
    [HEALTH_ECC_CORRECTED] = {"gpu_ecc_corrected", CLASS_NOTICE, NULL},
    [HEALTH_XID_HARDWARE] = {"gpu_xid_hardware", CLASS_GPU_FAULT, DRAIN},
    [HEALTH_XID_OTHER] = {"gpu_xid_other", CLASS_NOTICE,
                          "Software can cause this Xid; the host's kernel log has the details."},
    [HEALTH_GPU_HOT] = {"gpu_hot", CLASS_THROTTLE, "Check the host's fans, airflow or coolant."},
    [HEALTH_GPU_POWER_BRAKE] = {"gpu_power_brake", CLASS_THROTTLE,
                                "Check the host's power supplies and their feeds."},
    {"symbol_error", CLASS_LINK_ERROR, CABLE},
    {"port_rcv_errors", CLASS_LINK_ERROR, CABLE},
    {"link_error_recovery", CLASS_LINK_ERROR, CABLE},
    {"local_link_integrity_errors", CLASS_LINK_ERROR, CABLE},
    {"rx_icrc_encapsulated", CLASS_LINK_ERROR, CABLE},
    {"rx_crc_errors", CLASS_LINK_ERROR, CABLE},
    {"port_xmit_wait", CLASS_CONGESTION, NULL},
    {"np_ecn_marked_roce_packets", CLASS_CONGESTION, NULL},
    {"rp_cnp_handled", CLASS_CONGESTION, NULL},
    {"port_xmit_discards", CLASS_LOSS, NULL},
    {"out_of_sequence", CLASS_LOSS, NULL},
    {"packet_seq_err", CLASS_LOSS, NULL},
    {"local_ack_timeout_err", CLASS_LOSS, NULL},
    {"roce_adp_retrans", CLASS_LOSS, NULL},
    {"rcvd_seq_err", CLASS_LOSS, NULL},
    {"rx_missed_errors", CLASS_LOSS, NULL},
    {"rx_errors", CLASS_LOSS, NULL},
    {"tx_errors", CLASS_LOSS, NULL},
    {"rx_dropped", CLASS_LOSS, NULL},
    {"tx_dropped", CLASS_LOSS, NULL},
};

_Static_assert(COUNT_OF(health_counters) == HEALTH_COUNT, "HEALTH_COUNT must match the table");

const char *health_counter_name(enum health_counter which)
{
    return health_counters[which].name;
}

enum health_class health_counter_class(enum health_counter which)
{
    return health_counters[which].class;
}

const char *health_counter_advice(enum health_counter which)
{
    return health_counters[which].advice;
}

enum health_counter health_counter_of_file(const char *file)
{
    const char *slash = strrchr(file, '/');
    enum health_counter which = HEALTH_FIRST_COUNTER;
    while (which < HEALTH_COUNT &&
           strcmp(health_counters[which].name, slash ? slash + 1 : file) != 0)
        which++;
    return which;
}

const char *class_name(enum health_class class)
{
    static const char *const names[CLASS_COUNT] = {"link_flap", "link_error",   "fatal_event",
                                                   "gpu_fault", "gpu_throttle", "congestion",
                                                   "loss",      "notice"};
    return names[class];
}

void readings_clear(struct readings *readings)
{
    for (enum health_counter which = 0; which < HEALTH_COUNT; which++)
        if (readings->of[which].state != READING_ABSENT)
            readings->of[which] = (struct reading){.state = READING_EXACT};
    readings->clock_mhz = readings->temperature_c = 0;
}

void readings_add(struct readings *readings, enum health_counter which, uint64_t change)
{
    readings->of[which].change += change;
    if (readings->of[which].state == READING_ABSENT)
        readings->of[which].state = READING_EXACT;
}
