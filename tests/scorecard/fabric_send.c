// How long messages take.
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "tests/scorecard/fabric.h"
#include "tests/scorecard/random.h"

#define TIME_SLICE 3e-3     // seconds that a busy CPU is away, on average
#define LEAST_HICCUP 0.3e-3 // seconds; a Pareto tail leads from there to a retransmission timeout
#define LONGEST_HICCUP 0.25
#define OUTAGE_SHARE 1e-15 // of the rate

enum { STAGE_UP, STAGE_DOWN, STAGE_GLOBAL, STAGE_COUNT };

// The cables, or bundles of them, that a transfer takes; -1 where it needs none.
struct route {
    int stages[STAGE_COUNT], leaves[2];
};

static int count_groups(const struct fabric *fabric)
{
    return (fabric->leaves - 1) / fabric->leaves_per_group + 1;
}

static struct route route_of(const struct fabric *fabric, const struct transfer *transfer)
{
    int from = fabric->topology.leaf_of[transfer->from_port / fabric->rails];
    int to = fabric->topology.leaf_of[transfer->to_port / fabric->rails];
    struct route route = {{-1, -1, -1}, {from, to}};
    if (from == to)
        return route;
    uint64_t hash = hash_add(hash_add(fabric->seed, (uint64_t)transfer->from_port),
                             (uint64_t)transfer->to_port);
    int rail = transfer->from_port % fabric->rails;
    int cable = fabric->hashed ? draw_below(&hash, fabric->cables) : 0;
    route.stages[STAGE_UP] = (2 * from * fabric->rails + rail) * fabric->cables + cable;
    route.stages[STAGE_DOWN] = ((2 * to + 1) * fabric->rails + rail) * fabric->cables + cable;
    int from_group = from / fabric->leaves_per_group, to_group = to / fabric->leaves_per_group;
    if (from_group != to_group)
        route.stages[STAGE_GLOBAL] =
            2 * fabric->leaves * fabric->rails * fabric->cables +
            ((from_group * count_groups(fabric) + to_group) * fabric->rails + rail) *
                fabric->global_cables +
            (fabric->hashed ? draw_below(&hash, fabric->global_cables) : 0);
    return route;
}

// In GB/s, what the faulty part gives the transfer when it is healthy; 0 if it is not on the way.
static double rate_at(const struct fabric *fabric, const struct planted_fault *fault,
                      const struct transfer *transfer, const struct route *route,
                      const double *shares)
{
    int from = transfer->from_port / fabric->rails, to = transfer->to_port / fabric->rails;
    bool at_host = from == fault->host || to == fault->host;
    bool on_rail = transfer->from_port % fabric->rails == fault->rail;
    switch (fault->part) {
    case PART_HOST:
        return at_host * fabric->wire;
    case PART_DEVICE:
        return (at_host && on_rail) * fabric->wire;
    case PART_LINK:
        return (at_host && (from == fault->peer || to == fault->peer)) * fabric->wire;
    case PART_RAIL:
        return on_rail * transfer->rate;
    default:
        return route->leaves[0] == fault->leaf   ? shares[STAGE_UP]
               : route->leaves[1] == fault->leaf ? shares[STAGE_DOWN]
                                                 : 0;
    }
}

static void set_rates(const struct fabric *fabric, struct transfer *transfer,
                      const struct route *route, const int *loads)
{
    double shares[STAGE_COUNT] = {0};
    transfer->rate = fabric->wire * fmin(fabric->port_speeds[transfer->from_port],
                                         fabric->port_speeds[transfer->to_port]);
    transfer->latency = 2 * fabric->hop;
    for (int stage = 0; stage < STAGE_COUNT && route->stages[stage] >= 0; stage++) {
        int cables = stage == STAGE_GLOBAL ? fabric->global_cables : fabric->cables;
        shares[stage] = fabric->wire * (fabric->hashed ? 1 : cables) / loads[route->stages[stage]];
        transfer->rate = fmin(transfer->rate, shares[stage]);
        transfer->latency += fabric->hop;
    }
    for (int i = 0; i < fabric->fault_count; i++)
        transfer->limits[i] = rate_at(fabric, &fabric->faults[i], transfer, route, shares) *
                              fmax(1 - fabric->faults[i].loss, OUTAGE_SHARE);
}

void fabric_route(const struct fabric *fabric, struct transfer *transfers, size_t count)
{
    int groups = count_groups(fabric);
    int *loads = NEW(int, fabric->rails *(2 * fabric->leaves * fabric->cables +
                                          groups * groups * fabric->global_cables));
    struct route *routes = NEW(struct route, count);
    for (size_t i = 0; i < count; i++) {
        routes[i] = route_of(fabric, &transfers[i]);
        for (int stage = 0; stage < STAGE_COUNT && routes[i].stages[stage] >= 0; stage++)
            loads[routes[i].stages[stage]]++;
    }
    for (size_t i = 0; i < count; i++)
        set_rates(fabric, &transfers[i], &routes[i], loads);
    free(routes);
    free(loads);
}

bool fault_is_in_force(const struct planted_fault *fault, double time)
{
    return time >= fault->start && (fault->timing != TIMING_FLAPPING ||
                                    fmod(time - fault->start, fault->period) < fault->length);
}

static double time_to_change(const struct planted_fault *fault, double time)
{
    if (fault->timing != TIMING_FLAPPING)
        return time < fault->start ? fault->start - time : INFINITY;
    double phase = fmod(time - fault->start, fault->period);
    return (phase < fault->length ? fault->length : fault->period) - phase + 1e-9;
}

// Faults may come and go while a message is under way.
static double time_on_wire(const struct fabric *fabric, const struct transfer *transfer,
                           double gigabytes)
{
    for (double taken = 0;;) {
        double rate = transfer->rate, span = INFINITY;
        for (int i = 0; i < fabric->fault_count; i++) {
            if (transfer->limits[i] == 0)
                continue;
            span = fmin(span, time_to_change(&fabric->faults[i], fabric->now + taken));
            if (fault_is_in_force(&fabric->faults[i], fabric->now + taken))
                rate = fmin(rate, transfer->limits[i]);
        }
        if (gigabytes <= rate * span)
            return taken + gigabytes / rate;
        gigabytes -= rate * span;
        taken += span;
    }
}

double fabric_send(struct fabric *fabric, struct transfer *transfers, size_t count, double bytes)
{
    uint64_t *random = &fabric->random;
    double longest = 0;
    for (struct transfer *transfer = transfers; transfer < transfers + count; transfer++) {
        double seconds = (transfer->latency + time_on_wire(fabric, transfer, bytes / 1e9)) *
                         (1 + fabric->jitter * draw_bell(random));
        if (draw_chance(random, fabric->hiccups))
            seconds += fmin(LEAST_HICCUP * pow(draw_uniform(random), -1 / 1.2), LONGEST_HICCUP);
        const int ports[] = {transfer->from_port, transfer->to_port};
        for (int end = 0; end < 2; end++) {
            double busy = fabric->busy[ports[end] / fabric->rails];
            transfer->cpu_waits[end] =
                busy > 0 && draw_chance(random, busy) ? -TIME_SLICE * log(draw_uniform(random)) : 0;
            seconds += transfer->cpu_waits[end];
        }
        transfer->seconds = seconds;
        longest = seconds > longest ? seconds : longest;
    }
    return longest;
}
