#include "modes/sweep/nccl_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"

char *table_settings(const struct options *options, bool on_gpu)
{
    static const char *const blocking[] = {
        NULL, "wait and barrier after each inner iteration (-m)",
        "wait after each inner iteration (-m), no barrier",
        "wait and barrier after each outer iteration (-n); time excludes barrier"};
    bool factor = options->sizes.step_factor > 1;
    char *text = text_format(
        "# nThread %" PRId64 " nGpus %" PRId64 " minBytes %" PRId64 " maxBytes %" PRId64
        " step: %" PRId64 "(%s) warmup iters: %" PRId64 " iters: %" PRId64 " agg iters: %" PRId64
        " validation: %" PRId64 " graph: %" PRId64 " unalign: %" PRId64 "\n",
        options->threads, options->gpus, options->sizes.min_bytes, options->sizes.max_bytes,
        factor ? options->sizes.step_factor : options->sizes.step_bytes,
        factor ? "factor" : "bytes", options->loop.warm_ups, options->loop.iterations,
        options->loop.batch, options->loop.checks, options->loop.graph_launches,
        options->loop.unalign);
    if (options->loop.blocking)
        text_append(&text, "# Blocking Enabled: %s \n", blocking[options->loop.blocking]);
    if (options->loop.per_iteration) {
        text_append(&text, "# Per-Iteration Report: %s timing; i_* uses max over process rows",
                    on_gpu ? "CUDA event" : "host clock");
        if (options->loop.skipped_iterations)
            text_append(&text, "; summary skips first %" PRId64 " iterations",
                        options->loop.skipped_iterations);
        text_append(&text, " \n");
    }
    if (options->parallel_init)
        text_append(&text, "# Parallel Init Enabled: threads call into NcclInitRank "
                           "concurrently \n");
    return text;
}

char *table_ranks(const struct rank_info *rank_infos, size_t count)
{
    char *text = NULL;
    size_t length;
    FILE *lines = text_stream(&text, &length);
    fputs("#\n# Using devices\n", lines);
    for (const struct rank_info *rank_info = rank_infos; rank_info < rank_infos + count;
         rank_info++)
        fprintf(lines, "#  Rank %2d Group %2d Pid %6d on %10s device %2d [%s] %s\n",
                rank_info->rank, rank_info->group, rank_info->pid, rank_info->host,
                rank_info->device, rank_info->bus_id[0] ? rank_info->bus_id : "0000:00:00",
                rank_info->name);
    fclose(lines);
    return text;
}

// `words` holds the five leading columns, the eight of a cell, the time stamp's, the
// three of --rank-times, and that of --precision.
static void add_heading_line(char **text, const struct options *options,
                             const char *const words[18])
{
    text_append(text, "#%11s  %12s  %8s  %6s  %6s", words[0], words[1], words[2], words[3],
                words[4]);
    for (int cell = 0; cell < 2; cell++) {
        text_append(text, "  %7s  %6s  %6s  %6s", words[5], words[6], words[7], words[8]);
        for (int i = 9; options->loop.per_iteration && i < 13; i++)
            text_append(text, "  %7s", words[i]);
        for (int i = 14; options->show_rank_times && i < 17; i++)
            text_append(text, "  %7s", words[i]);
        if (options->precision_percent > 0)
            text_append(text, "  %7s", words[17]);
    }
    text_append(text, options->show_timestamps ? "  %18s\n" : " \n", words[13]);
}

char *table_heading(const struct options *options)
{
    const char *time = options->show_cpu_time ? "cputime" : "time";
    const char *const names[] = {"size",  "count",     "type",   "redop",  "root",  time,
                                 "algbw", "busbw",     "#wrong", "i_min",  "i_max", "i_p99",
                                 "i_cv%", "timestamp", "r_min",  "r_mean", "r_max", "ci%"};
    const char *const units[] = {
        "(B)",    "(elements)", "",     "",     "",     "(us)", "(GB/s)",
        "(GB/s)", "",           "(us)", "(us)", "(us)", "(%)",  " %Y-%m-%d %H:%M:%S",
        "(us)",   "(us)",       "(us)", "(+/-)"};
    int shift = (options->show_rank_times ? 27 : 0) + (options->precision_percent > 0 ? 9 : 0);
    char *text =
        options->loop.per_iteration
            ? text_format("#\n#%65sout-of-place (+ per-iteration)%*sin-place (+ per-iteration)\n",
                          "", 32 + shift, "")
            : text_format("#\n#%62sout-of-place%*sin-place%10s\n", "", 23 + shift, "", "");
    add_heading_line(&text, options, names);
    add_heading_line(&text, options, units);
    return text;
}

