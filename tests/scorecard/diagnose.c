// Diagnose's own strategy and blame, with the drawn fabric in place of the ranks.
#include <stdlib.h>

#include "base/alloc.h"
#include "modes/diagnose/strategy.h"
#include "stats/quantile.h"
#include "tests/scorecard/scorecard.h"

enum { REPEATS = 5 };

static void measure_way(struct fabric *fabric, struct flow *flows, size_t count, size_t way)
{
    struct transfer *transfers = NEW(struct transfer, count / 2);
    double(*seconds)[REPEATS] = allocate(count / 2, sizeof *seconds), bytes = fabric->wire * 3e7;
    for (size_t i = 0; i < count / 2; i++) {
        transfers[i].from_port = flows[2 * i + way].from_port;
        transfers[i].to_port = flows[2 * i + way].to_port;
    }
    fabric_route(fabric, transfers, count / 2);
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        fabric->now += fabric_send(fabric, transfers, count / 2, bytes);
        for (size_t i = 0; i < count / 2; i++)
            seconds[i][repeat] = transfers[i].seconds;
    }
    for (size_t i = 0; i < count / 2; i++)
        flows[2 * i + way].bandwidth = (float)(bytes / quantile(seconds[i], REPEATS, 0.5) / 1e9);
    free(seconds);
    free(transfers);
}

static void measure_round(void *fabric, const struct round *round, struct flow *flows, size_t count)
{
    for (size_t i = 0; round->kind == ROUND_INTRA_HOST && i < count; i++)
        flows[i].bandwidth = 400;
    for (size_t way = 0; round->kind != ROUND_INTRA_HOST && way < 2; way++)
        measure_way(fabric, flows, count, way);
}

struct diagnosis diagnose_fabric(struct fabric *fabric)
{
    struct trials trials = investigate(&fabric->cluster, measure_round, fabric);
    struct diagnosis diagnosis = blame(&fabric->cluster, &trials);
    free(trials.flows);
    return diagnosis;
}

struct answer score_diagnose(struct fabric *fabric, bool faulty)
{
    if (faulty)
        fabric_draw_faults(fabric, 8);
    struct diagnosis diagnosis = diagnose_fabric(fabric);
    struct answer answer = answer_of(fabric, &diagnosis);
    diagnosis_free(&diagnosis);
    return answer;
}
