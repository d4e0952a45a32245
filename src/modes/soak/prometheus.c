#include "modes/soak/prometheus.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

#define PREFIX "collbench_soak_"
#define FILE_START "# HELP " PREFIX

// Every label is one of our own names, so nothing needs escaping.
static void add_heading(FILE *out, const char *name, const char *help)
{
    fprintf(out, FILE_START "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

static void add_metric(FILE *out, const char *name, const char *help, double value)
{
    if (isnan(value))
        return;
    add_heading(out, name, help);
    fprintf(out, PREFIX "%s %.15g\n", name, value);
}

static void add_loads(FILE *out, const struct timeline *timeline)
{
    static const char *const metrics[][2] = {
        {"operations_total", "Operations, each of them verified."},
        {"bus_bytes_per_second", "Bus bandwidth in the last window."},
        {"median_time_seconds", "Median time of an operation in the last window."},
        {"tail_time_seconds", "99th percentile of that time."},
        {"longest_time_seconds", "Longest operation in the last window."}};
    for (size_t metric = 0; metric < COUNT_OF(metrics); metric++) {
        add_heading(out, metrics[metric][0], metrics[metric][1]);
        for (size_t i = 0; i < timeline->load_set->count; i++) {
            const struct load *load = &timeline->load_set->loads[i];
            const struct load_figures *figures = &timeline->figures[i];
            const double values[] = {(double)figures->ops, 1e9 * figures->latest.busbw,
                                     figures->latest.p50, figures->latest.p99, figures->latest.max};
            if (figures->latest.max > 0)
                fprintf(out,
                        PREFIX "%s{collective=\"%s\",size=\"%zu\",type=\"%s\",op=\"%s\","
                               "placement=\"%s\"} %.15g\n",
                        metrics[metric][0], load->test.collective->name, load->size,
                        vf_type_names[load->test.type], vf_op_names[load->test.op],
                        load->test.in_place ? "in" : "out", values[metric]);
        }
    }
}

static void add_change(void *out, const char *name, const char *class_name, double value,
                       bool is_gauge)
{
    if (!is_gauge)
        fprintf(out, PREFIX "hardware_events_total{name=\"%s\",class=\"%s\"} %.15g\n", name,
                class_name, value);
}

static void add_extreme(void *out, const char *name, const char *class_name, double value,
                        bool is_gauge)
{
    (void)class_name;
    if (is_gauge)
        fprintf(out, PREFIX "hardware_worst{name=\"%s\"} %.15g\n", name, value);
}

static void add_timeline(FILE *out, const struct timeline *timeline)
{
    const struct trend *trend = &timeline->trend;
    add_metric(out, "elapsed_seconds", "Time since the soak began.", timeline_elapsed(timeline));
    add_metric(out, "level_ratio", "Bandwidth as a share of the baseline.", trend_share(trend));
    add_metric(out, "goodput_ratio", "Work done so far, as a share of the baseline's.",
               timeline_goodput(timeline));
    add_metric(out, "longest_stall_seconds", "The longest stall so far.",
               timeline->stall_detector.longest_stall);
    add_metric(out, "wrong_elements_total", "Elements that arrived wrong.",
               (double)timeline->wrong);
    add_metric(out, "stalls_total", "Stalls.", (double)timeline->stall_detector.stalls);
    add_metric(out, "steps_down_total", "Falls in bandwidth.", (double)trend->steps_down);
    add_metric(out, "lasting_losses_total", "Falls that lasted.", (double)trend->lasting_losses);
    add_loads(out, timeline);
    add_heading(out, "hardware_events_total", "Growth of NIC and GPU counters, over all hosts.");
    counter_deltas_each(&timeline->deltas, add_change, out);
    add_heading(out, "hardware_worst", "Lowest GPU clock and highest temperature so far.");
    counter_deltas_each(&timeline->deltas, add_extreme, out);
}

struct error *prometheus_write(const char *path, const struct timeline *timeline, bool is_running,
                               enum status status)
{
    char *text = NULL;
    size_t length;
    FILE *out = text_stream(&text, &length);
    add_metric(out, "running", "1 until the soak ends.", is_running);
    add_metric(out, "failed", "1 once the soak's verdict is certain to be FAIL.",
               status == STATUS_FAIL);
    add_metric(out, "passed", "1 once the soak has ended with PASS.",
               !is_running && status == STATUS_PASS);
    add_metric(out, "updated_timestamp_seconds", "When this file was written.",
               clock_seconds(CLOCK_REALTIME));
    if (timeline)
        add_timeline(out, timeline);
    fclose(out);
    struct error *error = file_replace(path, text);
    free(text);
    return error;
}

struct error *prometheus_claim(const char *path)
{
    struct stat status;
    char start[sizeof FILE_START] = "";
    bool is_free = lstat(path, &status) != 0;
    if (!is_free && S_ISREG(status.st_mode) && file_peek(start, sizeof start, "%s", path))
        is_free = status.st_size == 0 || strcmp(start, FILE_START) == 0;
    if (!is_free)
        return fail(CODE_USAGE, "--prometheus would replace %s, which no soak has written", path);
    return prometheus_write(path, NULL, true, STATUS_INCOMPLETE);
}
