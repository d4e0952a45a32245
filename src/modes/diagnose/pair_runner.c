#include "modes/diagnose/pair_runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"
#include "harness/measure/size_search.h"
#include "harness/plan/memory_budget.h"
#include "modes/diagnose/trial_timer.h"
#include "records/pair.h"
#include "stats/quantile.h"

// A transfer should dwarf the skew of the barrier before it.
#define LONG_ENOUGH 0.03 // seconds
#define FIRST_BYTES (64 * KIB)
#define MAX_HOST_BYTES (32 * MIB)
#define MAX_GPU_BYTES (256 * MIB)
// NVLink moves that much in under a millisecond, so there the messages grow on.
#define TOO_SHORT 0.004 // seconds
#define MAX_NVLINK_BYTES (4 * GIB)

// A message must outlast the hops so many times over, or their number shows as a loss.
#define LEAST_TIMES_LATENCY 4

// Rounds of which there are many share a row.
#define ROW_SECONDS 5

struct pair_request {
    enum { REQUEST_TRANSFER, REQUEST_INTRA_HOST, REQUEST_PAIR_UP, REQUEST_STOP } kind;
    size_t bytes;
    uint64_t iterations, batch;
    bool is_warm;
};

// The library's own collective where it has one, and otherwise what stands in for it.
static const struct collective *intra_host_collective(const struct pair_runner *runner)
{
    bool reduces = !runner->session->backend->unsupported(runner->hosts.all.each,
                                                          PRIMITIVE_ALL_REDUCE, VF_FLOAT, VF_SUM);
    return reduces ? collective_named("all_reduce", 10) : collective_named("alltoall", 8);
}

static struct error *choose_sizes(struct pair_runner *runner)
{
    struct session *session = runner->session;
    int64_t asked = session->options->pair_bytes;
    bool on_host = !session->memory->on_gpu;
    size_t budget = 0;
    TRY(budget_agree(session, &budget));
    // Two buffers, and as much again for a library that reduces in host memory.
    size_t fits = budget / 4;
    runner->usual_bytes = min_size(on_host ? MAX_HOST_BYTES : MAX_GPU_BYTES, fits);
    runner->max_bytes = min_size(on_host ? MAX_HOST_BYTES : MAX_NVLINK_BYTES, fits);
    if (asked != OPTION_UNSET) {
        runner->usual_bytes = (size_t)asked;
        runner->max_bytes = max_size(runner->max_bytes, runner->usual_bytes);
    }
    if (runner->usual_bytes > fits || runner->usual_bytes < KIB)
        return session_agree(session,
                             fail(CODE_UNSUPPORTED, "there is memory for messages of only %s",
                                  size_label(fits).text));
    return NULL;
}

static struct error *size_buffers(void *context, size_t *needs)
{
    struct pair_runner *runner = context;
    if (runner->buffer_bytes == 0) {
        TRY(choose_sizes(runner));
        runner->buffer_bytes = runner->usual_bytes;
    }
    for (int i = 0; i < runner->session->rank_count * ROLE_COUNT; i++)
        needs[i] = buffer_bytes(runner->buffer_bytes, 1, &(struct buffer_options){0});
    return NULL;
}

// A pair's communicator holds all ranks of both hosts. NCCL shares out a host's NICs among the GPUs
// that it sees, so with fewer a rank would use its neighbours' NICs.
static void form_pairs(struct pair_runner *runner)
{
    struct session *session = runner->session;
    int host = job_self(&session->job)->host, partner = runner->partners[host];
    if (!session->backend->divides_channels)
        comm_form(session, &runner->pairs, 0, PATTERN_ANY);
    else if (partner == NOBODY)
        comm_form(session, &runner->pairs, host, PATTERN_NONE);
    else
        comm_form(session, &runner->pairs, partner < host ? partner : host, PATTERN_PAIR);
}

static struct error *open_comms(struct pair_runner *runner)
{
    struct session *session = runner->session;
    form_pairs(runner);
    if (runner->has_intra_host)
        comm_form(session, &runner->hosts, job_self(&session->job)->host, PATTERN_ANY);
    return comms_start(session, size_buffers, runner);
}

struct error *pair_runner_open(struct pair_runner *runner, struct session *session)
{
    const struct job *job = &session->job;
    *runner = (struct pair_runner){.session = session,
                                   .has_intra_host = session_total_ranks(session) > job->hosts,
                                   .targets = NEW(int, session_total_ranks(session)),
                                   .partners = NEW(int, job->hosts)};
    for (int host = 0; host < job->hosts; host++)
        runner->partners[host] = NOBODY;
    return open_comms(runner);
}

void pair_runner_free(struct pair_runner *runner)
{
    free(runner->targets);
    free(runner->partners);
}

