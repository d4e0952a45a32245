// Which pairings are slow: each curve against its like, at the largest size that enough have.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "modes/diagnose/scoreboard.h"
#include "report/norms.h"
#include "report/pair_runs.h"
#include "stats/quantile.h"

#define DEVIATIONS 5   // below the usual; chance gets there once in 3 million
#define BLUNT_LOSS 0.4 // if scatter hides this much, finding nothing proves nothing
enum { MAX_MATRICES = 12 };

// A curve, and how far down its sizes the comparison has come.
struct pair_speed {
    struct pairing *pairing;
    struct run *run;
    const struct curve *curve;
    size_t left; // points
    bool judged;
};

// The readings of one kind of curve that have one size.
struct peers {
    struct pair_speed **readings;
    size_t count, pairings, waiting; // the last: those not judged yet
    size_t size;
    const struct point *fastest;
};

struct comparison_counts {
    double widest_loss;
    bool outrun;             // a few hosts are far faster than the baseline
    const char *last_mapped; // the collective
};

static const struct point *point_of(const struct pair_speed *reading)
{
    return &reading->curve->points[reading->left - 1];
}

// From the times, since logs round a low busbw to a digit or none.
static double speed_of(const struct peers *peers, size_t i)
{
    return peers->fastest->time_us / point_of(peers->readings[i])->time_us;
}

