// Every option of every command. They are constant once parsed.
#ifndef HARNESS_COMMAND_LINE_OPTIONS_H
#define HARNESS_COMMAND_LINE_OPTIONS_H

#include "backends/registry.h"
#include "base/option_parser.h"

enum command_bit {
    COMMAND_PERF = 1,
    COMMAND_SWEEP = 2,
    COMMAND_DOCTOR = 4,
    COMMAND_DIAGNOSE = 8,
    COMMAND_ACCEPT = 16,
    COMMAND_SOAK = 32,
    COMMAND_REPLAY = 64
};

enum placement { PLACEMENT_OUT, PLACEMENT_IN, PLACEMENT_BOTH };
enum verify { VERIFY_AFTER, VERIFY_ALL };
enum average { AVERAGE_FIRST, AVERAGE_MEAN, AVERAGE_MIN, AVERAGE_MAX };
enum blocking { BLOCKING_OFF, BLOCKING_BARRIER, BLOCKING_WAIT, BLOCKING_ITERATION };

struct size_range {
    int64_t min_bytes, max_bytes, step_bytes, step_factor;
};

// What the timed loop does, and what runs around it.
struct loop_settings {
    int64_t warm_ups, iterations, batch, checks, graph_launches, unalign;
    int64_t blocking, per_iteration, skipped_iterations;
};

// Times are in seconds.
struct soak_settings {
    double duration, window, lasting, log_every, shuffle_every;
    int64_t min_bytes, max_bytes, step_factor, placement, group_hosts;
    const char *prometheus_path;
};

struct replay_settings {
    int64_t steps, warm_ups, type, tp, ep, pp, rescale, pipeline, no_compute;
    double size_scale;
};

// Numbers without a default are OPTION_UNSET until given.
struct options {
    int64_t threads, gpus, parallel_init;
    struct size_range sizes;
    struct loop_settings loop;
    int64_t show_cpu_time, show_timestamps, show_rank_times;
    int64_t cycles, type, op, root, average;
    int64_t default_stream, registration, cta_policy, device_kernel, device_ctas;
    int64_t host_rma, tuning_report, report_memory;
    const char *json_path;

    int64_t backend, buffers, verify, placement, seed, dry_run, dry_ranks, allow_singleton, help;
    int64_t only_verify; // where --verify has one choice
    const char *results_path;
    double link_rate, precision_percent, precision_seconds;

    const char *group_hosts, *service_levels;

    int64_t all_pairs, pair_bytes, repeats, largest_bytes;
    double tolerance_percent, oversubscription, watch_seconds;
    const char *topology_path, *exclude_path;
    const char *criteria_path, *new_criteria_path, *junit_path;

    struct soak_settings soak;
    struct replay_settings replay;

    const char *rdma_ports;
    int64_t gid_index, service_level, traffic_class, queue_pairs;

    int64_t first_device, split_mask, alltoallv_summary;
    double timeout, min_busbw, alltoallv_spread, matrix_scale;
    const char *split, *matrix_path;

    struct option_table table;
    struct operands operands;
    char **arguments; // from the program's name on; ends in NULL
    int first_flag;   // the index of what follows the program and the command
    char *warnings;   // lines for stderr; or NULL
};

struct error *options_read(struct options *options, enum command_bit command, char **arguments,
                           int first_flag);
void options_free(struct options *options);

// The colour of a process under NCCL_TESTS_SPLIT and NCCL_TESTS_SPLIT_MASK.
struct error *options_colour(const struct options *options, int process, int *colour);

// The back end to plan for before there is a job: the one that is named, or else the first.
static inline const struct backend_entry *options_backend(const struct options *options)
{
    return &backends[options->backend == OPTION_UNSET ? 0 : options->backend];
}

static inline int options_ranks_per_process(const struct options *options)
{
    return (int)(options->threads * options->gpus);
}

#endif
