#include "harness/command_line_options.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "backends/registry.h"
#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"
#include "harness/watchdog/watchdog.h"

#define AT(field) .offset = offsetof(struct options, field)
#define INTEGER(field, low, high) OPTION_INTEGER, AT(field), .lowest = (low), .highest = (high)
#define REAL(field, low, high) OPTION_REAL, AT(field), .lowest = (low), .highest = (high)
#define SIZE(field, low) OPTION_SIZE, AT(field), .lowest = (low), .highest = (double)LARGEST_SIZE
#define CHOICE(field, names, count)                                                                \
    OPTION_CHOICE, AT(field), .choices = (names), .choice_count = (count)
#define NONZERO(field) INTEGER(field, INT_MIN, INT_MAX), .preset = "0"
#define TIME(field, low) OPTION_DURATION, AT(field), .lowest = (low), .highest = 366 * 86400
#define PERCENT(field, low, high) OPTION_PERCENT, AT(field), .lowest = (low), .highest = (high)
#define TEXT(field) OPTION_TEXT, AT(field)
#define SWITCH(field) OPTION_SWITCH, AT(field)

#define SWEEPS .commands = (COMMAND_PERF | COMMAND_SWEEP)
#define MEASURING .commands = ~(unsigned)COMMAND_DOCTOR
#define SOAKING .commands = COMMAND_SOAK
#define SWEEPS_AND_SOAK .commands = (COMMAND_PERF | COMMAND_SWEEP | COMMAND_SOAK)
#define BLAMERS (COMMAND_DIAGNOSE | COMMAND_ACCEPT | COMMAND_SOAK)
#define REPLAYING .commands = COMMAND_REPLAY
#define PLANNING .commands = (COMMAND_PERF | COMMAND_SWEEP | COMMAND_SOAK | COMMAND_REPLAY)
#define BLAMING .commands = BLAMERS
#define DIAGNOSING .commands = (COMMAND_DIAGNOSE | COMMAND_ACCEPT)
#define ACCEPTING .commands = COMMAND_ACCEPT
#define MAX_SAMPLES 10000000

static const char *const placements[] = {"out", "in", "both"};
static const char *const verifications[] = {"after", "all"};