static struct error *regroup_pairs(struct pair_runner *runner)
{
    struct session *session = runner->session;
    group_broadcast(&session->job.world, 0, runner->partners,
                    (size_t)session->job.hosts * sizeof *runner->partners);
    comm_close(session, &runner->pairs);
    form_pairs(runner);
    return comms_start(session, NULL, NULL);
}

static struct error *enlarge_buffers(struct pair_runner *runner, size_t bytes)
{
    bool is_given = runner->session->options->pair_bytes != OPTION_UNSET;
    runner->buffer_bytes = is_given ? bytes : runner->max_bytes;
    TRY(comms_close(runner->session, NULL));
    return open_comms(runner);
}

// The targets of the pairs' ranks, by their numbers in this process's group. Free them.
static int *targets_in_group(const struct pair_runner *runner)
{
    const struct session *session = runner->session;
    const struct comm *comm = &runner->pairs;
    int *targets = NEW(int, comm->ranks);
    for (int rank = 0; rank < comm->ranks; rank++) {
        int target = runner->targets[comm_job_rank(session, comm, rank)];
        targets[rank] = target < 0 ? -1 : comm_rank_of(session, comm, target);
    }
    return targets;
}

static struct rank_time *run_test_case(struct pair_runner *runner,
                                       const struct pair_request *request)
{
    const struct session *session = runner->session;
    bool intra_host = request->kind == REQUEST_INTRA_HOST;
    struct comm *comm = intra_host ? &runner->hosts : &runner->pairs;
    // Each new pair connects anew, and may be slower than any before it.
    if (!request->is_warm) {
        comm->rate = (struct rate_estimate){0};
        runner->routes++;
    }
    int *targets = intra_host ? NULL : targets_in_group(runner);
    struct test_case test = {.collective = intra_host ? intra_host_collective(runner) : &pairs,
                             .traffic = &(struct traffic){.targets = targets},
                             .route = runner->routes,
                             .type = VF_FLOAT,
                             .bytes = request->bytes,
                             .span = request->bytes,
                             .iterations = request->iterations,
                             .batch = request->batch,
                             .cycle = runner->requests++,
                             .skips_warm_up = request->is_warm,
                             .idle = intra_host ? runner->targets[session->ranks->number] < 0
                                                : !comm->connected};
    test.op = test.collective->reduces ? VF_SUM : VF_COPY;
    struct rank_time *times = measure_ranks(session, comm, &test);
    free(targets);
    return times;
}

// Process 0's request and targets reach all. Returns each rank's time there, and NULL elsewhere.
static struct rank_time *run_request(struct pair_runner *runner, struct pair_request *request)
{
    const struct session *session = runner->session;
    group_broadcast(&session->job.world, 0, request, sizeof *request);
    if (request->kind == REQUEST_PAIR_UP)
        session_abort_on(session, regroup_pairs(runner));
    if (request->kind == REQUEST_PAIR_UP || request->kind == REQUEST_STOP)
        return NULL;
    group_broadcast(&session->job.world, 0, runner->targets,
                    (size_t)session_total_ranks(session) * sizeof *runner->targets);
    if (request->bytes > runner->buffer_bytes)
        session_abort_on(session, enlarge_buffers(runner, request->bytes));
    return run_test_case(runner, request);
}

void pair_runner_serve(struct pair_runner *runner)
{
    struct pair_request request;
    do
        run_request(runner, &request);
    while (request.kind != REQUEST_STOP);
}

static void print_row(struct pair_runner *runner)
{
    struct round_row *row = &runner->row;
    if (row->rounds == 0)
        return;
    recorder_print(runner->session->recorder,
                   text_format("%7d  %-12s  %6zu  %9.4g  %9.4g  %9.4g\n", runner->rounds,
                               round_names[row->kind], row->pairs, row->slowest,
                               quantile(row->medians, row->rounds, 0.5), row->fastest));
    free(row->medians);
    *row = (struct round_row){0};
}

void pair_runner_stop(struct pair_runner *runner)
{
    print_row(runner);
    run_request(runner, &(struct pair_request){.kind = REQUEST_STOP});
}

static void clear_targets(struct pair_runner *runner)
{
    for (int rank = 0; rank < session_total_ranks(runner->session); rank++)
        runner->targets[rank] = -1;
}

// Gives each pair of hosts a communicator of its own, where the library needs that.
static void pair_up(struct pair_runner *runner, const struct round *round)
{
    const struct pair *end = round->pairs + round->count;
    bool are_paired = true;
    for (const struct pair *pair = round->pairs; pair < end; pair++)
        are_paired &= runner->partners[pair->a] == pair->b;
    if (are_paired || !runner->session->backend->divides_channels)
        return;
    for (int host = 0; host < runner->cluster->host_count; host++)
        runner->partners[host] = NOBODY;
    for (const struct pair *pair = round->pairs; pair < end; pair++) {
        runner->partners[pair->a] = pair->b;
        runner->partners[pair->b] = pair->a;
    }
    run_request(runner, &(struct pair_request){.kind = REQUEST_PAIR_UP});
}

