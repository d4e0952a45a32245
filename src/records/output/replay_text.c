#include "records/output/replay_text.h"

#include <math.h>

#include "base/alloc.h"
#include "base/units.h"

static struct label time_label_in(const json_t *object, const char *key_us)
{
    double us = json_number_in(object, key_us);
    return us >= 0 && us < 1e15 ? duration_label(us / 1e6) : (struct label){"-"};
}

static struct label size_label_in(const json_t *object, const char *key)
{
    double bytes = json_number_in(object, key);
    return bytes >= 0 && bytes < 0x1p63 ? size_label((size_t)bytes) : (struct label){"-"};
}

static const char *overlap_mark(const json_t *row)
{
    return json_is_true(json_object_get(row, "overlaps")) ? "  overlaps" : "";
}

char *replay_plan_text(const json_t *workload, const char *prefix)
{
    const json_t *groups = json_object_get(workload, "groups"),
                 *notes = json_object_get(workload, "notes"), *item;
    size_t index;
    char *text = text_format(
        "%s%s: %s, %.0f rows, for %.0f ranks as tp %.0f, dp %.0f (ep %.0f), pp %.0f\n", prefix,
        json_text_or(workload, "file", "-"), json_text_or(workload, "format", "-"),
        json_number_in(workload, "rows"), json_number_in(workload, "ranks"),
        json_number_in(workload, "tp"), json_number_in(workload, "dp"),
        json_number_in(workload, "ep"), json_number_in(workload, "pp"));
    json_array_foreach (groups, index, item)
        text_append(&text, "%s  %s: %.0f x %.0f ranks, the first being %s\n", prefix,
                    json_text_or(item, "group_kind", "-"), json_number_in(item, "groups"),
                    json_number_in(item, "ranks"), json_text_or(item, "first", "-"));
    text_append(&text, "%sThe file's compute time of %s is %s\n", prefix,
                time_label_in(workload, "compute_us").text,
                json_is_true(json_object_get(workload, "computes")) ? "honoured" : "left out");
    text_append(&text, "%sMemory per rank: %s, of %s\n", prefix,
                size_label_in(workload, "buffer_bytes").text, json_text_or(workload, "type", "-"));
    json_array_foreach (notes, index, item)
        text_append(&text, "%sNote: %s\n", prefix,
                    json_is_string(item) ? json_string_value(item) : "");
    return text;
}

static void add_traffic(char **text, const json_t *traffic, const char *prefix)
{
    const json_t *row;
    size_t index;
    text_append(text, "%s%-9s %-14s %6s %7s %11s %10s %9s\n", prefix, "group", "collective",
                "ranks", "calls", "bytes", "time", "bus GB/s");
    json_array_foreach (traffic, index, row) {
        double busbw = json_number_in(row, "busbw");
        text_append(text, "  %-9s %-14s %6.0f %7.0f %11s %10s",
                    json_text_or(row, "group_kind", "-"), json_text_or(row, "collective", "-"),
                    json_number_in(row, "ranks"), json_number_in(row, "calls"),
                    size_label_in(row, "bytes").text, time_label_in(row, "time_us").text);
        text_append(text, isnan(busbw) ? "         -" : " %9.4g", busbw);
        text_append(text, "%s\n", overlap_mark(row));
    }
}

char *replay_outcome_text(const json_t *replay, const char *prefix)
{
    const json_t *rows = json_object_get(replay, "costliest"),
                 *groups = json_object_get(replay, "slowest"), *item;
    size_t index;
    char *text = NULL;
    add_traffic(&text, json_object_get(replay, "traffic"), prefix);
    if (!rows)
        return text;
    text_append(&text, "%sThe costliest rows, with their repeats:\n", prefix);
    json_array_foreach (rows, index, item)
        text_append(&text, "  line %-6.0f %-24s %-15s %-9s %-14s %5.0f x %-10s %10s%s\n",
                    json_number_in(item, "line"), json_text_or(item, "name", "-"),
                    json_text_or(item, "phase", "-"), json_text_or(item, "group_kind", "-"),
                    json_text_or(item, "collective", "-"), json_number_in(item, "calls"),
                    size_label_in(item, "size").text, time_label_in(item, "time_us").text,
                    overlap_mark(item));
    json_array_foreach (groups, index, item)
        if (json_number_in(item, "groups") > 1)
            text_append(&text,
                        "%sSlowest %s group: %s, against a median of %s; ranks %s (hosts %s)\n",
                        prefix, json_text_or(item, "group_kind", "-"),
                        time_label_in(item, "time_us").text, time_label_in(item, "median_us").text,
                        json_text_or(item, "ranks", "-"), json_text_or(item, "hosts", "-"));
    text_append(
        &text,
        "%sTime per step: %s (%s to %s in %.0f), of which exposed communication: %s (%.0f%%)\n",
        prefix, time_label_in(replay, "step_us").text, time_label_in(replay, "step_min_us").text,
        time_label_in(replay, "step_max_us").text, json_number_in(replay, "steps"),
        time_label_in(replay, "exposed_us").text,
        100 * json_number_in(replay, "exposed_us") / json_number_in(replay, "step_us"));
    return text;
}