// clang-format off
static const struct option_row rows[] = {
    {0, "duration", TIME(soak.duration, 0.1), .preset = "1h", SOAKING,
     .help = "such as 90s, 30m, 72h, 7d or 1h30m"},
    {0, "window", TIME(soak.window, 0.01), .preset = "1s", SOAKING,
     .help = "the timeline's step"},
    {0, "lasting", TIME(soak.lasting, 0.1), .preset = "10s", SOAKING,
     .help = "a loss of this length is diagnosed, and fails the soak"},
    {0, "log-every", TIME(soak.log_every, 0.01), .preset = "1m", SOAKING,
     .help = "time between status lines in the output"},
    {0, "prometheus", TEXT(soak.prometheus_path), .per_process = true, SOAKING,
     .help = "keep this textfile for node_exporter up to date"},
    {0, "group-hosts", INTEGER(soak.group_hosts, 1, VF_MAX_RANKS), SOAKING,
     .help = "run in random groups of this many hosts [the whole job]"},
    {0, "shuffle", TIME(soak.shuffle_every, 0.1), SOAKING,
     .help = "time between new draws of those groups [10m]"},
    {'b', "minbytes", SIZE(soak.min_bytes, 1), SOAKING,
     .help = "first size [a tiny one, and one that loads the fabric]"},
    {'e', "maxbytes", SIZE(soak.max_bytes, 1), SOAKING,
     .help = "last size"},
    {'f', "stepfactor", INTEGER(soak.step_factor, 2, INT_MAX), .preset = "2", SOAKING,
     .help = "factor between sizes"},
    {0, "placement", CHOICE(soak.placement, placements, 3), .preset = "out", SOAKING,
     .help = "out of place, in place, or both"},

    {'n', "iters", INTEGER(replay.steps, 1, 1000000), .preset = "3", REPLAYING,
     .help = "timed steps"},
    {'w', "warmup_iters", INTEGER(replay.warm_ups, 0, 1000000), .preset = "1", REPLAYING,
     .help = "untimed steps before those; one runs even with 0"},
    {'d', "datatype", CHOICE(replay.type, vf_type_names, VF_TYPE_COUNT), REPLAYING,
     .help = "element type [bfloat16 on nccl, else float]"},
    {0, "no-compute", SWITCH(replay.no_compute), REPLAYING,
     .help = "leave out the file's compute times"},
    {0, "rescale", SWITCH(replay.rescale), REPLAYING,
     .help = "fit the data-parallel size to the ranks at hand"},
    {0, "size-scale", REAL(replay.size_scale, 1e-9, 1000), .preset = "1", REPLAYING,
     .help = "multiply the messages' sizes by this"},
    {0, "pipeline", SWITCH(replay.pipeline), REPLAYING,
     .help = "add the messages between pipeline stages that a SimAI header implies"},
    {0, "tp", INTEGER(replay.tp, 1, VF_MAX_RANKS), REPLAYING,
     .help = "tensor-parallel size, in place of the file's"},
    {0, "ep", INTEGER(replay.ep, 1, VF_MAX_RANKS), REPLAYING,
     .help = "expert-parallel size, likewise"},
    {0, "pp", INTEGER(replay.pp, 1, VF_MAX_RANKS), REPLAYING,
     .help = "pipeline stages, likewise"},

    {'b', "minbytes", SIZE(sizes.min_bytes, 1), .preset = "32M", SWEEPS,
     .help = "first size"},
    {'e', "maxbytes", SIZE(sizes.max_bytes, 1), .preset = "32M", SWEEPS,
     .help = "last size"},
    {'i', "stepbytes", SIZE(sizes.step_bytes, 0), .preset = "1M", SWEEPS,
     .help = "step between sizes, unless -f is above 1"},
    {'f', "stepfactor", INTEGER(sizes.step_factor, 0, INT_MAX), .preset = "1", SWEEPS,
     .help = "factor between sizes"},
    {'t', "nthreads", INTEGER(threads, 1, MAX_THREADS), .preset = "1", MEASURING,
     .help = "threads per process"},
    {'g', "ngpus", INTEGER(gpus, 1, 1024), .preset = "1", MEASURING,
     .help = "GPUs per thread"},
    {'n', "iters", INTEGER(loop.iterations, 1, INT_MAX), .preset = "20", SWEEPS,
     .help = "timed iterations"},
    {'m', "agg_iters", INTEGER(loop.batch, 1, 1 << 20), .preset = "1", SWEEPS,
     .help = "operations per iteration, issued as one group"},
    {'w', "warmup_iters", INTEGER(loop.warm_ups, 0, INT_MAX), .preset = "1", SWEEPS,
     .help = "warm-up operations per size"},
    {'N', "run_cycles", INTEGER(cycles, 0, INT_MAX), .preset = "1", SWEEPS,
     .help = "repeats of the sweep; 0 for ever"},
    {'c', "check", INTEGER(loop.checks, 0, INT_MAX), .preset = "1", SWEEPS,
     .help = "check runs per size; 0 verifies nothing"},
    {'d', "datatype", CHOICE(type, vf_type_names, VF_TYPE_COUNT), .takes_all = true,
     .preset = "float", SWEEPS_AND_SOAK, .help = "element type"},
    {'o', "op", CHOICE(op, vf_op_names, VF_COPY), .takes_all = true, .preset = "sum", SWEEPS_AND_SOAK,
     .help = "reduction"},
    {'r', "root", INTEGER(root, -1, INT_MAX), .takes_all = true, .preset = "0", SWEEPS,
     .help = "root rank; all or -1 for each in turn"},
    {'a', "average", INTEGER(average, 0, 3), .preset = "1", SWEEPS,
     .help = "time shown: 0 rank 0's, 1 the mean, 2 the least, 3 the greatest"},
    {'z', "blocking", INTEGER(loop.blocking, 0, 3), .preset = "0", SWEEPS,
     .help = "1 wait and barrier after each operation, 2 wait only, 3 untimed barrier"},
    {'T', "timeout", REAL(timeout, INT_MIN, INT_MAX), .per_process = true,
     .help = "seconds without progress that make a hang; 0 for no limit [from the size]"},
    {'p', "parallel_init", NONZERO(parallel_init), MEASURING,
     .help = "1: each thread creates its own communicators"},
    {'y', "stream_null", NONZERO(default_stream), MEASURING,
     .help = "1: use CUDA's default stream"},
    {'G', "cudagraph", INTEGER(loop.graph_launches, 0, INT_MAX), .preset = "0", SWEEPS,
     .help = "capture the timed loop in a graph, and launch it N times"},
    {'R', "local_register", INTEGER(registration, 0, 2), .preset = "0", MEASURING,
     .help = "1 registers the buffers, 2 makes them symmetric windows"},
    {'x', "cta_policy", INTEGER(cta_policy, 0, 2), MEASURING,
     .help = "NCCL's CTA policy: 0 default, 1 efficiency, 2 zero-CTA"},
    {'D', "device_implementation", INTEGER(device_kernel, 0, INT_MAX), .preset = "0", SWEEPS,
     .help = "only 0 is supported"},
    {'H', "host_rma_implementation", INTEGER(host_rma, 0, INT_MAX), .preset = "0", SWEEPS,
     .help = "only 0 is supported"},
    {'U', "tuning", INTEGER(tuning_report, 0, 1), .preset = "0", SWEEPS,
     .help = "1: says that NCCL's choices are not reported"},
    {'V', "device_cta_count", INTEGER(device_ctas, 1, 128), .preset = "16", SWEEPS,
     .help = "belongs to -D; no effect"},
    {'u', "unalign", INTEGER(loop.unalign, 0, 1 << 24), .preset = "0", SWEEPS,
     .help = "shift the buffers by N elements"},
    {'C', "report_cputime", NONZERO(show_cpu_time), SWEEPS,
     .help = "1: show the time that issuing takes"},
    {'S', "report_timestamps", NONZERO(show_timestamps), SWEEPS,
     .help = "1: end each row with the local time"},
    {'M', "memory", NONZERO(report_memory), SWEEPS,
     .help = "1: report memory use"},
    {'I', "per_iter_timing", INTEGER(loop.per_iteration, 0, 1), .preset = "0", SWEEPS,
     .help = "1: add statistics of single iterations"},
    {'K', "per_iter_skip", INTEGER(loop.skipped_iterations, 0, INT_MAX), .preset = "0", SWEEPS,
     .help = "leading iterations left out of those statistics"},
    {'J', "output_file", TEXT(json_path), .per_process = true, SWEEPS,
     .help = "write nccl-tests' JSON to this .json file"},

    {0, "backend", CHOICE(backend, backend_names, BACKEND_COUNT), MEASURING,
     .help = "library to measure [nccl; collbench takes mpi if no host has a GPU]"},
    {0, "buffers", CHOICE(buffers, memory_names, MEMORY_COUNT), MEASURING,
     .help = "where the data lives [cuda for nccl, else host]"},
    {0, "results", TEXT(results_path), .per_process = true,
     .help = "write records to this new file, as JSON Lines"},
    {0, "verify", CHOICE(verify, verifications, 2), .preset = "after", SWEEPS,
     .help = "after the timed loop, or all operations with the clock stopped between"},
    {0, "verify", CHOICE(only_verify, verifications + VERIFY_ALL, 1), .preset = "all",
     .commands = BLAMERS | COMMAND_REPLAY, .help = "this command always verifies every operation"},
    {0, "placement", CHOICE(placement, placements, 3), .preset = "both", SWEEPS,
     .help = "out of place, in place, or both"},
    {0, "seed", INTEGER(seed, 0, 9e15), MEASURING,
     .help = "seed of the test data [random]"},
    {0, "rank-times", SWITCH(show_rank_times), .commands = COMMAND_SWEEP,
     .help = "add columns with the least, mean and greatest time over ranks"},
    {0, "precision", PERCENT(precision_percent, 0.05, 50), .commands = COMMAND_SWEEP | COMMAND_ACCEPT,
     .help = "sample each size until its median is known to within this"},
    {0, "budget", TIME(precision_seconds, 0.001), .commands = COMMAND_SWEEP | COMMAND_ACCEPT,
     .help = "the most time that this may take for a size [1s]"},
    {0, "group-hosts", TEXT(group_hosts), .commands = COMMAND_SWEEP,
     .help = "measure groups of these numbers of hosts, such as 2,4,8,all"},
    {0, "service-levels", TEXT(service_levels), .commands = COMMAND_SWEEP,
     .help = "verbs: measure each of these service levels, such as 0,1,2"},
    {0, "topology", TEXT(topology_path), .per_process = true, BLAMING,
     .help = "Slurm's topology.conf, so that switches are tested and named"},
    {0, "all-pairs", SWITCH(all_pairs), DIAGNOSING,
     .help = "measure every pair of hosts [up to 64 hosts]"},
    {0, "exclude-file", TEXT(exclude_path), .per_process = true, DIAGNOSING,
     .help = "write the bad hosts to this new file, for sbatch --exclude"},
    {0, "size", SIZE(pair_bytes, 1024), DIAGNOSING,
     .help = "of a pair's messages [what takes 30 ms, up to 32M; more on GPUs]"},
    {0, "repeats", INTEGER(repeats, 1, 10000), .preset = "5", DIAGNOSING,
     .help = "messages in a trial, whose lower quartile counts"},
    {0, "watch", TIME(watch_seconds, 0), BLAMING,
     .help = "look this long for faults that come and go, and on for suspects [11s]"},
    {0, "tolerance", PERCENT(tolerance_percent, 1, 50), .preset = "5", DIAGNOSING,
     .help = "the loss, in percent, that makes a fault"},
    {0, "oversubscription", REAL(oversubscription, 1, 1000), BLAMING,
     .help = "that the uplinks are built for; more is a fault"},
    {0, "criteria", TEXT(criteria_path), .per_process = true,
     .commands = COMMAND_ACCEPT | COMMAND_SOAK,
     .help = "thresholds and expected hardware"},
    {'e', "maxbytes", SIZE(largest_bytes, 65536), .preset = "8G", ACCEPTING,
     .help = "the size at which a collective stops growing, even below its plateau"},
    {0, "write-criteria", TEXT(new_criteria_path), .per_process = true, ACCEPTING,
     .help = "derive such a file from this run, if it passes"},
    {0, "junit", TEXT(junit_path), .per_process = true, ACCEPTING,
     .help = "write the checks to this new file, as JUnit XML"},
    {0, "link-rate", REAL(link_rate, 0.001, 100000), MEASURING,
     .help = "Gb/s of a host's NIC, one way, where it cannot be read"},
    {0, "rdma-port", TEXT(rdma_ports), .per_process = true, MEASURING,
     .help = "verbs: DEVICE[:PORT], or a list for a host's ranks [the nearest]"},
    {0, "gid-index", INTEGER(gid_index, 0, 65535), .per_process = true, MEASURING,
     .help = "verbs: the port's GID [the best for RoCE v2]"},
    {0, "service-level", INTEGER(service_level, 0, 15), MEASURING,
     .help = "verbs: InfiniBand service level [0]"},
    {0, "traffic-class", INTEGER(traffic_class, 0, 255), MEASURING,
     .help = "verbs: RoCE traffic class, which is 4 x DSCP + ECN [0]"},
    {0, "queue-pairs", INTEGER(queue_pairs, 1, 64), MEASURING,
     .help = "verbs: queue pairs for each peer [1]"},
    {0, "dry-run", SWITCH(dry_run), PLANNING,
     .help = "print the plan and the memory per rank; run nothing"},
    {0, "ranks", INTEGER(dry_ranks, 1, VF_MAX_RANKS), PLANNING,
     .help = "ranks that --dry-run plans for"},
    {0, "allow-singleton", SWITCH(allow_singleton),
     .help = "let each of a launcher's processes run alone"},
    {'h', "help", SWITCH(help),
     .help = "print this text"},

    {0, "NCCL_TESTS_DEVICE", INTEGER(first_device, 0, INT_MAX), .per_process = true, MEASURING,
     .help = "this process's first GPU"},
    {0, "NCCL_TESTS_MIN_BW", REAL(min_busbw, 0, 1e12), SWEEPS,
     .help = "fail if the average busbw is below 0.9 times this, in GB/s"},
    {0, "NCCL_TESTS_SPLIT", TEXT(split), SWEEPS,
     .help = "run in groups, by process number: AND, OR, MOD or DIV, and a number"},
    {0, "NCCL_TESTS_SPLIT_MASK", OPTION_HEX, AT(split_mask), .highest = UINT_MAX, SWEEPS,
     .help = "the same as AND, and wins"},
    {0, "NCCL_TESTS_ALLTOALLV_SPREAD", REAL(alltoallv_spread, 0, 0), .preset = "1", SWEEPS,
     .help = "0 for equal blocks, up to 1"},
    {0, "NCCL_TESTS_ALLTOALLV_MATRIX_FILE", TEXT(matrix_path), .per_process = true, SWEEPS,
     .help = "bytes from each rank (row) to each (column)"},
    {0, "NCCL_TESTS_ALLTOALLV_MATRIX_SCALE", REAL(matrix_scale, 0, 1e18), .preset = "1", SWEEPS,
     .help = "multiplies the matrix"},
    {0, "NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY", NONZERO(alltoallv_summary), SWEEPS,
     .help = "1: print each rank's bytes"},
};
// clang-format on

