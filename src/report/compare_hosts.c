// Holds each host's change against the other hosts' changes, since a mean over all would hide it.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "base/units.h"
#include "report/compare_speeds.h"
#include "report/curves.h"
#include "report/norms.h"

enum { LISTED = 50, RANGES_SHOWN = 8 };

// All runs on one set of hosts. Only the curves of these runs are filled in.
struct host_runs {
    char *hosts;
    size_t host_count;
    struct run base, new, change; // in the last, `log_time` is that of NEW's time over BASE's
    bool lacks_sizes;             // NEW has no time for a size that BASE has
};

struct fleet {
    struct host_runs *each;
    size_t count;
    json_t *places;       // by `hosts`
    bool ends_at_plateau; // NEW is from accept, which may end a curve sooner
};

static void add_side(struct fleet *fleet, const struct setup *setup, bool is_new)
{
    for (size_t i = 0; i < setup->run_count; i++) {
        const struct run *run = setup->runs[i];
        char *hosts = run_host_ranges(run, 0);
        if (!hosts)
            continue;
        if (!json_object_get(fleet->places, hosts)) {
            json_object_set_new_nocheck(fleet->places, hosts,
                                        json_integer((json_int_t)fleet->count));
            APPEND(fleet->each, fleet->count,
                   (struct host_runs){.hosts = text_copy(hosts),
                                      .host_count = run->header.host_names.count});
        }
        struct host_runs *own = &fleet->each[json_integer_in(fleet->places, hosts)];
        fleet->ends_at_plateau |= is_new && same_text(run->header.command, "accept");
        struct run *sum = is_new ? &own->new : &own->base;
        curves_merge_in(&sum->curves, &sum->curve_count, run->curves, run->curve_count, true);
        free(hosts);
    }
}

static void add_change(struct host_runs *own, const struct curve *base, const struct curve *new,
                       bool ends_at_plateau)
{
    struct run *change = &own->change;
    size_t hint = 0, at = 0, timed = 0;
    for (size_t i = 0; i < new->count; i++) {
        struct point point = new->points[i];
        while (at < base->count && base->points[at].size < point.size)
            at++;
        if (at == base->count || base->points[at].size != point.size)
            continue;
        point.log_time -= base->points[at].log_time;
        curve_add(curves_find(&change->curves, &change->curve_count, new, &hint), &point);
        timed += isfinite(point.log_time) != 0;
    }
    size_t largest = ends_at_plateau ? new->points[new->count - 1].size : SIZE_MAX;
    own->lacks_sizes |= timed < curve_timed_sizes(base, largest);
}

static void find_changes(struct host_runs *own, bool ends_at_plateau)
{
    for (size_t a = 0; a < own->base.curve_count; a++)
        for (size_t b = 0; b < own->new.curve_count; b++)
            if (curves_are_alike(&own->base.curves[a], &own->new.curves[b]))
                add_change(own, &own->base.curves[a], &own->new.curves[b], ends_at_plateau);
}

// By host. Free them.
static struct lag *find_lags(const struct fleet *fleet)
{
    struct lag *lags = NEW(struct lag, fleet->count);
    struct run **changes = NEW(struct run *, fleet->count);
    for (size_t i = 0; i < fleet->count; i++)
        changes[i] = &fleet->each[i].change;
    struct curve_sets sets = curve_sets_of(changes, fleet->count);
    for (size_t set = 0; set < sets.count; set++) {
        const struct like_curves *like = &sets.sets[set];
        struct norms norms = norms_of(like);
        for (size_t i = 0; i < norms.count; i++) // to gain less than the others is no regression
            norms.each[i].log_time = fmax(norms.each[i].log_time, 0);
        for (size_t i = 0; i < like->count; i++)
            lag_add(&lags[like->each[i].run], like->each[i].curve, &norms, 1);
        free(norms.each);
    }
    curve_sets_free(&sets);
    free(changes);
    return lags;
}

static void add_loss(struct comparison *comparison, const struct host_runs *own,
                     const struct lag *lag)
{
    const struct point *point = lag->point;
    struct finding finding = finding_new(
        own->host_count == 1 ? FINDING_SLOW_HOST : FINDING_SLOW_GROUP,
        "%s lost %.0f%% in %s of %s, more than other hosts: from %.5g us to %.5g us", own->hosts,
        -100 * expm1(-point->log_time),
        lag->curve->collective ? lag->curve->collective : "a collective",
        size_label(point->size).text, point->time_us * exp(-point->log_time), point->time_us);
    finding.severity = lag->severity;
    finding.host = own->host_count == 1 ? own->hosts : NULL;
    findings_add(&comparison->findings, finding);
}

static void list_losses(struct comparison *comparison, const struct fleet *fleet, double tolerance)
{
    struct lag *lags = find_lags(fleet);
    const char **rest = NEW(const char *, fleet->count);
    size_t listed = 0, rest_count = 0;
    for (enum severity severity = SEVERITY_FAULT; severity >= SEVERITY_DOUBT; severity--)
        for (size_t i = 0; i < fleet->count; i++) {
            if (lags[i].severity != severity || -expm1(-lags[i].point->log_time) <= tolerance)
                continue;
            if (listed++ < LISTED)
                add_loss(comparison, &fleet->each[i], &lags[i]);
            else
                rest[rest_count++] = fleet->each[i].hosts;
        }
    if (rest_count) {
        char *names = host_ranges(rest, rest_count, 0);
        findings_add(
            &comparison->findings,
            finding_new(FINDING_INCONCLUSIVE, "%zu more lost speed: %s", rest_count, names));
        free(names);
    }
    free(rest);
    free(lags);
}

// Hosts that were replaced are only a difference. Those that dropped out were not observed.
static void list_lacking(struct comparison *comparison, const struct fleet *fleet)
{
    const char **lacking = NEW(const char *, fleet->count);
    size_t count = 0, added = 0;
    for (size_t i = 0; i < fleet->count; i++) {
        const struct host_runs *own = &fleet->each[i];
        added += own->base.curve_count == 0 && own->new.curve_count > 0;
        if (own->change.curve_count < own->base.curve_count || own->lacks_sizes)
            lacking[count++] = own->hosts;
    }
    if (count > added && count < fleet->count - added) {
        char *names = host_ranges(lacking, count, RANGES_SHOWN);
        findings_add(&comparison->findings,
                     finding_new(FINDING_INCONCLUSIVE,
                                 "NEW lacks runs or sizes that BASE has on %s", names));
        free(names);
    }
    free(lacking);
}

void compare_by_host(struct comparison *comparison, const struct setup *base,
                     const struct setup *new, double tolerance)
{
    struct fleet fleet = {.places = json_object()};
    add_side(&fleet, base, false);
    add_side(&fleet, new, true);
    for (size_t i = 0; i < fleet.count; i++)
        find_changes(&fleet.each[i], fleet.ends_at_plateau);
    list_losses(comparison, &fleet, tolerance);
    list_lacking(comparison, &fleet);
    for (size_t i = 0; i < fleet.count; i++) {
        struct host_runs *own = &fleet.each[i];
        curves_free(own->base.curves, own->base.curve_count);
        curves_free(own->new.curves, own->new.curve_count);
        curves_free(own->change.curves, own->change.curve_count);
        free(own->hosts);
    }
    free(fleet.each);
    json_decref(fleet.places);
}