static void send_messages(void *context, const struct flow_selection *selection,
                          struct messages messages, struct flow_time *flow_times)
{
    struct pair_runner *runner = context;
    const struct cluster_port *ports = runner->cluster->ports;
    clear_targets(runner);
    for (size_t i = 0; i < selection->count; i++)
        if (is_chosen(selection, i))
            runner->targets[ports[selection->flows[i].from_port].rank] =
                ports[selection->flows[i].to_port].rank;
    struct pair_request request = {REQUEST_TRANSFER, messages.bytes, messages.iterations,
                                   messages.batch, messages.is_warm};
    struct rank_time *times = run_request(runner, &request);
    for (size_t i = 0; i < selection->count; i++) {
        const struct rank_time *sender = &times[ports[selection->flows[i].from_port].rank];
        const struct rank_time *receiver = &times[ports[selection->flows[i].to_port].rank];
        if (is_chosen(selection, i))
            flow_times[i] = (struct flow_time){receiver->seconds,
                                               receiver->least,
                                               fmax(receiver->worst, sender->worst),
                                               {sender->cpu_wait, receiver->cpu_wait},
                                               receiver->wrong};
    }
    free(times);
}

static uint64_t repeats(const struct pair_runner *runner)
{
    return (uint64_t)runner->session->options->repeats;
}

static void measure_intra_host(struct pair_runner *runner, struct flow *flows, size_t count)
{
    const struct cluster *cluster = runner->cluster;
    clear_targets(runner);
    for (const struct flow *flow = flows; flow < flows + count; flow++)
        for (int rail = 0; rail < cluster->hosts[flow->from].rails; rail++)
            runner->targets[cluster->ports[flow->from_port + rail].rank] = 0;
    struct pair_request request = {REQUEST_INTRA_HOST, runner->intra_host_bytes, repeats(runner), 1,
                                   false};
    struct rank_time *times = run_request(runner, &request);
    for (struct flow *flow = flows; flow < flows + count; flow++) {
        int rails = cluster->hosts[flow->from].rails;
        double longest = 1e-9;
        for (int rail = 0; rail < rails; rail++) {
            const struct rank_time *time = &times[cluster->ports[flow->from_port + rail].rank];
            longest = fmax(longest, time->seconds);
            flow->wrong |= time->wrong;
            flow->cpu_contended |= time->cpu_wait > CONTENDED_CPU_WAIT;
        }
        flow->bandwidth = (float)(intra_host_collective(runner)->bus_factor(rails) *
                                  (double)request.bytes / longest / 1e9);
    }
    free(times);
}

static void record_flow(const struct pair_runner *runner, const struct flow *flow)
{
    const struct cluster *cluster = runner->cluster;
    struct pair_record pair = {.round = flow->round,
                               .purpose = round_names[flow->kind],
                               .rail = flow->rail,
                               .host = cluster->hosts[flow->from].name,
                               .rank = cluster->ports[flow->from_port].rank,
                               .peer_host = cluster->hosts[flow->to].name,
                               .peer_rank = cluster->ports[flow->to_port].rank,
                               .size = flow->kind == ROUND_INTRA_HOST ? runner->intra_host_bytes
                                                                      : runner->bytes,
                               .bandwidth = flow->bandwidth,
                               .latency_us = fmax(flow->latency_us, 0),
                               .stall_us = 1e6 * flow->stall,
                               .wrong = flow->wrong};
    recorder_write(runner->session->recorder, record_to_json(&pair_type, &pair));
}

static void add_to_row(struct pair_runner *runner, const struct round *round,
                       const struct flow *flows, size_t count)
{
    struct round_row *row = &runner->row;
    if (row->kind != round->kind)
        print_row(runner);
    if (row->rounds == 0)
        *row = (struct round_row){round->kind, clock_now(), .slowest = INFINITY};
    double *rates = NEW(double, count);
    for (size_t i = 0; i < count; i++) {
        rates[i] = flows[i].bandwidth;
        row->slowest = fmin(row->slowest, rates[i]);
        row->fastest = fmax(row->fastest, rates[i]);
    }
    APPEND(row->medians, row->rounds, quantile(rates, count, 0.5));
    free(rates);
    row->pairs += round->count;
    runner->rounds++;
    if (!round_is_short(round->kind) || clock_now() - row->start >= ROW_SECONDS)
        print_row(runner);
}

