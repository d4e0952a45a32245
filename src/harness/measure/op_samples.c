#include "harness/measure/op_samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "harness/measure/case_run.h"

// One process's figures for one operation.
enum { MAX_TIME, MAX_NEGATED_TIME, MAX_ASLEEP, MAX_OFF_CPU, MAX_COUNT };
enum { SUM_TIME, SUM_ASLEEP, SUM_OFF_CPU, SUM_COUNT };

#define RANK_BITS ((uint64_t)VF_MAX_RANKS - 1)

// The rank rides in a time's last bits, so that a plain maximum also says whose it is.
static double tagged_with_rank(double seconds, int rank)
{
    uint64_t bits;
    seconds = fmax(seconds, 1e-12);
    memcpy(&bits, &seconds, sizeof bits);
    bits = (bits & ~RANK_BITS) | (uint64_t)rank;
    memcpy(&seconds, &bits, sizeof bits);
    return seconds;
}

static int tag_of(double seconds)
{
    uint64_t bits;
    memcpy(&bits, &seconds, sizeof bits);
    return (int)(bits & RANK_BITS);
}

static void fill_figures(const struct case_run *case_run, size_t sample, double *maxima,
                         double *sums)
{
    maxima[MAX_NEGATED_TIME] = -INFINITY;
    for (int i = 0; i < case_run->threads; i++) {
        const struct worker *worker = &case_run->workers[i];
        double time = worker->loop_seconds[sample];
        maxima[MAX_TIME] =
            fmax(maxima[MAX_TIME], tagged_with_rank(time, worker->states->rank->number));
        maxima[MAX_NEGATED_TIME] = fmax(maxima[MAX_NEGATED_TIME], -time);
        sums[SUM_TIME] += time / case_run->threads;
    }
    // Threads sleep while they wait for each other, so their absence says nothing.
    if (case_run->threads == 1) {
        sums[SUM_ASLEEP] = case_run->workers->sched_times[sample].asleep;
        sums[SUM_OFF_CPU] = case_run->workers->sched_times[sample].off_cpu;
    }
    maxima[MAX_ASLEEP] = tagged_with_rank(sums[SUM_ASLEEP], case_run->states->rank->number);
    maxima[MAX_OFF_CPU] = tagged_with_rank(sums[SUM_OFF_CPU], case_run->states->rank->number);
}

// The figures cross the very fabric that is in doubt, so a rank may be none of the job's.
static int known_rank(const struct session *session, double seconds)
{
    return tag_of(seconds) % session_total_ranks(session);
}

static struct off_cpu_time off_cpu_time_of(const struct session *session, double longest,
                                           double sum)
{
    int others = session->job.world.size - 1;
    return (struct off_cpu_time){longest, others ? fmax(sum - longest, 0) / others : 0,
                                 known_rank(session, longest)};
}

void measure_op_samples(const struct session *session, struct comm *comm,
                        const struct test_case *test, struct sched_stats *sched_stats,
                        struct op_samples *samples)
{
    const struct group *world = &session->job.world;
    struct case_run case_run =
        run_case(session, comm, test,
                 (struct case_request){.keeps_each_op = true, .sched_stats = sched_stats});
    size_t count = test->iterations;
    double *maxima = NEW(double, (count * MAX_COUNT) + 1);
    double *sums = NEW(double, (count * SUM_COUNT));
    double *unverified = &maxima[count * MAX_COUNT];
    for (size_t i = 0; i < count; i++)
        fill_figures(&case_run, i, &maxima[i * MAX_COUNT], &sums[i * SUM_COUNT]);
    *unverified = (double)(count - case_run.workers->verified_ops);
    group_combine(world, COMBINE_MAX, maxima, count * MAX_COUNT + 1);
    group_combine(world, COMBINE_SUM, sums, count * SUM_COUNT);

    for (size_t i = 0; i < count; i++) {
        const double *max = &maxima[i * MAX_COUNT], *sum = &sums[i * SUM_COUNT];
        samples->each[i] = (struct op_sample){
            .slowest = max[MAX_TIME],
            .mean = sum[SUM_TIME] / world->size,
            .fastest = -max[MAX_NEGATED_TIME],
            .last_rank = known_rank(session, max[MAX_TIME]),
            .cycle = case_run.workers->sched_times[i].cycle,
            .asleep = off_cpu_time_of(session, max[MAX_ASLEEP], sum[SUM_ASLEEP]),
            .off_cpu = off_cpu_time_of(session, max[MAX_OFF_CPU], sum[SUM_OFF_CPU])};
    }
    samples->count = count;
    samples->verified = count - (uint64_t)*unverified;
    samples->wrong = case_run.wrong;
    free(sums);
    free(maxima);
    case_run_free(session, &case_run);
}
