// nccl-tests' text output. Scripts parse it, so every blank counts. Results are for the caller to
// free.
#ifndef RECORDS_OUTPUT_NCCL_TABLE_H
#define RECORDS_OUTPUT_NCCL_TABLE_H

#include "records/records.h"

// The settings that the header and the -J file repeat.
struct table_settings {
    int64_t threads, gpus, min_bytes, max_bytes, step_bytes, step_factor;
    int64_t warm_ups, iterations, batch, checks, graph_launches, unalign;
    int64_t blocking, per_iteration, skipped_iterations, parallel_init, cpu_time, timestamps;
    int64_t rank_times;
    double precision_percent; // negative if it was not asked for
    bool host_clock;          // times single iterations, where there is no GPU
};

// A placement that was not run has no result.
struct cell {
    const struct result *result;
    double cpu_time_us;
};

struct row {
    struct cell cells[2]; // out-of-place, in-place
};

struct footer {
    uint64_t failed_cells;
    double average_busbw;
    bool has_minimum, below_minimum;
};

// Drops in free memory, in bytes.
struct memory_use {
    const char *kind;
    double initialization, buffers, collectives;
};

char *table_settings(const struct table_settings *settings);
char *table_ranks(const struct rank_info *rank_infos, size_t count);
char *table_heading(const struct table_settings *settings);
char *table_row(const struct table_settings *settings, const struct row *row);
char *table_footer(const struct footer *footer);
char *table_memory(const struct memory_use *use);

static inline const struct result *row_result(const struct row *row)
{
    return row->cells[0].result ? row->cells[0].result : row->cells[1].result;
}

#endif
