#include "probe/health_counters.h"

#include <string.h>

#include "base/alloc.h"

#define CABLE "Clean, reseat or replace the cable and its optics, and check the switch's port."
#define DRAIN "Drain the host, look for Xid in its kernel log, and reset or replace the GPU."

static const struct {
    const char *name;
    enum sign_class class;
    const char *advice;
} signs[] = {
    [SIGN_FLAP] = {"link_flap", CLASS_FLAP, CABLE},
    [SIGN_DEVICE_FATAL] = {"device_fatal", CLASS_FATAL,
                           "Read the host's kernel log, and check the NIC's firmware and cooling."},
    [SIGN_FABRIC_CHANGE] = {"fabric_change", CLASS_NOTICE, NULL},
    [SIGN_GPU_LOST] = {"gpu_lost", CLASS_GPU_FAULT, DRAIN},
    [SIGN_ECC_UNCORRECTED] = {"gpu_ecc_uncorrected", CLASS_GPU_FAULT, DRAIN},
    [SIGN_ECC_CORRECTED] = {"gpu_ecc_corrected", CLASS_NOTICE, NULL},
    [SIGN_XID_HARDWARE] = {"gpu_xid_hardware", CLASS_GPU_FAULT, DRAIN},
    [SIGN_XID_OTHER] = {"gpu_xid_other", CLASS_NOTICE,
                        "Software can cause this Xid; the host's kernel log has the details."},
    [SIGN_GPU_HOT] = {"gpu_hot", CLASS_THROTTLE, "Check the host's fans, airflow or coolant."},
    [SIGN_GPU_POWER_BRAKE] = {"gpu_power_brake", CLASS_THROTTLE,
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

_Static_assert(COUNT_OF(signs) == SIGN_COUNT, "SIGN_COUNT must match the table");

const char *sign_name(enum sign sign)
{
    return signs[sign].name;
}

enum sign_class sign_class(enum sign sign)
{
    return signs[sign].class;
}

const char *sign_advice(enum sign sign)
{
    return signs[sign].advice;
}

enum sign sign_of_counter(const char *file)
{
    const char *slash = strrchr(file, '/');
    enum sign sign = SIGN_FIRST_COUNTER;
    while (sign < SIGN_COUNT && strcmp(signs[sign].name, slash ? slash + 1 : file) != 0)
        sign++;
    return sign;
}

const char *class_name(enum sign_class class)
{
    static const char *const names[CLASS_COUNT] = {"link_flap", "link_error",   "fatal_event",
                                                   "gpu_fault", "gpu_throttle", "congestion",
                                                   "loss",      "notice"};
    return names[class];
}

void readings_clear(struct readings *readings)
{
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++)
        if (readings->of[sign].state != READING_ABSENT)
            readings->of[sign] = (struct reading){.state = READING_EXACT};
    readings->clock_mhz = readings->temperature_c = 0;
}

void readings_add(struct readings *readings, enum sign sign, uint64_t change)
{
    readings->of[sign].change += change;
    if (readings->of[sign].state == READING_ABSENT)
        readings->of[sign].state = READING_EXACT;
}
