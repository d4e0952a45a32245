#include "modes/soak/counter_events.h"

#include <string.h>

#include "base/alloc.h"
#include "base/units.h"

void news_collect(struct news **news, size_t *count, struct device_past *past,
                  const struct readings *readings, int process)
{
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++) {
        past->total[sign] += readings->of[sign].change;
        past->at_least[sign] |= readings->of[sign].state == READING_AT_LEAST;
        if (!sign_advice(sign) || readings->of[sign].change == 0 ||
            past->total[sign] / 10 < past->told[sign])
            continue;
        struct news item = {.process = process,
                            .sign = sign,
                            .total = past->total[sign],
                            .at_least = past->at_least[sign],
                            .clock_mhz = readings->clock_mhz,
                            .temperature_c = readings->temperature_c};
        if (sign == SIGN_XID_HARDWARE || sign == SIGN_XID_OTHER)
            item.xid = sign == SIGN_XID_HARDWARE ? readings->hardware_xid : readings->other_xid;
        memcpy(item.device, readings->device, sizeof item.device);
        APPEND(*news, *count, item);
        past->told[sign] = item.total;
    }
}

struct finding news_finding(const struct news *news, const char *host)
{
    enum sign_class class = sign_class(news->sign);
    struct finding finding =
        finding_new("counter", "host %s, %s: %s", host, news->device, sign_name(news->sign));
    finding.host = host;
    finding.device = news->device;
    finding.evidence =
        json_pack("{sssssIsb}", "counter", sign_name(news->sign), "class", class_name(class),
                  "change", (json_int_t)(news->total & INT64_MAX), "at_least", news->at_least);
    unsigned long long total = news->total;
    if (class == CLASS_THROTTLE)
        text_append(&finding.message, " in %llu sample%s", total, plural(news->total));
    else
        text_append(&finding.message, " rose by %s%llu", news->at_least ? "at least " : "", total);
    text_append(&finding.message, " since the start");
    if (class == CLASS_THROTTLE && news->clock_mhz && news->temperature_c)
        text_append(&finding.message, " (now %u MHz, %u C)", news->clock_mhz, news->temperature_c);
    if (news->xid) {
        text_append(&finding.message, " (Xid %u)", news->xid);
        json_object_set_new(finding.evidence, "xid", json_integer(news->xid));
    }
    text_append(&finding.message, ". %s", sign_advice(news->sign));
    return finding;
}
