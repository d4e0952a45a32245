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
static double signed_by(double seconds, int rank)
{
    uint64_t bits;
    seconds = fmax(seconds, 1e-12);
    memcpy(&bits, &seconds, sizeof bits);
    bits = (bits & ~RANK_BITS) | (uint64_t)rank;
    memcpy(&seconds, &bits, sizeof bits);
    return seconds;
}

static int signer_of(double seconds)
{
    uint64_t bits;
    memcpy(&bits, &seconds, sizeof bits);
    return (int)(bits & RANK_BITS);
}

static struct error *measure_each(struct worker *worker, void *attendance)
{
    worker->burst_seconds = NEW(double, worker->step->iterations);
    if (worker->thread == 0) {
        worker->attendance = attendance;
        worker->presences = NEW(struct presence_times, worker->step->iterations);
    }
    return worker_measure(worker, NULL);
}

static void fill_figures(const struct shift *shift, size_t lap, double *maxima, double *sums)
{
    maxima[MAX_NEGATED_TIME] = -INFINITY;
    for (int i = 0; i < shift->threads; i++) {
        const struct worker *worker = &shift->workers[i];
        double time = worker->burst_seconds[lap];
        maxima[MAX_TIME] = fmax(maxima[MAX_TIME], signed_by(time, worker->shares->rank->number));
        maxima[MAX_NEGATED_TIME] = fmax(maxima[MAX_NEGATED_TIME], -time);
        sums[SUM_TIME] += time / shift->threads;
    }
    // Threads sleep while they wait for each other, so their absence says nothing.
    if (shift->threads == 1) {
        sums[SUM_ASLEEP] = shift->workers->presences[lap].asleep;
        sums[SUM_OFF_CPU] = shift->workers->presences[lap].off_cpu;
    }
    maxima[MAX_ASLEEP] = signed_by(sums[SUM_ASLEEP], shift->shares->rank->number);
    maxima[MAX_OFF_CPU] = signed_by(sums[SUM_OFF_CPU], shift->shares->rank->number);
}

// The figures cross the very fabric that is in doubt, so a rank may be none of the job's.
static int known_rank(const struct session *session, double seconds)
{
    return signer_of(seconds) % session_total_ranks(session);
}

static struct absence absence_of(const struct session *session, double longest, double sum)
{
    int others = session->job.world.size - 1;
    return (struct absence){longest, others ? fmax(sum - longest, 0) / others : 0,
                            known_rank(session, longest)};
}

void measure_laps(const struct session *session, struct team *team, const struct step *step,
                  struct attendance *attendance, struct laps *laps)
{
    const struct group *world = &session->job.world;
    struct shift shift = shift_run(session, team, step, measure_each, attendance);
    size_t count = step->iterations;
    double *maxima = NEW(double, (count * MAX_COUNT) + 1);
    double *sums = NEW(double, (count * SUM_COUNT) + 1);
    double *unverified = &maxima[count * MAX_COUNT], *wrong = &sums[count * SUM_COUNT];
    for (size_t i = 0; i < count; i++)
        fill_figures(&shift, i, &maxima[i * MAX_COUNT], &sums[i * SUM_COUNT]);
    for (int i = 0; i < session->rank_count; i++)
        *wrong += (double)shift.shares[i].fault.wrong;
    *unverified = (double)(count - shift.workers->verified_ops);
    double own_wrong = *wrong;
    group_combine(world, COMBINE_MAX, maxima, count * MAX_COUNT + 1);
    group_combine(world, COMBINE_SUM, sums, count * SUM_COUNT + 1);

    for (size_t i = 0; i < count; i++) {
        const double *most = &maxima[i * MAX_COUNT], *sum = &sums[i * SUM_COUNT];
        laps->each[i] =
            (struct lap){.slowest = most[MAX_TIME],
                         .mean = sum[SUM_TIME] / world->size,
                         .fastest = -most[MAX_NEGATED_TIME],
                         .last_rank = known_rank(session, most[MAX_TIME]),
                         .cycle = shift.workers->presences[i].cycle,
                         .asleep = absence_of(session, most[MAX_ASLEEP], sum[SUM_ASLEEP]),
                         .off_cpu = absence_of(session, most[MAX_OFF_CPU], sum[SUM_OFF_CPU])};
    }
    laps->count = count;
    laps->verified = count - (uint64_t)*unverified;
    laps->wrong = (uint64_t)fmax(*wrong, own_wrong);
    if (laps->wrong)
        report_faults(session, step, shift.shares);
    free(sums);
    free(maxima);
    shift_free(session, &shift);
}
