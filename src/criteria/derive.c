// From a good run to a file's lines.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "criteria/criteria.h"

char *criterion_threshold_text(const char *collective, size_t bytes, enum criterion_kind kind,
                               double limit)
{
    static const char *const prefixes[] = {"", "K", "M", "G", "T"};
    size_t prefix = 0;
    for (; bytes % 1024 == 0 && prefix + 1 < COUNT_OF(prefixes); prefix++)
        bytes /= 1024;
    return text_format(kind == CRITERION_TIME ? "%s %zu%s time <= %.10g us"
                                              : "%s %zu%s busbw >= %.10g GB/s",
                       collective, bytes, prefixes[prefix], limit);
}

char *criteria_for_hardware(const struct run_facts *facts)
{
    struct host_facts least = facts->hosts[0];
    for (size_t i = 1; i < facts->host_count; i++) {
        least.gpus = min_size(least.gpus, facts->hosts[i].gpus);
        least.nics = min_size(least.nics, facts->hosts[i].nics);
        least.gbps = fmin(least.gbps, facts->hosts[i].gbps);
    }
    char *text = text_format("backend %s\nhosts %zu\nranks %zu\n", facts->backend,
                             facts->host_count, facts->ranks);
    if (least.gpus > 0)
        text_append(&text, "gpus %zu\n", least.gpus);
    if (least.nics > 0)
        text_append(&text, "nics %zu x %.17g Gb/s\n", least.nics, least.gbps);
    return text;
}

static double three_digits(double value)
{
    double step = pow(10, floor(log10(value)) - 2);
    return round(value / step) * step;
}

// Both runs may be off by the tolerance, in opposite directions. Latency wavers far more.
char *criteria_for_speed(const struct result *small, const struct result *large, double tolerance)
{
    double most_us = three_digits(small->time_us * (1.5 + 10 * tolerance));
    double least = three_digits(large->busbw * (1 - tolerance) / (1 + tolerance));
    char *text = criterion_threshold_text(small->collective, small->size, CRITERION_TIME, most_us);
    char *second = criterion_threshold_text(large->collective, large->size, CRITERION_BUSBW, least);
    text_append(&text, "  # measured %.1f\n%s  # measured %.4g\n", small->time_us, second,
                large->busbw);
    free(second);
    return text;
}
