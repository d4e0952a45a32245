#include "modes/diagnose/pair_runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/plan/memory_budget.h"
#include "stats/quantile.h"
#include "stats/union_find.h"

// A transfer should dwarf the skew of the barrier before it.
#define LONG_ENOUGH 0.03 // seconds
#define FIRST_BYTES (64 * KIB)
#define MOST_HOST_BYTES (32 * MIB)
#define MOST_GPU_BYTES (256 * MIB)
// NVLink moves that much in under a millisecond, so there the messages grow on.
#define TOO_SHORT 0.004 // seconds
#define MOST_NVLINK_BYTES (4 * GIB)

// Latency is the time per exchange in a run of them, for the same reason.
#define SMALL_BYTES ((size_t)8)
enum { EXCHANGES = 16 };

struct order {
    enum { ORDER_TRANSFER, ORDER_INSIDE, ORDER_PAIR_UP, ORDER_DISMISS } kind;
    size_t bytes;
    uint64_t iterations, batch;
    bool is_warm;
};

// The library's own collective where it has one, and otherwise what stands in for it.
static const struct collective *inside_collective(const struct range *range)
{
    bool reduces = !range->session->backend->lacks(range->hosts.all.endpoints, PRIMITIVE_ALL_REDUCE,
                                                   VF_FLOAT, VF_SUM);
    return reduces ? collective_named("all_reduce", 10) : collective_named("alltoall", 8);
}

static struct error *choose_sizes(struct range *range)
{
    struct session *session = range->session;
    int64_t asked = session->options->pair_bytes;
    bool on_host = session->memory == &host_memory;
    size_t budget = 0;
    TRY(budget_agree(session, &budget));
    // Two buffers, and as much again for a library that reduces in host memory.
    size_t fits = budget / 4;
    range->usual_bytes = min_size(on_host ? MOST_HOST_BYTES : MOST_GPU_BYTES, fits);
    range->most_bytes = min_size(on_host ? MOST_HOST_BYTES : MOST_NVLINK_BYTES, fits);
    if (asked != OPTION_UNSET)
        range->usual_bytes = range->most_bytes = (size_t)asked;
    if (range->usual_bytes > fits || range->usual_bytes < KIB)
        return session_agree(session,
                             fail(CODE_UNSUPPORTED, "there is memory for messages of only %s",
                                  size_label(fits).text));
    return NULL;
}

static struct error *allocate_buffers(struct range *range, size_t bytes)
{
    struct session *session = range->session;
    size_t *needs = allocate((size_t)session->rank_count, ROLE_COUNT * sizeof *needs);
    for (int i = 0; i < session->rank_count * ROLE_COUNT; i++)
        needs[i] = buffer_bytes(bytes, 1, &(struct arrangement){0});
    struct error *error = buffers_allocate(session, needs);
    range->buffer_bytes = bytes;
    free(needs);
    return error;
}

static enum pattern pattern_of_pairs(const struct range *range)
{
    if (!range->session->backend->divides_channels)
        return PATTERN_ANY;
    return range->pairs.group.size > 1 ? PATTERN_PAIR : PATTERN_NONE;
}

static void form_pairs(struct range *range)
{
    const struct session *session = range->session;
    session_enter(session, "forming the groups");
    team_form(session, &range->pairs, range->colours[session->job.world.index]);
}

// Opens the teams and their buffers. All are formed first, so that all can be closed.
static struct error *open_teams(struct range *range, size_t bytes)
{
    struct session *session = range->session;
    form_pairs(range);
    if (range->has_insides)
        team_form(session, &range->hosts, job_self(&session->job)->host);
    TRY(team_connect(session, &range->pairs, pattern_of_pairs(range)));
    if (range->has_insides)
        TRY(team_connect(session, &range->hosts, PATTERN_ANY));
    if (bytes == 0)
        TRY(choose_sizes(range));
    TRY(allocate_buffers(range, bytes ? bytes : range->usual_bytes));
    team_attach(session, &range->pairs);
    if (range->has_insides)
        team_attach(session, &range->hosts);
    return NULL;
}

static void close_teams(struct range *range)
{
    if (range->has_insides)
        team_close(range->session, &range->hosts);
    team_close(range->session, &range->pairs);
    buffers_release(range->session);
}

struct error *range_open(struct range *range, struct session *session)
{
    const struct job *job = &session->job;
    *range = (struct range){.session = session,
                            .has_insides = session_total_ranks(session) > job->hosts,
                            .targets = NEW(int, session_total_ranks(session)),
                            .colours = NEW(int, job->world.size)};
    for (int i = 0; session->backend->divides_channels && i < job->world.size; i++)
        range->colours[i] = i;
    return open_teams(range, 0);
}