struct error *options_colour(const struct options *options, int process, int *colour)
{
    static const char *const operators[] = {"AND", "OR", "MOD", "DIV", "&", "|", "%", "/"};
    *colour = 0;
    if (options->split_mask != OPTION_UNSET)
        *colour = (int)(process & options->split_mask);
    if (options->split_mask != OPTION_UNSET || !options->split)
        return NULL;
    const char *text = options->split + strspn(options->split, " \t");
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        size_t length = strlen(operators[i]);
        int64_t value;
        if (strncasecmp(text, operators[i], length) != 0 ||
            !parse_integer(text + length, 0, &value) || value < (i % 4 >= 2) || value > UINT_MAX)
            continue;
        int64_t colours[] = {process & value, process | value, value ? process % value : 0,
                             value ? process / value : 0};
        *colour = (int)(colours[i % 4] & INT_MAX);
        return NULL;
    }
    return fail(CODE_USAGE,
                "invalid NCCL_TESTS_SPLIT: '%s' is not AND, OR, MOD or DIV and a number, such as "
                "'MOD 8'; MOD and DIV need 1 or more",
                options->split);
}

static struct error *refuse_conflicts(const struct options *options)
{
    if (options->sizes.min_bytes > options->sizes.max_bytes)
        return fail(CODE_USAGE, "invalid sizes for 'minbytes' and 'maxbytes': %zu > %zu",
                    (size_t)options->sizes.min_bytes, (size_t)options->sizes.max_bytes);
    if (options->sizes.step_factor <= 1 && options->sizes.step_bytes == 0)
        return fail(CODE_USAGE, "-i 0 never reaches the next size; to repeat one, use -N");
    if (options->verify == VERIFY_ALL && options->loop.checks == 0)
        return fail(CODE_USAGE, "--verify all contradicts -c 0");
    if (options->loop.graph_launches && options->loop.blocking &&
        options->loop.blocking != BLOCKING_ITERATION)
        return fail(CODE_USAGE, "-z 1 and -z 2 wait for each operation, which a graph (-G) cannot");
    if (options->loop.graph_launches && options->default_stream)
        return fail(CODE_USAGE, "CUDA cannot capture a graph (-G) from the default stream (-y)");
    if (options->loop.per_iteration && options->loop.iterations > MAX_SAMPLES)
        return fail(CODE_USAGE, "-I keeps every iteration's time, for -n up to %d", MAX_SAMPLES);
    if (options->precision_seconds > 0 && options->precision_percent < 0)
        return fail(CODE_USAGE, "--budget belongs to --precision");
    if (options->precision_percent > 0 &&
        (options->loop.per_iteration || options->group_hosts || options->service_levels))
        return fail(CODE_USAGE,
                    "--precision does not combine with -I, --group-hosts or --service-levels");
    if (options->dry_ranks != OPTION_UNSET && !options->dry_run)
        return fail(CODE_USAGE, "--ranks belongs to --dry-run; a launcher sets a real run's ranks");
    const char *ending = options->json_path ? strrchr(options->json_path, '.') : ".json";
    if (!ending || strcasecmp(ending, ".json") != 0)
        return fail(CODE_USAGE, "-J needs a name that ends in .json, not '%s'", options->json_path);
    if (options->device_kernel > 0)
        return fail(CODE_UNSUPPORTED, "-D above 0 selects nccl-tests' own device kernels, which "
                                      "collbench does not have; leave it out to measure NCCL's");
    if (options->host_rma > 0)
        return fail(CODE_UNSUPPORTED,
                    "-H above 0 selects nccl-tests' own one-sided collectives, which "
                    "collbench does not have; leave it out to measure NCCL's");
    int colour;
    return options_colour(options, 0, &colour);
}

