#include "report/lone_runs.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "stats/quantile.h"

enum { SAMPLE = 100 };
#define GROSS_LOSS 0.3

// The curves of one collective, type, op and placement, whatever their ranks.
struct peer_curves {
    const struct report *report;
    const struct like_curves *curves;
    json_t *counts; // by class_key
};

static const struct run *run_of(const struct peer_curves *peers, const struct run_curve *one)
{
    return peers->report->runs[one->run];
}

static const struct setup *setup_of(const struct peer_curves *peers, const struct run_curve *one)
{
    return &peers->report->setups.each[run_of(peers, one)->setup];
}

static const struct point *last_of(const struct curve *curve)
{
    return &curve->points[curve->count - 1];
}

// Curves of one class have been held against each other to their end.
static struct label class_key(const struct peer_curves *peers, const struct run_curve *one)
{
    struct label key;
    snprintf(key.text, sizeof key.text, "%x %zx", (unsigned)setup_of(peers, one)->hardware,
             last_of(one->curve)->size);
    return key;
}

// A log that does not list its devices may have had any number of hosts.
static bool is_peer(const struct peer_curves *peers, const struct run_curve *own,
                    const struct run_curve *other)
{
    const struct run_record *a = &run_of(peers, own)->header, *b = &run_of(peers, other)->header;
    return own->run != other->run && (!a->hosts || a->hosts == b->hosts) &&
           a->simulated == b->simulated &&
           (own->curve->collective ||
            same_text(json_text_in(setup_of(peers, own)->facts, "file"),
                      json_text_in(setup_of(peers, other)->facts, "file")));
}

static double log_speed(const struct point *point, bool by_busbw)
{
    return by_busbw ? log(point->busbw) : log((double)point->size) - point->log_time;
}

// How far `point` lies behind `curve`, which is interpolated, and level beyond its end; or NaN.
static double gap_to(const struct curve *curve, const struct point *point)
{
    bool by_busbw = point_has_exact_busbw(point);
    const struct point *above = last_of(curve);
    while (above > curve->points && above[-1].size >= point->size)
        above--;
    double speed = log_speed(above, by_busbw);
    if (above->size > point->size) {
        if (above == curve->points)
            return NAN;
        const struct point *below = above - 1;
        speed += (log_speed(below, by_busbw) - speed) *
                 log((double)above->size / (double)point->size) /
                 log((double)above->size / (double)below->size);
    }
    return speed - log_speed(point, by_busbw);
}

static bool is_gross(const struct point *point, double gap)
{
    return -expm1(-gap) >= fmax(GROSS_LOSS, 1.5 * least_telling_loss(point->size, point->time_us));
}

static size_t count_peers(const struct peer_curves *peers, const struct run_curve *own)
{
    size_t count = 0;
    for (size_t i = 0; i < peers->curves->count; i++)
        count += is_peer(peers, own, &peers->curves->each[i]);
    return count;
}

// The gap that more than half of an even sample of the peers reach; or NaN.
static double gap_to_most(const struct peer_curves *peers, const struct run_curve *own,
                          size_t peer_count, const struct point *point)
{
    double gaps[SAMPLE];
    size_t count = 0, seen = 0, stride = peer_count / SAMPLE + 1;
    for (size_t i = 0; i < peers->curves->count; i++) {
        const struct run_curve *other = &peers->curves->each[i];
        if (!is_peer(peers, own, other) || seen++ % stride)
            continue;
        gaps[count] = gap_to(other->curve, point);
        count += isfinite(gaps[count]) != 0;
    }
    sort_numbers(gaps, count);
    return count ? gaps[(count - 1) / 2] : NAN;
}

static bool have_same_hosts(const struct run *a, const struct run *b)
{
    const struct text_list *left = &a->header.host_names, *right = &b->header.host_names;
    size_t same = 0;
    while (same < min_size(left->count, right->count) &&
           same_text(left->each[same], right->each[same]))
        same++;
    return same > 0 && same == max_size(left->count, right->count);
}

// Its own hosts were fast with other ranks or settings, so those explain the loss.
static bool is_experiment(const struct peer_curves *peers, const struct run_curve *own)
{
    const struct point *last = last_of(own->curve);
    for (size_t i = 0; i < peers->curves->count; i++) {
        const struct run_curve *other = &peers->curves->each[i];
        if (setup_of(peers, other) != setup_of(peers, own) &&
            have_same_hosts(run_of(peers, own), run_of(peers, other)) &&
            is_gross(last, gap_to(other->curve, last)))
            return true;
    }
    return false;
}

static void judge_curve(const struct peer_curves *peers, const struct run_curve *own,
                        struct lag *lag)
{
    size_t alike = (size_t)json_integer_in(peers->counts, class_key(peers, own).text);
    if (run_of(peers, own)->status != STATUS_PASS || !are_few(alike, peers->curves->count))
        return;
    size_t count = count_peers(peers, own);
    if (!are_few(alike, count + 1))
        return;
    const struct point *last = last_of(own->curve);
    double gap = gap_to_most(peers, own, count, last);
    if (!is_gross(last, gap) || gap <= lag->gap)
        return;
    // One odd figure is no plateau.
    if (own->curve->count > 1 && last[-1].size >= last->size / 4 &&
        !is_gross(last - 1, gap_to_most(peers, own, count, last - 1)))
        return;
    if (!is_experiment(peers, own))
        *lag = (struct lag){
            .severity = SEVERITY_DOUBT, .curve = own->curve, .point = last, .gap = gap};
}

void find_lone_lags(const struct report *report, struct lag *lags)
{
    struct curve_sets sets = curve_sets_across_ranks(report->runs, report->count);
    for (const struct like_curves *set = sets.sets; set < sets.sets + sets.count; set++) {
        struct peer_curves peers = {report, set, json_object()};
        for (size_t i = 0; i < set->count; i++) {
            struct label key = class_key(&peers, &set->each[i]);
            json_object_set_new_nocheck(peers.counts, key.text,
                                        json_integer(json_integer_in(peers.counts, key.text) + 1));
        }
        for (size_t i = 0; i < set->count; i++)
            judge_curve(&peers, &set->each[i], &lags[set->each[i].run]);
        json_decref(peers.counts);
    }
    curve_sets_free(&sets);
}
