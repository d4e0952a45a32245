#include "harness/measure/iteration_stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "stats/quantile.h"

static double nearest_rank(const double *sorted, size_t count, size_t percent)
{
    return sorted[(count * percent + 99) / 100 - 1];
}

// By nccl-tests' definitions, from the times that are not skipped.
static void summarise(struct spread *spread)
{
    size_t count = spread->count - spread->skipped;
    double *sorted = NEW(double, count), sum = 0, squares = 0;
    memcpy(sorted, spread->times + spread->skipped, count * sizeof *sorted);
    sort_numbers(sorted, count);
    for (size_t i = 0; i < count; i++)
        sum += sorted[i];
    spread->mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (sorted[i] - spread->mean) * (sorted[i] - spread->mean);
    spread->deviation = sqrt(squares / (double)count);
    spread->variation_percent = spread->mean > 0 ? 100 * spread->deviation / spread->mean : 0;
    spread->min = sorted[0];
    spread->max = sorted[count - 1];
    spread->p50 = sorted[count / 2];
    spread->p95 = nearest_rank(sorted, count, 95);
    spread->p99 = nearest_rank(sorted, count, 99);
    free(sorted);
}

void spread_gather(const struct session *session, const struct shift *shift, struct spread *spread)
{
    const struct group *world = &session->job.world;
    spread->count = shift->workers->step->iterations;
    spread->skipped = (size_t)session->options->sweep.skipped_iterations;
    spread->times = NEW(double, spread->count);
    for (int thread = 0; thread < shift->threads; thread++)
        for (size_t i = 0; i < spread->count; i++)
            spread->times[i] = fmax(spread->times[i], 1e6 * shift->workers[thread].samples[i]);
    // Only -J shows each process's times, and only process 0 need have been given it.
    if (group_combine_integer(world, COMBINE_MAX, session->options->json_path != NULL)) {
        spread->process_times = group_gather(world, spread->times, spread->count * sizeof(double));
        spread->processes = world->size;
    }
    group_combine(world, COMBINE_MAX, spread->times, spread->count);
    summarise(spread);
}