// nccl-tests documents these combinations and what it does about them, so they stay valid.
static void drop_what_cannot_apply(struct options *options)
{
    if (options->loop.graph_launches && options->loop.blocking) {
        text_append(&options->warnings, "# Warning: -z 3 does not apply to graphs (-G)\n");
        options->loop.blocking = BLOCKING_OFF;
    }
    if (options->loop.graph_launches && options->loop.per_iteration) {
        text_append(&options->warnings, "# Warning: -I does not apply to graphs (-G)\n");
        options->loop.per_iteration = 0;
    }
    if (options->loop.skipped_iterations &&
        (!options->loop.per_iteration ||
         options->loop.skipped_iterations >= options->loop.iterations)) {
        text_append(&options->warnings, "# Warning: -K applies only with -I 1, and below -n\n");
        options->loop.skipped_iterations = 0;
    }
    if (options->tuning_report)
        text_append(&options->warnings,
                    "# Warning: -U 1 adds nothing, as collbench has no tuning reports; "
                    "NCCL_DEBUG=INFO with NCCL_DEBUG_SUBSYS=TUNING logs NCCL's choices\n");
}

struct error *options_read(struct options *options, enum command_bit command, char **arguments,
                           int first_flag)
{
    *options = (struct options){
        .table = {rows, COUNT_OF(rows), command}, .arguments = arguments, .first_flag = first_flag};
    TRY(options_parse(&options->table, arguments + first_flag, options, &options->operands));
    if (command & (BLAMERS | COMMAND_REPLAY))
        options->verify = VERIFY_ALL;
    if (command == COMMAND_SOAK) {
        options->placement = options->soak.placement;
        options->repeats = 3; // its diagnoses hold up the timeline
    }
    TRY(refuse_conflicts(options));
    drop_what_cannot_apply(options);
    return NULL;
}

void options_free(struct options *options)
{
    free(options->operands.words);
    free(options->warnings);
}
