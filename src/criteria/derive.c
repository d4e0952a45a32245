// From a good run to a file's lines.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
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
    struct host_facts min = facts->hosts[0];
    for (size_t i = 1; i < facts->host_count; i++) {
        min.gpus = min_size(min.gpus, facts->hosts[i].gpus);
        min.nics = min_size(min.nics, facts->hosts[i].nics);
        min.gbps = fmin(min.gbps, facts->hosts[i].gbps);
    }
    char *text = text_format("backend %s\nhosts %zu\nranks %zu\n", facts->backend,
                             facts->host_count, facts->ranks);
    if (min.gpus > 0)
        text_append(&text, "gpus %zu\n", min.gpus);
    if (min.nics > 0)
        text_append(&text, "nics %zu x %.17g Gb/s\n", min.nics, min.gbps);
    return text;
}

static double three_digits(double value)
{
    double step = pow(10, floor(log10(value)) - 2);
    return round(value / step) * step;
}

// Latency wavers far more than bandwidth, and gets a wider margin.
bool is_precise_enough(const struct result *result, enum criterion_kind kind, double tolerance)
{
    return result->interval <= (kind == CRITERION_TIME ? 0.25 + 2 * tolerance : tolerance);
}

// Both runs may be off by the tolerance, in opposite directions.
static void add_threshold(char **text, const struct result *result, enum criterion_kind kind,
                          double tolerance)
{
    bool is_time = kind == CRITERION_TIME;
    double seen = is_time ? result->time_us : result->busbw;
    double limit = seen * (is_time ? 1.5 + 10 * tolerance : (1 - tolerance) / (1 + tolerance));
    char *line =
        criterion_threshold_text(result->collective, result->size, kind, three_digits(limit));
    text_append(text, "%s%s  # measured %.4g +/- %s\n",
                is_precise_enough(result, kind, tolerance) ? "" : "# too imprecise: ", line, seen,
                interval_label(result->interval).text);
    free(line);
}

char *criteria_for_speed(const struct result *small, const struct result *large, double tolerance)
{
    char *text = NULL;
    add_threshold(&text, small, CRITERION_TIME, tolerance);
    add_threshold(&text, large, CRITERION_BUSBW, tolerance);
    return text;
}