void range_close(struct range *range)
{
    close_teams(range);
    free(range->targets);
    free(range->colours);
}

// In the middle of a round the processes cannot return an error in step.
static void must(const struct range *range, struct error *error)
{
    if (error)
        watchdog_abort(range->session->watchdog, error);
}

static void regroup_pairs(struct range *range)
{
    const struct session *session = range->session;
    const struct group *world = &session->job.world;
    group_broadcast(world, 0, range->colours, (size_t)world->size * sizeof *range->colours);
    team_close(session, &range->pairs);
    form_pairs(range);
    must(range, team_connect(session, &range->pairs, pattern_of_pairs(range)));
    team_attach(session, &range->pairs);
}

// The targets of the pairs' ranks, by their numbers in this process's group. Free them.
static int *targets_in_group(const struct range *range)
{
    const struct session *session = range->session;
    const struct team *team = &range->pairs;
    int *targets = NEW(int, team->ranks);
    for (int rank = 0; rank < team->ranks; rank++) {
        int target = range->targets[team_job_rank(session, team, rank)];
        targets[rank] = target < 0 ? -1 : team_rank_of(session, team, target);
    }
    return targets;
}

static struct rank_time *run_step(struct range *range, const struct order *order)
{
    const struct session *session = range->session;
    bool inside = order->kind == ORDER_INSIDE;
    struct team *team = inside ? &range->hosts : &range->pairs;
    // Each new pair connects anew, and may be slower than any before it.
    if (!order->is_warm) {
        team->pace = (struct pace){0};
        range->routes++;
    }
    int *targets = inside ? NULL : targets_in_group(range);
    struct step step = {.collective = inside ? inside_collective(range) : &pairs,
                        .traffic = &(struct traffic){.targets = targets},
                        .route = range->routes,
                        .type = VF_FLOAT,
                        .bytes = order->bytes,
                        .span = order->bytes,
                        .iterations = order->iterations,
                        .batch = order->batch,
                        .cycle = range->orders++,
                        .skips_warm_up = order->is_warm,
                        .idle =
                            inside ? range->targets[session->ranks->number] < 0 : !team->connected};
    step.op = step.collective->reduces ? VF_SUM : VF_COPY;
    struct rank_time *times = measure_ranks(session, team, &step);
    free(targets);
    return times;
}

// Process 0's order and targets reach all. Returns each rank's time there, and NULL elsewhere.
static struct rank_time *carry_out(struct range *range, struct order *order)
{
    const struct session *session = range->session;
    group_broadcast(&session->job.world, 0, order, sizeof *order);
    if (order->kind == ORDER_PAIR_UP)
        regroup_pairs(range);
    if (order->kind == ORDER_PAIR_UP || order->kind == ORDER_DISMISS)
        return NULL;
    group_broadcast(&session->job.world, 0, range->targets,
                    (size_t)session_total_ranks(session) * sizeof *range->targets);
    if (order->bytes > range->buffer_bytes) {
        close_teams(range);
        must(range, open_teams(range, range->most_bytes));
    }
    return run_step(range, order);
}

void range_serve(struct range *range)
{
    struct order order;
    do
        carry_out(range, &order);
    while (order.kind != ORDER_DISMISS);
}

void range_dismiss(struct range *range)
{
    carry_out(range, &(struct order){.kind = ORDER_DISMISS});
}

static void clear_targets(struct range *range)
{
    for (int rank = 0; rank < session_total_ranks(range->session); rank++)
        range->targets[rank] = -1;
}

// Gives the processes of each flow a communicator of their own, where the library needs that.
static void pair_up(struct range *range, const struct flow *flows, size_t count)
{
    const struct session *session = range->session;
    int processes = session->job.world.size, *parents = NEW(int, processes);
    bool are_paired = true;
    for (int i = 0; i < processes; i++)
        parents[i] = i;
    for (const struct flow *flow = flows; flow < flows + count; flow++) {
        int from = range->cluster->ports[flow->from_port].rank / session->rank_count;
        int to = range->cluster->ports[flow->to_port].rank / session->rank_count;
        are_paired &= range->colours[from] == range->colours[to];
        islands_join(parents, from, to);
    }
    for (int i = 0; !are_paired && i < processes; i++)
        range->colours[i] = islands_find(parents, i);
    free(parents);
    if (!are_paired)
        carry_out(range, &(struct order){.kind = ORDER_PAIR_UP});
}

// Whether messages of `bytes`, which take `seconds`, should be twice as large.
static bool should_grow(const struct range *range, size_t bytes, double seconds)
{
    return bytes < range->most_bytes &&
           seconds < (bytes < range->usual_bytes ? LONG_ENOUGH : TOO_SHORT);
}

