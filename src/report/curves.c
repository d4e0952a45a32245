#include "report/curves.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

// Roots count as repeats, or `-r all` would give a curve for each rank.
bool curves_are_alike(const struct curve *a, const struct curve *b)
{
    return a->in_place == b->in_place && a->ranks == b->ranks && a->group_hosts == b->group_hosts &&
           a->together == b->together && a->service_level == b->service_level &&
           same_text(a->collective, b->collective) && same_text(a->type, b->type) &&
           same_text(a->op, b->op) && same_text(a->group_kind, b->group_kind);
}

struct curve *curves_find(struct curve **curves, size_t *count, const struct curve *key,
                          size_t *hint)
{
    // Placements alternate, so the curve before the last one is as likely as the one after it.
    size_t at = *hint > 0 && *hint < *count ? *hint - 1 : 0;
    for (size_t tried = 0; tried < *count; tried++, at = at + 1 == *count ? 0 : at + 1) {
        struct curve *curve = &(*curves)[at];
        if (curves_are_alike(curve, key)) {
            curve->root = curve->root == key->root ? key->root : NOBODY;
            *hint = at;
            return curve;
        }
    }
    if (*count == MAX_CURVES)
        return NULL;
    struct curve curve = *key;
    curve.collective = text_copy(key->collective);
    curve.type = text_copy(key->type);
    curve.op = text_copy(key->op);
    curve.group_kind = text_copy(key->group_kind);
    curve.points = NULL;
    curve.count = 0;
    *hint = *count;
    APPEND(*curves, *count, curve);
    return &(*curves)[*hint];
}

void curves_free(struct curve *curves, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(curves[i].collective);
        free(curves[i].type);
        free(curves[i].op);
        free(curves[i].group_kind);
        free(curves[i].points);
    }
    free(curves);
}

struct point point_of(const struct result *result)
{
    double busbw = result->busbw >= 0 ? result->busbw : NAN;
    double time_us = result->time_us > 0 ? result->time_us : NAN;
    return (struct point){.size = result->size,
                          .repeats = 1,
                          .wrong = result->wrong,
                          .time_us = time_us,
                          .busbw = busbw,
                          .min_busbw = busbw,
                          .max_busbw = busbw,
                          .ceiling_busbw = result->ceiling.busbw > 0 ? result->ceiling.busbw : NAN,
                          .log_time = log(time_us),
                          .interval = result->samples ? result->interval : NAN};
}

static void merge_point(struct point *sum, const struct point *more)
{
    double before = (double)sum->repeats, gap = more->log_time - sum->log_time;
    sum->repeats += more->repeats;
    double share = (double)more->repeats / (double)sum->repeats;
    sum->wrong += more->wrong;
    sum->time_us += share * (more->time_us - sum->time_us);
    sum->busbw += share * (more->busbw - sum->busbw);
    sum->min_busbw = more->min_busbw < sum->min_busbw ? more->min_busbw : sum->min_busbw;
    sum->max_busbw = more->max_busbw > sum->max_busbw ? more->max_busbw : sum->max_busbw;
    sum->log_time += share * gap;
    sum->log_squares += more->log_squares + gap * gap * before * share;
    sum->interval = more->interval > sum->interval ? more->interval : sum->interval;
}

// The first point that is not smaller.
static size_t place_of(const struct curve *curve, size_t size)
{
    size_t low = 0, high = curve->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (curve->points[middle].size < size)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void curve_add(struct curve *curve, const struct point *point)
{
    size_t size = point->size, at = place_of(curve, size);
    if (curve->count >= EXACT_POINTS && (at == curve->count || curve->points[at].size != size)) {
        int dropped = 57 - __builtin_clzll(size | 64);
        size = size >> dropped << dropped;
        at = place_of(curve, size);
    }
    if (at < curve->count && curve->points[at].size == size) {
        merge_point(&curve->points[at], point);
        return;
    }
    curve->points = grow(curve->points, curve->count, sizeof *point);
    memmove(&curve->points[at + 1], &curve->points[at], (curve->count++ - at) * sizeof *point);
    curve->points[at] = *point;
    curve->points[at].size = size;
}

void curves_merge_in(struct curve **sums, size_t *sum_count, const struct curve *curves,
                     size_t count, bool as_one)
{
    size_t hint = 0;
    for (size_t i = 0; i < count; i++) {
        struct curve *sum = curves_find(sums, sum_count, &curves[i], &hint);
        for (size_t k = 0; sum && k < curves[i].count; k++) {
            struct point point = curves[i].points[k];
            point.repeats = as_one ? 1 : point.repeats;
            point.log_squares = as_one ? 0 : point.log_squares;
            point.interval = as_one ? NAN : point.interval;
            curve_add(sum, &point);
        }
    }
}

char *curve_name_among(const struct curve *curves, size_t count, const struct curve *curve)
{
    bool types = false, ops = false, ranks = false;
    for (const struct curve *other = curves; other < curves + count; other++) {
        bool is_kin = same_text(other->collective, curve->collective);
        types |= !same_text(other->type, curve->type);
        ops |= is_kin && !same_text(other->op, curve->op);
        ranks |= other->ranks != curve->ranks;
    }
    char *name = text_copy(curve->collective ? curve->collective : "unnamed collective");
    if (types && curve->type)
        text_append(&name, " %s", curve->type);
    if (ops && curve->op)
        text_append(&name, " %s", curve->op);
    text_append(&name, "%s", curve->in_place ? ", in place" : "");
    if (curve->group_kind)
        text_append(&name, ", %s", curve->group_kind);
    else if (curve->group_hosts)
        text_append(&name, ", groups of %d %s", curve->group_hosts,
                    curve->together ? "together" : "alone");
    else if (ranks && curve->ranks)
        text_append(&name, ", %d ranks", curve->ranks);
    if (curve->service_level != NOBODY)
        text_append(&name, ", level %d", curve->service_level);
    return name;
}

char *curve_name(const struct run *run, const struct curve *curve)
{
    return curve_name_among(run->curves, run->curve_count, curve);
}

size_t curve_timed_sizes(const struct curve *curve, size_t largest)
{
    size_t count = 0;
    for (size_t i = 0; i < curve->count; i++)
        count += curve->points[i].size <= largest && isfinite(curve->points[i].log_time);
    return count;
}
