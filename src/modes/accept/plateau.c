#include "modes/accept/plateau.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "stats/growth.h"

// Libraries have flat stretches where they change protocol, which shorter operations may lie in.
#define SHORTEST_US 10e3
#define LONGEST_US 150e3
#define LEVEL_GAIN 1.05 // over two doublings
enum { COMPARED = 3 };

// Published runs of NCCL's all_reduce on healthy fabrics reach 80 to 95% of the ceiling.
#define RING_SHARE 0.75
#define OTHER_SHARE 0.5

static double rate(const struct result *result)
{
    return (double)result->size / result->time_max_us;
}

bool plateau_reached(const struct result *results, size_t count)
{
    if (count < COMPARED)
        return false;
    const struct result *last = &results[count - 1];
    return last->time_max_us >= LONGEST_US ||
           (last[-2].time_max_us >= SHORTEST_US && rate(last) < LEVEL_GAIN * rate(last - 2));
}

static double min_share(const struct ceiling *ceiling, const struct plateau_params *params)
{
    bool ring = strcmp(ceiling->assumes, "ring") == 0;
    double share = ring && params->fills_nics ? RING_SHARE : OTHER_SHARE;
    return share * (1 - params->tolerance) / (ring ? 1 : params->oversubscription);
}

bool plateau_is_open(const struct result *plateau, const struct plateau_params *params)
{
    const struct ceiling *ceiling = &plateau->ceiling;
    return ceiling->assumes &&
           result_straddles(plateau, ceiling->share / min_share(ceiling, params));
}

// A shortfall is the cluster's fault only where nothing else explains it.
static void weigh_shortfall(struct check *check, const char *excuse,
                            const struct plateau_params *params)
{
    if (!excuse) {
        check->outcome = OUTCOME_FAIL;
        check->kind = FINDING_BELOW_THRESHOLD;
    } else if (params->has_threshold) {
        check->outcome = OUTCOME_SKIPPED;
        text_append(&check->detail, "; the criteria decide");
    } else {
        check->outcome = OUTCOME_INCONCLUSIVE;
        check->kind = FINDING_INCONCLUSIVE;
        text_append(&check->detail, "; %s. A busbw threshold in --criteria settles it", excuse);
    }
}

void plateau_judge(const struct result *results, size_t count, const struct plateau_params *params,
                   struct checks *checks)
{
    const struct result *plateau = &results[count - 1];
    const struct ceiling *ceiling = &plateau->ceiling;
    char *name = text_format("%s ceiling", plateau->collective);
    struct check *check = checks_add(checks, name, OUTCOME_PASS, "%.4g GB/s at %s", plateau->busbw,
                                     size_label(plateau->size).text);
    free(name);
    if (!ceiling->assumes) {
        check->outcome = OUTCOME_SKIPPED;
        text_append(&check->detail,
                    "; a ceiling needs two hosts and their NICs' rate (--link-rate)");
        return;
    }
    double min = min_share(ceiling, params);
    text_append(&check->detail, " is %.0f%% of %.4g GB/s, and %.0f%% is needed",
                100 * ceiling->share, ceiling->busbw, 100 * min);
    bool rising = count < 2 || is_still_rising(rate(plateau) / rate(plateau - 1),
                                               (double)plateau->size / (double)plateau[-1].size);
    if (plateau_is_open(plateau, params))
        weigh_shortfall(
            check, "the figure is too imprecise to tell, so give --precision and a longer --budget",
            params);
    else if (!(ceiling->share >= min))
        weigh_shortfall(check,
                        rising && !plateau_reached(results, count)
                            ? "it was still rising at the largest size"
                        : params->fills_nics ? NULL
                                             : "the library's algorithm may be the limit",
                        params);
}