static size_t doubled(const struct range *range, size_t bytes)
{
    return min_size(2 * bytes, bytes < range->usual_bytes ? range->usual_bytes : range->most_bytes);
}

// The flows of one rail or of all (-1), in one direction or in both (-1).
struct choice {
    struct flow *flows;
    size_t count;
    int rail, way;
};

static bool is_chosen(const struct choice *choice, size_t index)
{
    return (choice->rail < 0 || choice->flows[index].rail == choice->rail) &&
           (choice->way < 0 || (int)(index % 2) == choice->way);
}

// Gives each chosen flow its receiver's time in `seconds`, and returns the longest.
static double run_flows(struct range *range, const struct choice *choice, struct order order,
                        double *seconds)
{
    const struct cluster_port *ports = range->cluster->ports;
    clear_targets(range);
    for (size_t i = 0; i < choice->count; i++)
        if (is_chosen(choice, i))
            range->targets[ports[choice->flows[i].from_port].rank] =
                ports[choice->flows[i].to_port].rank;
    struct rank_time *times = carry_out(range, &order);
    double longest = 0;
    for (size_t i = 0; i < choice->count; i++) {
        if (!is_chosen(choice, i))
            continue;
        struct flow *flow = &choice->flows[i];
        const struct rank_time *receiver = &times[ports[flow->to_port].rank];
        seconds[i] = receiver->seconds;
        flow->wrong |= receiver->wrong;
        if (order.batch == EXCHANGES)
            flow->crowded = receiver->preempted || times[ports[flow->from_port].rank].preempted;
        longest = fmax(longest, receiver->seconds);
    }
    free(times);
    return longest;
}

static uint64_t repeats(const struct range *range)
{
    return (uint64_t)range->session->options->repeats;
}

// The small exchanges come first, and make the connections. A first transfer then shows how many
// repeats fit into the time that a healthy round takes.
static void measure_rail(struct range *range, struct choice choice, bool loaded)
{
    double *latencies = NEW(double, choice.count), *seconds = NEW(double, choice.count);
    double *overheads = NEW(double, choice.count);
    choice.way = -1;
    run_flows(range, &choice,
              (struct order){ORDER_TRANSFER, SMALL_BYTES, repeats(range), EXCHANGES, false},
              latencies);
    for (choice.way = 0; choice.way < 2; choice.way++) {
        run_flows(range, &choice,
                  (struct order){ORDER_TRANSFER, SMALL_BYTES, repeats(range), 1, true}, overheads);
        struct order order = {ORDER_TRANSFER, range->bytes, 1, 1, true};
        double longest = run_flows(range, &choice, order, seconds);
        double affordable = 2 * (double)repeats(range) * range->usual_seconds / longest;
        order.iterations = (uint64_t)fmin(fmax(affordable, 1), (double)repeats(range));
        run_flows(range, &choice, order, seconds);
    }
    choice.way = -1;
    for (size_t i = 0; i < choice.count; i++) {
        if (!is_chosen(&choice, i))
            continue;
        // Less what a tiny message takes from the same barrier: the hops, and a sender that left
        // the barrier late, are no fault of the pair.
        double moving = seconds[i] - fmin(overheads[i], seconds[i] / 2);
        choice.flows[i].bandwidth = (float)((double)range->bytes / fmax(moving, 1e-9) / 1e9);
        choice.flows[i].latency_us = loaded ? 0 : (float)(1e6 * latencies[i]);
    }
    free(seconds);
    free(overheads);
    free(latencies);
}

static void measure_insides(struct range *range, struct flow *flows, size_t count)
{
    const struct cluster *cluster = range->cluster;
    clear_targets(range);
    for (const struct flow *flow = flows; flow < flows + count; flow++)
        for (int rail = 0; rail < cluster->hosts[flow->from].rails; rail++)
            range->targets[cluster->ports[flow->from_port + rail].rank] = 0;
    struct order order = {ORDER_INSIDE, range->inside_bytes, repeats(range), 1, false};
    struct rank_time *times = carry_out(range, &order);
    for (struct flow *flow = flows; flow < flows + count; flow++) {
        int rails = cluster->hosts[flow->from].rails;
        double longest = 1e-9;
        for (int rail = 0; rail < rails; rail++) {
            const struct rank_time *time = &times[cluster->ports[flow->from_port + rail].rank];
            longest = fmax(longest, time->seconds);
            flow->wrong |= time->wrong;
            flow->crowded |= time->preempted;
        }
        flow->bandwidth = (float)(inside_collective(range)->bus_factor(rails) *
                                  (double)order.bytes / longest / 1e9);
    }
    free(times);
}

