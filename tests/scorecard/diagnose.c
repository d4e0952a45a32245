// Diagnose's own trials, strategy and blame, with the drawn fabric in place of the ranks.
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "modes/diagnose/strategy.h"
#include "modes/diagnose/trial_timer.h"
#include "tests/scorecard/random.h"
#include "tests/scorecard/scorecard.h"

enum { REPEATS = 5, MAX_ITERATIONS = 16 };
#define REQUEST_SECONDS 2e-3 // of barriers and control messages
#define VERIFY_RATE 20e9     // bytes a second, between the messages
#define LATEST_START 8.0     // seconds: a fault that begins after the watch cannot be seen

struct samples {
    double seconds[MAX_ITERATIONS], total, cpu_waits[2];
};

// Keeps them sorted.
static void add_sample(struct samples *samples, uint64_t count, const struct transfer *transfer)
{
    for (; count > 0 && samples->seconds[count - 1] > transfer->seconds; count--)
        samples->seconds[count] = samples->seconds[count - 1];
    samples->seconds[count] = transfer->seconds;
    samples->total += transfer->seconds;
    for (int end = 0; end < 2; end++)
        samples->cpu_waits[end] += transfer->cpu_waits[end];
}

// A batch of small messages is drawn as one, whose delays all of them share.
static struct flow_time time_of(const struct samples *samples, const struct transfer *transfer,
                                struct messages messages)
{
    double batch = (double)messages.batch, rest = (batch - 1) * transfer->latency;
    return (struct flow_time){.usual =
                                  (samples->seconds[(messages.iterations - 1) / 4] + rest) / batch,
                              .least = (samples->seconds[0] + rest) / batch,
                              .worst = (samples->seconds[messages.iterations - 1] + rest) / batch,
                              .cpu_waits = {samples->cpu_waits[0] / samples->total,
                                            samples->cpu_waits[1] / samples->total}};
}

static void send_messages(void *context, const struct flow_selection *selection,
                          struct messages messages, struct flow_time *times)
{
    struct fabric *fabric = context;
    size_t count = 0;
    for (size_t i = 0; i < selection->count; i++)
        count += is_chosen(selection, i);
    struct transfer *transfers = NEW(struct transfer, count);
    struct samples *samples = NEW(struct samples, count);
    for (size_t i = 0, k = 0; i < selection->count; i++)
        if (is_chosen(selection, i))
            transfers[k++] = (struct transfer){.from_port = selection->flows[i].from_port,
                                               .to_port = selection->flows[i].to_port};
    fabric_route(fabric, transfers, count);
    fabric->now += REQUEST_SECONDS;
    for (uint64_t done = 0; done < messages.iterations; done++) {
        double bytes = (double)messages.bytes;
        fabric->now += fabric_send(fabric, transfers, count, bytes) + bytes / VERIFY_RATE;
        for (size_t k = 0; k < count; k++)
            add_sample(&samples[k], done, &transfers[k]);
    }
    for (size_t i = 0, k = 0; i < selection->count; k += is_chosen(selection, i++))
        if (is_chosen(selection, i))
            times[i] = time_of(&samples[k], &transfers[k], messages);
    free(samples);
    free(transfers);
}

static double measure_round(void *context, const struct round *round, struct flow *flows,
                            size_t count)
{
    struct trial_timer *timer = context;
    struct fabric *fabric = timer->context;
    double start = fabric->now;
    if (round->kind != ROUND_INTRA_HOST)
        time_round(timer, round, flows, count);
    for (size_t i = 0; round->kind == ROUND_INTRA_HOST && i < count; i++)
        flows[i].bandwidth = (float)(400 * (1 + fabric->jitter * draw_bell(&fabric->random)));
    return fabric->now - start;
}

struct diagnosis diagnose_fabric(struct fabric *fabric)
{
    // The size that diagnose settles on, in host memory on slow links and on GPUs otherwise.
    size_t bytes = MIB, most = fabric->wire < 5 ? 32 * MIB : 256 * MIB;
    while (bytes < most && (double)bytes < 0.03 * fabric->wire * 1e9)
        bytes *= 2;
    struct trial_timer timer = {send_messages, fabric, bytes, (double)bytes / fabric->wire / 1e9,
                                REPEATS};
    fabric->cluster.watch_seconds = WATCH_SECONDS;
    struct trials trials = investigate(&fabric->cluster, measure_round, &timer);
    struct diagnosis diagnosis = blame(&fabric->cluster, &trials);
    trials_free(&trials);
    return diagnosis;
}

// What doc/diagnose.md lists under Limits.
static const char *limit_of(const struct fabric *fabric)
{
    // Between just two leaves, a narrow design and a lost uplink look the same.
    int loaded_leaves =
        (fabric->cluster.host_count + fabric->hosts_per_leaf / 3) / fabric->hosts_per_leaf;
    if (fabric->fault_count == 0 && fabric->leaves > 1 && loaded_leaves <= 2 &&
        fabric->cluster.topology && fabric->cluster.oversubscription == 0 &&
        fabric->cables < fabric->hosts_per_leaf)
        return "two leaves, ratio unstated";
    for (int i = 0; i < fabric->fault_count; i++) {
        const struct planted_fault *fault = &fabric->faults[i];
        if (fault->part == PART_LINK && fault->timing == TIMING_FLAPPING)
            return "one pair that flaps";
        if (fault->part == PART_UPLINK && !fabric->cluster.topology)
            return "an uplink, no topology";
    }
    return NULL;
}

struct answer score_diagnose(struct fabric *fabric, bool faulty)
{
    if (faulty)
        fabric_draw_faults(fabric, LATEST_START);
    for (int i = 0; i < fabric->fault_count; i++)
        fabric->cluster.all_pairs |=
            fabric->faults[i].part == PART_LINK && fabric->cluster.host_count > ALWAYS_ALL_PAIRS;
    struct diagnosis diagnosis = diagnose_fabric(fabric);
    struct answer answer = answer_of(fabric, &diagnosis);
    answer.limit = limit_of(fabric);
    diagnosis_free(&diagnosis);
    return answer;
}