// The watch has too many flows to store, so only the slow ones are.
static void record_round(const struct pair_runner *runner, const struct round *round,
                         const struct flow *flows, size_t count)
{
    double usual = (double)runner->bytes / runner->usual_seconds / 1e9;
    for (const struct flow *flow = flows; flow < flows + count; flow++)
        if (round->kind != ROUND_WATCH || flow->wrong || flow->stall >= STALL_SECONDS ||
            flow->bandwidth < (1 - 2 * runner->cluster->tolerance) * usual)
            record_flow(runner, flow);
}

double pair_runner_measure(void *context, const struct round *round, struct flow *flows,
                           size_t count)
{
    struct pair_runner *runner = context;
    struct trial_timer timer = {send_messages, runner, runner->bytes, runner->usual_seconds,
                                repeats(runner)};
    if (round->kind != ROUND_INTRA_HOST)
        pair_up(runner, round);
    double start = clock_now();
    if (round->kind == ROUND_INTRA_HOST)
        measure_intra_host(runner, flows, count);
    else
        time_round(&timer, round, flows, count);
    double seconds = clock_now() - start;
    if (runner->session->options->results_path)
        record_round(runner, round, flows, count);
    add_to_row(runner, round, flows, count);
    return seconds;
}

static bool is_long_enough(const struct pair_runner *runner, size_t bytes, double seconds)
{
    return seconds >= (bytes < runner->usual_bytes ? LONG_ENOUGH : TOO_SHORT);
}

// The lower quartile over the neighbours' first rails, one way. `at_best` takes each one's best
// message, less its wait for a CPU.
static double time_neighbours(struct pair_runner *runner, struct messages messages, bool at_best)
{
    const struct trials *trials = &runner->calibration;
    struct flow_selection selection = {trials->flows, trials->count, 0, 0};
    struct flow_time *times = NEW(struct flow_time, trials->count);
    double *seconds = NEW(double, trials->count);
    send_messages(runner, &selection, messages, times);
    size_t kept = 0;
    for (size_t i = 0; i < trials->count; i++) {
        runner->wrong_early |= times[i].wrong;
        if (is_chosen(&selection, i))
            seconds[kept++] = at_best ? flow_time_unhindered(&times[i]) : times[i].usual;
    }
    double quartile = quantile(seconds, kept, 0.25);
    free(seconds);
    free(times);
    return quartile;
}

bool pair_runner_outlasts_latency(const struct pair_runner *runner)
{
    return runner->usual_seconds >= LEAST_TIMES_LATENCY * runner->latency;
}

static bool suits_pairs(void *context, size_t bytes)
{
    struct pair_runner *runner = context;
    runner->usual_seconds = time_neighbours(runner, (struct messages){bytes, 1, 1, false}, false);
    return pair_runner_outlasts_latency(runner) &&
           (runner->session->options->pair_bytes != OPTION_UNSET ||
            is_long_enough(runner, bytes, runner->usual_seconds));
}

static bool suits_intra_host(void *context, size_t bytes)
{
    struct pair_runner *runner = context;
    int ranks = session_total_ranks(runner->session);
    memset(runner->targets, 0, (size_t)ranks * sizeof *runner->targets);
    struct rank_time *times =
        run_request(runner, &(struct pair_request){REQUEST_INTRA_HOST, bytes, 1, 1, false});
    double *seconds = NEW(double, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        seconds[rank] = times[rank].seconds;
        runner->wrong_early |= times[rank].wrong;
    }
    double median = quantile(seconds, (size_t)ranks, 0.5);
    free(seconds);
    free(times);
    return is_long_enough(runner, bytes, median);
}

void pair_runner_calibrate(struct pair_runner *runner, const struct cluster *cluster)
{
    struct round round = {.kind = ROUND_NEAR};
    for (int host = 0; host + 1 < cluster->host_count; host += 2)
        APPEND(round.pairs, round.count, (struct pair){host, host + 1});
    runner->cluster = cluster;
    runner->bytes = runner->intra_host_bytes = runner->usual_bytes;
    trials_add_round(&runner->calibration, cluster, &round);
    pair_up(runner, &round);
    bool is_given = runner->session->options->pair_bytes != OPTION_UNSET;
    if (round.count > 0)
        runner->latency =
            time_neighbours(runner, (struct messages){SMALL_BYTES, 5, 1, false}, true);
    if (round.count > 0)
        runner->bytes = find_size(is_given ? runner->usual_bytes : FIRST_BYTES, runner->max_bytes,
                                  suits_pairs, runner);
    if (runner->has_intra_host && !is_given && runner->usual_bytes < runner->max_bytes)
        runner->intra_host_bytes =
            find_size(runner->usual_bytes, runner->max_bytes, suits_intra_host, runner);
    trials_free(&runner->calibration);
    free(round.pairs);
}
