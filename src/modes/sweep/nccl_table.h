// nccl-tests' text output. Scripts parse it, so every blank counts. Results are for the caller to
// free.
#ifndef MODES_SWEEP_NCCL_TABLE_H
#define MODES_SWEEP_NCCL_TABLE_H

#include "harness/command_line_options.h"
#include "records/records.h"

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
    uint64_t ops, verified_ops; // warm-ups included
    bool could_verify_more;
    double average_busbw;
    bool has_minimum, below_minimum;
};

// Drops in free memory, in bytes.
struct memory_use {
    const char *kind;
    double initialization, buffers, collectives;
};

char *table_settings(const struct options *options, bool on_gpu);
char *table_ranks(const struct rank_info *rank_infos, size_t count);
char *table_heading(const struct options *options);
char *table_row(const struct options *options, const struct row *row);
char *table_footer(const struct footer *footer);
char *table_memory(const struct memory_use *use);

static inline const struct result *row_result(const struct row *row)
{
    return row->cells[0].result ? row->cells[0].result : row->cells[1].result;
}

#endif