static int compare_names(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_kinds(const struct curve *a, const struct curve *b)
{
    int orders[] = {compare_names(a->collective, b->collective),
                    a->in_place - b->in_place,
                    compare_names(a->type, b->type),
                    compare_names(a->op, b->op),
                    (a->root > b->root) - (a->root < b->root),
                    (a->ranks > b->ranks) - (a->ranks < b->ranks)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static int compare_readings(const void *left, const void *right)
{
    const struct pair_speed *a = left, *b = right;
    int order = compare_kinds(a->curve, b->curve);
    return order ? order : (a->pairing > b->pairing) - (a->pairing < b->pairing);
}

// Gathers the largest size that is left; false if there is none.
static bool gather(struct peers *peers, struct pair_speed *readings, size_t count)
{
    *peers = (struct peers){.readings = peers->readings};
    for (struct pair_speed *reading = readings; reading < readings + count; reading++) {
        while (reading->left &&
               !(point_of(reading)->time_us > 1e-3 && point_of(reading)->time_us < 1e15))
            reading->left--;
        if (reading->left)
            peers->size = max_size(peers->size, point_of(reading)->size);
    }
    for (struct pair_speed *reading = readings; reading < readings + count; reading++) {
        if (!reading->left || point_of(reading)->size != peers->size)
            continue;
        peers->pairings +=
            !peers->count || peers->readings[peers->count - 1]->pairing != reading->pairing;
        peers->waiting += !reading->judged;
        peers->readings[peers->count++] = reading;
        if (!peers->fastest || point_of(reading)->time_us < peers->fastest->time_us)
            peers->fastest = point_of(reading);
    }
    return peers->count > 0;
}

// The loss that scatter does not explain.
static double find_least_loss(const struct peers *peers)
{
    double *logs = NEW(double, peers->count);
    size_t count = 0;
    for (size_t i = 0; i < peers->count; i++)
        if (i == 0 || peers->readings[i]->pairing != peers->readings[i - 1]->pairing)
            logs[count++] = log(speed_of(peers, i));
    sort_numbers(logs, count);
    double deviation = densest_half_deviation(logs, count);
    free(logs);
    return fmax(least_telling_loss(peers->size, peers->fastest->time_us),
                -expm1(-DEVIATIONS * deviation));
}

static struct scoreboard scoreboard_of(const struct pair_study *study, const struct peers *peers)
{
    struct observations seen = {NEW(struct observation, 2 * peers->count), 0};
    for (size_t i = 0; i < peers->count; i++) {
        const int *hosts = peers->readings[i]->pairing->ends[PART_HOST];
        scoreboard_observe_both(&seen, hosts[0], hosts[1], speed_of(peers, i));
    }
    struct scoreboard scoreboard =
        scoreboard_build(&seen, study->counts[PART_HOST], 1, find_least_loss(peers), 0);
    free(seen.items);
    return scoreboard;
}

static void judge_peers(const struct pair_study *study, const struct peers *peers,
                        struct comparison_counts *tally)
{
    struct scoreboard scoreboard = scoreboard_of(study, peers);
    tally->widest_loss = fmax(tally->widest_loss, scoreboard.tolerance);
    tally->outrun |= scoreboard_outstanding(&scoreboard) > 0;
    for (size_t i = 0; i < peers->count; i++) {
        struct pair_speed *reading = peers->readings[i];
        struct pairing *pairing = reading->pairing;
        if (reading->judged)
            continue;
        reading->judged = reading->run->judged_as_pair = true;
        pairing->judged++;
        double speed = speed_of(peers, i), usual = scoreboard.baselines[0];
        if (scoreboard_is_fast(&scoreboard, 0, speed))
            continue;
        reading->run->slow = true;
        pairing->repeated |= pairing->slow > 0 && pairing->worst.run != reading->run;
        if (pairing->slow++ == 0 || speed / usual < pairing->worst.share)
            pairing->worst = (struct shortfall){reading->run,
                                                reading->curve,
                                                peers->size,
                                                speed * peers->fastest->busbw,
                                                usual * peers->fastest->busbw,
                                                speed / usual};
    }
    scoreboard_free(&scoreboard);
}

static void add_matrix(const struct pair_study *study, const struct peers *peers)
{
    const struct pair_part *hosts = study->parts[PART_HOST];
    const struct curve *curve = peers->readings[0]->curve;
    const char **names = NEW(const char *, study->counts[PART_HOST]);
    for (int host = 0; host < study->counts[PART_HOST]; host++)
        names[host] = hosts[host].host;
    char *title = text_format("%s busbw at %s", curve->collective ? curve->collective : "Pairs'",
                              size_label(peers->size).text);
    if (curve->ranks > 0)
        text_append(&title, ", %d ranks", curve->ranks);
    struct matrix *matrix = matrix_new(names, NULL, (size_t)study->counts[PART_HOST], title);
    for (size_t i = 0; i < peers->count; i++) {
        const int *ends = peers->readings[i]->pairing->ends[PART_HOST];
        for (int end = 0; end < 2; end++)
            matrix_add(matrix, hosts[ends[end]].host, hosts[ends[!end]].host,
                       point_of(peers->readings[i])->busbw);
    }
    APPEND(study->report->matrices, study->report->matrix_count, matrix);
    free(title);
    free(names);
}

static void compare_kind(const struct pair_study *study, struct pair_speed *readings, size_t count,
                         struct comparison_counts *tally)
{
    const char *collective = readings->curve->collective ? readings->curve->collective : "";
    struct peers peers = {.readings = NEW(struct pair_speed *, count)};
    while (gather(&peers, readings, count)) {
        if (peers.waiting && peers.pairings >= FEWEST_PAIRS)
            judge_peers(study, &peers, tally);
        if (peers.pairings > 1 && 2 * peers.count > count &&
            study->report->matrix_count < MAX_MATRICES &&
            (!tally->last_mapped || strcmp(tally->last_mapped, collective) != 0)) {
            add_matrix(study, &peers);
            tally->last_mapped = collective;
        }
        for (size_t i = 0; i < peers.count; i++)
            peers.readings[i]->left--;
    }
    free(peers.readings);
}

static void state_doubts(const struct pair_study *study, const struct comparison_counts *tally)
{
    if (tally->widest_loss > BLUNT_LOSS)
        report_add_finding(study->report,
                           finding_new(FINDING_INCONCLUSIVE,
                                       "like pair runs scatter so much that a loss of %.0f%% could "
                                       "hide among them. Stop other traffic, and run them again",
                                       100 * tally->widest_loss));
    if (tally->outrun)
        report_add_finding(study->report,
                           finding_new(FINDING_INCONCLUSIVE,
                                       "a few pairs are far faster than the rest, so either the "
                                       "rest are slow, or the hardware or the settings differ"));
}

void pairs_compare(const struct pair_study *study, const struct pair_set *pair_set)
{
    struct pair_speed *readings = NULL;
    size_t count = 0;
    EACH_PAIRING (pairing, pair_set)
        for (size_t i = 0; i < pairing->run_count; i++) {
            struct run *run = pairing->runs[i];
            for (const struct curve *curve = run->curves;
                 curve && curve < run->curves + run->curve_count; curve++)
                if (curve->group_hosts == 0)
                    APPEND(readings, count,
                           (struct pair_speed){pairing, run, curve, curve->count, false});
        }
    if (readings)
        qsort(readings, count, sizeof *readings, compare_readings);
    struct comparison_counts tally = {0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_kinds(readings[first].curve, readings[end].curve) == 0)
            end++;
        compare_kind(study, readings + first, end - first, &tally);
    }
    free(readings);
    state_doubts(study, &tally);
}
