#include "probe/nic_counters.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"

// InfiniBand's own counters stick at their maximum; those of drivers wrap.
enum folder { STANDARD, DRIVER, INTERFACE };

struct counter_file {
    const char *name;
    enum folder folder;
    enum counter_kind kind;
    int bits;
};

static const struct counter_file files[] = {
    {"port_xmit_data", STANDARD, COUNTER_SENT, 64},
    {"port_rcv_data", STANDARD, COUNTER_RECEIVED, 64},
    {"symbol_error", STANDARD, COUNTER_LINK_ERROR, 16},
    {"port_rcv_errors", STANDARD, COUNTER_LINK_ERROR, 16},
    {"link_error_recovery", STANDARD, COUNTER_LINK_ERROR, 8},
    {"local_link_integrity_errors", STANDARD, COUNTER_LINK_ERROR, 4},
    {"link_downed", STANDARD, COUNTER_LINK_DOWN, 8},
    {"port_xmit_wait", STANDARD, COUNTER_CONGESTION, 32},
    {"port_xmit_discards", STANDARD, COUNTER_LOSS, 16},
    {"tx_bytes", DRIVER, COUNTER_SENT, 64},
    {"rx_bytes", DRIVER, COUNTER_RECEIVED, 64},
    {"rx_icrc_encapsulated", DRIVER, COUNTER_LINK_ERROR, 64},
    {"link_downed", DRIVER, COUNTER_LINK_DOWN, 64},
    {"np_ecn_marked_roce_packets", DRIVER, COUNTER_CONGESTION, 64},
    {"rp_cnp_handled", DRIVER, COUNTER_CONGESTION, 64},
    {"out_of_sequence", DRIVER, COUNTER_LOSS, 32},
    {"packet_seq_err", DRIVER, COUNTER_LOSS, 32},
    {"local_ack_timeout_err", DRIVER, COUNTER_LOSS, 32},
    {"roce_adp_retrans", DRIVER, COUNTER_LOSS, 32},
    {"rcvd_seq_err", DRIVER, COUNTER_LOSS, 64},
    {"statistics/tx_bytes", INTERFACE, COUNTER_SENT, 64},
    {"statistics/rx_bytes", INTERFACE, COUNTER_RECEIVED, 64},
    {"statistics/rx_crc_errors", INTERFACE, COUNTER_LINK_ERROR, 64},
    {"carrier_down_count", INTERFACE, COUNTER_LINK_DOWN, 32},
    {"statistics/rx_missed_errors", INTERFACE, COUNTER_LOSS, 64},
    {"statistics/rx_errors", INTERFACE, COUNTER_LOSS, 64},
    {"statistics/tx_errors", INTERFACE, COUNTER_LOSS, 64},
    {"statistics/rx_dropped", INTERFACE, COUNTER_LOSS, 64},
    {"statistics/tx_dropped", INTERFACE, COUNTER_LOSS, 64},
};

static bool counts_words(const struct counter_file *file)
{
    return file->folder == STANDARD && (file->kind & (COUNTER_SENT | COUNTER_RECEIVED));
}

// Ports without extended counters keep their traffic in 32 bits.
static bool is_stuck(const struct counter_file *file, uint64_t raw)
{
    return file->folder == STANDARD &&
           (raw == UINT64_MAX >> (64 - file->bits) || (counts_words(file) && raw == UINT32_MAX));
}

// Only a short step across the top of a 32-bit counter is a wrap; any other fall is a reset.
static bool has_wrapped(const struct counter_file *file, uint64_t before, uint64_t now)
{
    return file->folder != STANDARD && file->bits == 32 && before <= UINT32_MAX &&
           (uint32_t)(now - before) < UINT32_MAX / 16;
}

static void sample(struct counter *counter)
{
    const struct counter_file *file = counter->file;
    char text[32];
    bool was_readable = counter->readable;
    // A port without a management agent says "N/A (no PMA)".
    counter->readable =
        file_peek(text, sizeof text, "%s", counter->path) && isdigit((unsigned char)*text);
    counter->change = 0;
    counter->state = COUNTER_ABSENT;
    if (!counter->readable)
        return;
    uint64_t raw = strtoull(text, NULL, 10), before = counter->value;
    uint64_t now = counter->value = raw * (counts_words(file) ? 4 : 1);
    if (was_readable) {
        bool wrapped = now < before && has_wrapped(file, before, now);
        bool reset = now < before && !wrapped;
        counter->change = reset ? now : wrapped ? (uint32_t)(now - before) : now - before;
        counter->state = reset ? COUNTER_RESET : COUNTER_EXACT;
    }
    if (is_stuck(file, raw))
        counter->state = COUNTER_SATURATED;
}

static char *path_of(const char *root, const struct nic *nic, const struct counter_file *file)
{
    if (file->folder == INTERFACE)
        return text_format("%s/sys/class/net/%s/%s", root, nic->device, file->name);
    return text_format("%s/sys/class/infiniband/%s/ports/%d/%s/%s", root, nic->device, nic->port,
                       file->folder == STANDARD ? "counters" : "hw_counters", file->name);
}

struct nic_counters counters_open(const char *root, const struct nic *nic, unsigned kinds)
{
    struct nic_counters counters = {0};
    for (const struct counter_file *file = files; file < files + COUNT_OF(files); file++) {
        if (!(file->kind & kinds) || (file->folder != INTERFACE) != nic_is_rdma(nic))
            continue;
        struct counter counter = {.name = file->name,
                                  .kind = file->kind,
                                  .file = file,
                                  .path = path_of(root, nic, file),
                                  .readable = true};
        sample(&counter);
        counter.change = 0;
        if (!counter.readable) {
            free(counter.path);
            continue;
        }
        APPEND(counters.each, counters.count, counter);
        // A driver's counter of these would count the same again.
        kinds &= ~(file->kind & (COUNTER_SENT | COUNTER_RECEIVED | COUNTER_LINK_DOWN));
    }
    return counters;
}

void counters_sample(struct nic_counters *counters)
{
    for (size_t i = 0; i < counters->count; i++)
        sample(&counters->each[i]);
}

void counters_close(struct nic_counters *counters)
{
    for (size_t i = 0; i < counters->count; i++)
        free(counters->each[i].path);
    free(counters->each);
}

struct counter_sum counters_sum(const struct nic_counters *counters, enum counter_kind kind)
{
    struct counter_sum sum = {.state = COUNTER_ABSENT};
    for (size_t i = 0, found = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->each[i];
        if (counter->kind != kind)
            continue;
        sum.value += counter->value;
        sum.change += counter->change;
        if (found++ == 0 || counter->state > sum.state)
            sum.state = counter->state;
    }
    return sum;
}
