#include "harness/measure/iteration_stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "stats/quantile.h"

// By nccl-tests' definitions, from the times that are not skipped.
static void summarise(struct iteration_stats *iteration_stats)
{
    size_t count = iteration_stats->count - iteration_stats->skipped;
    double *sorted = NEW(double, count), sum = 0, squares = 0;
    memcpy(sorted, iteration_stats->times + iteration_stats->skipped, count * sizeof *sorted);
    sort_numbers(sorted, count);
    for (size_t i = 0; i < count; i++)
        sum += sorted[i];
    iteration_stats->mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (sorted[i] - iteration_stats->mean) * (sorted[i] - iteration_stats->mean);
    iteration_stats->deviation = sqrt(squares / (double)count);
    iteration_stats->variation_percent =
        iteration_stats->mean > 0 ? 100 * iteration_stats->deviation / iteration_stats->mean : 0;
    iteration_stats->min = sorted[0];
    iteration_stats->max = sorted[count - 1];
    iteration_stats->p50 = sorted[count / 2];
    iteration_stats->p95 = sorted[nearest_rank(count, 0.95) - 1];
    iteration_stats->p99 = sorted[nearest_rank(count, 0.99) - 1];
    free(sorted);
}

void iteration_stats_gather(const struct session *session, const struct case_run *case_run,
                            struct iteration_stats *iteration_stats)
{
    const struct group *world = &session->job.world;
    iteration_stats->count = case_run->workers->test->iterations;
    iteration_stats->skipped = (size_t)session->options->loop.skipped_iterations;
    iteration_stats->times = NEW(double, iteration_stats->count);
    for (int thread = 0; thread < case_run->threads; thread++)
        for (size_t i = 0; i < iteration_stats->count; i++)
            iteration_stats->times[i] =
                fmax(iteration_stats->times[i], 1e6 * case_run->workers[thread].samples[i]);
    // Only -J shows each process's times, and only process 0 need have been given it.
    if (group_combine_integer(world, COMBINE_MAX, session->options->json_path != NULL)) {
        iteration_stats->process_times =
            group_gather(world, iteration_stats->times, iteration_stats->count * sizeof(double));
        iteration_stats->processes = world->size;
    }
    group_combine(world, COMBINE_MAX, iteration_stats->times, iteration_stats->count);
    summarise(iteration_stats);
}