// As many decimals as fit, up to two.
static void add_number(char **text, int width, double value)
{
    for (int decimals = 2; decimals >= 0; decimals--) {
        if (snprintf(NULL, 0, "%.*f", decimals, value) <= width) {
            text_append(text, "  %*.*f", width, decimals, value);
            return;
        }
    }
    text_append(text, "  %*.*e", width, width - 6, value);
}

static void add_interval(char **text, double interval)
{
    if (isfinite(interval))
        add_number(text, 7, 100 * interval);
    else
        text_append(text, "  %7s", "N/A");
}

static void add_cell(char **text, const struct options *options, const struct cell *cell)
{
    const struct result *result = cell->result;
    if (!result) {
        text_append(text, "  %7s  %6s  %6s  %6s", "N/A", "N/A", "N/A", "N/A");
        for (int i = 0; i < 4 * options->loop.per_iteration + 3 * options->show_rank_times +
                                (options->precision_percent > 0);
             i++)
            text_append(text, "  %7s", "N/A");
        return;
    }
    add_number(text, 7, options->show_cpu_time ? cell->cpu_time_us : result->time_us);
    add_number(text, 6, result->algbw);
    add_number(text, 6, result->busbw);
    if (result_is_judged(result))
        text_append(text, "  %6g", (double)result->wrong);
    else
        text_append(text, "    N/A");
    if (result->iteration_stats) {
        add_number(text, 7, result->iteration_stats->min);
        add_number(text, 7, result->iteration_stats->max);
        add_number(text, 7, result->iteration_stats->p99);
        add_number(text, 7, result->iteration_stats->variation_percent);
    }
    if (options->show_rank_times) {
        add_number(text, 7, result->time_min_us);
        add_number(text, 7, result->time_mean_us);
        add_number(text, 7, result->time_max_us);
    }
    if (options->precision_percent > 0)
        add_interval(text, result->interval);
}

char *table_row(const struct options *options, const struct row *row)
{
    const struct result *result = row_result(row);
    char *text = text_format("%12zu  %12zu  %8s  %6s  %6d", result->size, result->count,
                             result->type, result->op, result->root);
    add_cell(&text, options, &row->cells[0]);
    add_cell(&text, options, &row->cells[1]);
    if (options->show_timestamps)
        text_append(&text, "  %s", date_local().text);
    text_append(&text, "\n");
    return text;
}

char *table_footer(const struct footer *footer)
{
    const char *verdict = footer->below_minimum ? "FAILED" : "OK";
    char *text = text_format("# Out of bounds values : %" PRIu64 " %s\n", footer->failed_cells,
                             footer->failed_cells ? "FAILED" : "OK");
    // %g would turn to exponents here, which several parsers misread.
    bool tiny = footer->average_busbw > 0 && footer->average_busbw < 1e-4;
    text_append(&text,
                tiny ? "# Avg bus bandwidth    : %.10f %s\n#\n"
                     : "# Avg bus bandwidth    : %g %s\n#\n",
                footer->average_busbw, footer->has_minimum ? verdict : "");
    text_append(&text, "# Verified %" PRIu64 " of %" PRIu64 " operations%s\n", footer->verified_ops,
                footer->ops,
                footer->could_verify_more ? "; --verify all verifies the others too" : "");
    return text;
}

static void add_bytes(char **text, const char *before, double bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    text_append(text, "%s %.*f %s", before,
                bytes < 10    ? 2
                : bytes < 100 ? 1
                              : 0,
                bytes, units[unit]);
}

char *table_memory(const struct memory_use *use)
{
    char *text = text_format("# %s memory usage     :", use->kind);
    add_bytes(&text, " Initialization", use->initialization);
    add_bytes(&text, " | User-Allocated", use->buffers);
    add_bytes(&text, " | Collective", use->collectives);
    add_bytes(&text, " | Total ", use->initialization + use->buffers + use->collectives);
    text_append(&text, "\n");
    return text;
}