static void record_flow(const struct range *range, const struct flow *flow)
{
    const struct cluster *cluster = range->cluster;
    // clang-format off
    recorder_write(range->session->recorder, json_pack("{ss si ss si so si so si sI so so sb}",
        "record", "pair",
        "round", flow->round,
        "purpose", round_names[flow->kind],
        "rail", flow->rail,
        "host", json_text(cluster->hosts[flow->from].name),
        "rank", cluster->ports[flow->from_port].rank,
        "peer_host", json_text(cluster->hosts[flow->to].name),
        "peer_rank", cluster->ports[flow->to_port].rank,
        "size", (json_int_t)(flow->kind == ROUND_INSIDE ? range->inside_bytes : range->bytes),
        "bandwidth", json_number(flow->bandwidth),
        "latency_us", json_number(flow->latency_us > 0 ? flow->latency_us : NAN),
        "wrong", flow->wrong));
    // clang-format on
}

static void print_round(struct range *range, const struct round *round, const struct flow *flows,
                        size_t count)
{
    double *rates = NEW(double, count);
    for (size_t i = 0; i < count; i++)
        rates[i] = flows[i].bandwidth;
    sort_numbers(rates, count);
    recorder_print(range->session->recorder,
                   text_format("%7d  %-12s  %6zu  %9.4g  %9.4g  %9.4g\n", ++range->rounds,
                               round_names[round->kind], round->count, rates[0], rates[count / 2],
                               rates[count - 1]));
    free(rates);
}

void range_measure(void *context, const struct round *round, struct flow *flows, size_t count)
{
    struct range *range = context;
    int rails = 0;
    for (size_t i = 0; i < count; i++)
        rails = flows[i].rail >= rails ? flows[i].rail + 1 : rails;
    if (round->kind != ROUND_INSIDE)
        pair_up(range, flows, count);
    if (round->kind == ROUND_INSIDE)
        measure_insides(range, flows, count);
    else if (round_is_loaded(round->kind))
        measure_rail(range, (struct choice){flows, count, -1, -1}, true);
    else
        for (int rail = 0; rail < rails; rail++)
            measure_rail(range, (struct choice){flows, count, rail, -1}, false);
    for (size_t i = 0; range->session->options->results_path && i < count; i++)
        record_flow(range, &flows[i]);
    print_round(range, round, flows, count);
}

static void calibrate_pairs(struct range *range)
{
    const struct cluster *cluster = range->cluster;
    struct round round = {.kind = ROUND_NEAR};
    for (int host = 0; host + 1 < cluster->host_count; host += 2)
        APPEND(round.pairs, round.count, (struct pair){host, host + 1});
    struct trials trials = {0};
    trials_add_round(&trials, cluster, &round);
    struct choice choice = {trials.flows, trials.count, 0, 0};
    double *seconds = NEW(double, trials.count);
    bool fixed = range->session->options->pair_bytes != OPTION_UNSET || trials.count == 0;
    range->bytes = fixed ? range->usual_bytes : min_size(FIRST_BYTES, range->usual_bytes);
    pair_up(range, trials.flows, trials.count);
    for (; trials.count > 0; range->bytes = doubled(range, range->bytes)) {
        run_flows(range, &choice, (struct order){ORDER_TRANSFER, range->bytes, 1, 1, false},
                  seconds);
        size_t kept = 0;
        for (size_t i = 0; i < trials.count; i++) {
            range->wrong_early |= trials.flows[i].wrong;
            if (is_chosen(&choice, i))
                seconds[kept++] = seconds[i];
        }
        range->usual_seconds = quantile(seconds, kept, 0.25);
        if (!should_grow(range, range->bytes, range->usual_seconds))
            break;
    }
    free(seconds);
    free(trials.flows);
    free(round.pairs);
}

static double time_insides(struct range *range)
{
    int ranks = session_total_ranks(range->session);
    memset(range->targets, 0, (size_t)ranks * sizeof *range->targets);
    struct rank_time *times =
        carry_out(range, &(struct order){ORDER_INSIDE, range->inside_bytes, 1, 1, false});
    double *seconds = NEW(double, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        seconds[rank] = times[rank].seconds;
        range->wrong_early |= times[rank].wrong;
    }
    double median = quantile(seconds, (size_t)ranks, 0.5);
    free(seconds);
    free(times);
    return median;
}

void range_calibrate(struct range *range, const struct cluster *cluster)
{
    range->cluster = cluster;
    calibrate_pairs(range);
    range->inside_bytes = range->usual_bytes;
    while (range->has_insides && range->inside_bytes < range->most_bytes &&
           should_grow(range, range->inside_bytes, time_insides(range)))
        range->inside_bytes = doubled(range, range->inside_bytes);
}
