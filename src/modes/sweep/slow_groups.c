#include "modes/sweep/slow_groups.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/units.h"
#include "modes/sweep/ladder_analysis.h"
#include "stats/quantile.h"

enum { STREAK = 2, RANGES_SHOWN = 8 };

struct group_lag {
    size_t streak; // of the latest measurements in which it was slow
    struct result last;
    double usual_busbw;
    bool reported;
};

// The upper median, so that of two groups the better is the measure.
static double usual_busbw(const struct measurement *measurement, int ranks)
{
    double *rates = NEW(double, (size_t)measurement->group_count);
    size_t count = 0;
    for (int i = 0; i < measurement->group_count; i++)
        if (measurement->groups[i].ranks == ranks)
            rates[count++] = measurement->groups[i].busbw;
    sort_numbers(rates, count);
    double usual = rates[count / 2];
    free(rates);
    return usual;
}

void slow_groups_add(struct slow_groups *groups, const struct measurement *measurement)
{
    if (measurement->group_count < 2)
        return;
    if (!groups->each) {
        groups->count = measurement->group_count;
        groups->each = NEW(struct group_lag, (size_t)groups->count);
    }
    groups->measurements++;
    double usual = 0;
    for (int i = 0; i < groups->count; i++) {
        const struct result *result = &measurement->groups[i];
        struct group_lag *lag = &groups->each[i];
        if (i == 0 || result->ranks != result[-1].ranks)
            usual = usual_busbw(measurement, result->ranks);
        bool is_slow = is_gross_loss(result->busbw, usual, result->size);
        *lag = (struct group_lag){is_slow ? lag->streak + 1 : 0, *result, usual, lag->reported};
    }
}

static char *hosts_of(const struct session *session, int group)
{
    const char **hosts = NEW(const char *, (size_t)session_total_ranks(session));
    size_t count = 0;
    for (int i = 0; i < session_total_ranks(session); i++)
        if (session->rank_infos[i].group == group)
            hosts[count++] = session->rank_infos[i].host;
    char *ranges = host_ranges(hosts, count, RANGES_SHOWN);
    free(hosts);
    return ranges;
}

void slow_groups_report(struct slow_groups *groups, const struct session *session)
{
    for (int i = 0; i < groups->count; i++) {
        struct group_lag *lag = &groups->each[i];
        if (lag->reported || lag->streak < min_size(STREAK, groups->measurements))
            continue;
        lag->reported = true;
        char *hosts = hosts_of(session, lag->last.group);
        struct finding finding = finding_new(
            FINDING_SLOW_GROUP,
            "%s: group %d, on %s, reaches %.4g GB/s at %s, against the %.4g GB/s of like groups.\n"
            "The table shows their mean; collbench diagnose names the part",
            lag->last.collective, lag->last.group, hosts, lag->last.busbw,
            size_label(lag->last.size).text, lag->usual_busbw);
        finding.evidence = json_pack("{sosi}", "hosts", json_text(hosts), "group", lag->last.group);
        recorder_finding(session->recorder, finding);
        free(hosts);
    }
}

void slow_groups_free(struct slow_groups *groups)
{
    free(groups->each);
}
