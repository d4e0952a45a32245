#include "modes/diagnose/trial_timer.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

// Latency is the time per exchange in a run of them, which dwarfs the skew of the barrier.
enum { EXCHANGES = 16 };

// A trial of the watch must fit into a lapse of a second.
enum { SHORT_TRIAL = 3, LONGEST_WATCH_TRIAL = 16 };
#define WATCH_TRIAL_SECONDS 0.04

// Returns the longest of the usual times.
static double send_messages(const struct trial_timer *timer, const struct flow_selection *selection,
                            struct messages messages, struct flow_time *times)
{
    double longest = 0;
    timer->send(timer->context, selection, messages, times);
    for (size_t i = 0; i < selection->count; i++) {
        struct flow *flow = &selection->flows[i];
        if (!is_chosen(selection, i))
            continue;
        float stall = (float)(times[i].worst - times[i].usual);
        flow->stall = stall > flow->stall ? stall : flow->stall;
        flow->longest = fmaxf(flow->longest, (float)(times[i].worst * (double)messages.batch));
        flow->wrong |= times[i].wrong;
        longest = times[i].usual > longest ? times[i].usual : longest;
    }
    return longest;
}

// The small exchanges come first, and make the connections.
static void time_latency(const struct trial_timer *timer, const struct flow_selection *selection,
                         bool is_wanted, struct flow_time *times)
{
    struct messages messages = {SMALL_BYTES, is_wanted ? timer->repeats : 1,
                                is_wanted ? EXCHANGES : 1, false};
    send_messages(timer, selection, messages, times);
    for (size_t i = 0; is_wanted && i < selection->count; i++) {
        if (!is_chosen(selection, i))
            continue;
        selection->flows[i].latency_us = (float)(1e6 * times[i].usual);
        selection->flows[i].cpu_contended =
            fmax(times[i].cpu_waits[0], times[i].cpu_waits[1]) > CONTENDED_CPU_WAIT;
    }
}

// In a full trial, a first message shows how many fit into the time that a healthy round takes.
static uint64_t count_messages(const struct trial_timer *timer, const struct round *round,
                               const struct flow_selection *selection, struct flow_time *times)
{
    double repeats = (double)timer->repeats;
    if (round->kind == ROUND_WATCH && repeats >= SHORT_TRIAL)
        return (uint64_t)fmin(fmax(WATCH_TRIAL_SECONDS / timer->usual_seconds, SHORT_TRIAL),
                              LONGEST_WATCH_TRIAL);
    if (round_is_short(round->kind))
        return (uint64_t)fmin(repeats, SHORT_TRIAL);
    double longest =
        send_messages(timer, selection, (struct messages){timer->bytes, 1, 1, true}, times);
    return (uint64_t)fmin(fmax(2 * repeats * timer->usual_seconds / longest, 1), repeats);
}

static void time_bandwidth(const struct trial_timer *timer, const struct round *round,
                           const struct flow_selection *selection, struct flow_time *small,
                           struct flow_time *large)
{
    struct flow_time *first = NEW(struct flow_time, selection->count);
    struct messages messages = {
        SMALL_BYTES, round_is_short(round->kind) ? 1 + (timer->repeats > 1) : timer->repeats, 1,
        true};
    send_messages(timer, selection, messages, small);
    messages.bytes = timer->bytes;
    messages.iterations = count_messages(timer, round, selection, first);
    send_messages(timer, selection, messages, large);
    for (size_t i = 0; i < selection->count; i++) {
        struct flow *flow = &selection->flows[i];
        if (!is_chosen(selection, i))
            continue;
        // The hops, and a sender that always leaves the barrier late, are no fault of the pair. A
        // wait for a CPU is neither, and taking it off would make the pair outrun its link.
        double overhead = fmin(flow_time_unhindered(&small[i]), large[i].usual / 2);
        flow->bandwidth =
            (float)((double)timer->bytes / fmax(large[i].usual - overhead, 1e-9) / 1e9);
        flow->stall = fmaxf(flow->stall, (float)(first[i].worst - large[i].usual));
        for (int end = 0; end < 2; end++)
            flow->cpu_waits[end] = (float)large[i].cpu_waits[end];
    }
    free(first);
}

void time_round(const struct trial_timer *timer, const struct round *round, struct flow *flows,
                size_t count)
{
    bool at_once = round_runs_rails_at_once(round);
    struct flow_time *times = NEW(struct flow_time, 2 * count);
    int rails = 1;
    for (size_t i = 0; i < count && !at_once; i++)
        rails = flows[i].rail >= rails ? flows[i].rail + 1 : rails;
    for (int rail = 0; rail < rails; rail++) {
        struct flow_selection selection = {flows, count, at_once ? -1 : rail, -1};
        time_latency(timer, &selection, !at_once && round->kind != ROUND_LINKS, times);
        for (selection.way = 0; selection.way < 2; selection.way++)
            time_bandwidth(timer, round, &selection, times, times + count);
    }
    free(times);
}
