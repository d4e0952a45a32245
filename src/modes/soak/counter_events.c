#include "modes/soak/counter_events.h"

#include <string.h>

#include "base/alloc.h"
#include "base/units.h"

void counter_events_collect(struct counter_event **counter_events, size_t *count,
                            struct device_totals *past, const struct readings *readings,
                            int process)
{
    for (enum health_counter which = 0; which < HEALTH_COUNT; which++) {
        past->total[which] += readings->of[which].change;
        past->at_least[which] |= readings->of[which].state == READING_AT_LEAST;
        if (!health_counter_advice(which) || readings->of[which].change == 0 ||
            past->total[which] / 10 < past->reported[which])
            continue;
        struct counter_event item = {.process = process,
                                     .which = which,
                                     .total = past->total[which],
                                     .at_least = past->at_least[which],
                                     .clock_mhz = readings->clock_mhz,
                                     .temperature_c = readings->temperature_c};
        if (which == HEALTH_XID_HARDWARE || which == HEALTH_XID_OTHER)
            item.xid = which == HEALTH_XID_HARDWARE ? readings->hardware_xid : readings->other_xid;
        memcpy(item.device, readings->device, sizeof item.device);
        APPEND(*counter_events, *count, item);
        past->reported[which] = item.total;
    }
}

struct finding counter_events_finding(const struct counter_event *counter_events, const char *host)
{
    enum health_class class = health_counter_class(counter_events->which);
    struct finding finding =
        finding_new(FINDING_COUNTER, "host %s, %s: %s", host, counter_events->device,
                    health_counter_name(counter_events->which));
    finding.host = host;
    finding.device = counter_events->device;
    finding.evidence =
        json_pack("{sssssIsb}", "counter", health_counter_name(counter_events->which), "class",
                  class_name(class), "change", (json_int_t)(counter_events->total & INT64_MAX),
                  "at_least", counter_events->at_least);
    unsigned long long total = counter_events->total;
    if (class == CLASS_THROTTLE)
        text_append(&finding.message, " in %llu sample%s", total, plural(counter_events->total));
    else
        text_append(&finding.message, " rose by %s%llu",
                    counter_events->at_least ? "at least " : "", total);
    text_append(&finding.message, " since the start");
    if (class == CLASS_THROTTLE && counter_events->clock_mhz && counter_events->temperature_c)
        text_append(&finding.message, " (now %u MHz, %u C)", counter_events->clock_mhz,
                    counter_events->temperature_c);
    if (counter_events->xid) {
        text_append(&finding.message, " (Xid %u)", counter_events->xid);
        json_object_set_new(finding.evidence, "xid", json_integer(counter_events->xid));
    }
    text_append(&finding.message, ". %s", health_counter_advice(counter_events->which));
    return finding;
}
