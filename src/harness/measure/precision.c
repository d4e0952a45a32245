#include "harness/measure/precision.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "stats/interval.h"
#include "stats/quantile.h"

// A sample dwarfs the skew of the barrier before it.
#define SAMPLE_US 5000
enum { MAX_ITERATIONS = 100000, MAX_SAMPLES = 4096 };

struct samples {
    struct measurement *each; // the first only finds the rate
    double *times;            // of the others
    size_t count, timed;
};

static void take_sample(const struct session *session, struct comm *comm, struct test_case *test,
                        struct samples *samples)
{
    struct measurement measurement;
    measure(session, comm, test, &measurement);
    if (samples->count > 0)
        APPEND(samples->times, samples->timed, fmax(measurement.overall.time_us, 1e-6));
    APPEND(samples->each, samples->count, measurement);
    test->cycle++;
}

// Looks only when the samples have doubled, since each look is a chance to be lucky.
static bool is_done(const struct samples *samples, const struct precision *precision,
                    double elapsed)
{
    size_t count = samples->timed, rounds = count / INTERVAL_BLOCKS;
    if (count >= max_size(precision->min_samples, INTERVAL_MIN_SAMPLES) &&
        (elapsed >= precision->seconds || count >= MAX_SAMPLES))
        return true;
    return count % INTERVAL_BLOCKS == 0 && (rounds & (rounds - 1)) == 0 &&
           median_interval(samples->times, count) <= precision->target;
}

static struct measurement sum_up(struct samples *samples, uint64_t cycle)
{
    double interval = median_interval(samples->times, samples->timed);
    double median = quantile(samples->times, samples->timed, 0.5);
    size_t chosen = 1;
    while (chosen < samples->timed && fmax(samples->each[chosen].overall.time_us, 1e-6) != median)
        chosen++;
    struct measurement sum = samples->each[chosen];
    for (size_t i = 0; i < samples->count; i++) {
        if (i == chosen)
            continue;
        result_add_counts(&sum.overall, &samples->each[i].overall);
        for (int group = 0; group < sum.group_count; group++)
            result_add_counts(&sum.groups[group], &samples->each[i].groups[group]);
        sum.failed_threads = max_size(sum.failed_threads, samples->each[i].failed_threads);
        measurement_free(&samples->each[i]);
    }
    for (int group = -1; group < sum.group_count; group++) {
        struct result *result = group < 0 ? &sum.overall : &sum.groups[group];
        result->cycle = cycle;
        result->samples = samples->timed;
        result->interval = interval;
    }
    return sum;
}

void measure_precisely(const struct session *session, struct comm *comm,
                       const struct test_case *asked, const struct precision *precision,
                       struct measurement *measurement)
{
    const struct group *world = &session->job.world;
    struct test_case test = *asked;
    struct samples samples = {0};
    double start = clock_now();
    test.cycle *= 2 * (uint64_t)MAX_SAMPLES;
    test.iterations = precision->keeps_iterations ? test.iterations : min_size(test.iterations, 3);
    take_sample(session, comm, &test, &samples);
    if (!precision->keeps_iterations) {
        // Graph launches and batches multiply what an iteration is.
        const struct result *first = &samples.each->overall;
        double each_us = first->time_max_us * (double)first->timed_ops / (double)test.iterations;
        test.iterations = (uint64_t)fmin(ceil(SAMPLE_US / each_us), MAX_ITERATIONS);
        group_broadcast(world, 0, &test.iterations, sizeof test.iterations);
    }
    for (bool done = false; !done; group_broadcast(world, 0, &done, sizeof done)) {
        take_sample(session, comm, &test, &samples);
        done = is_done(&samples, precision, clock_now() - start);
    }
    *measurement = sum_up(&samples, asked->cycle);
    free(samples.each);
    free(samples.times);
}
