#include "stats/outliers.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "stats/quantile.h"

enum { MIN_SEEN = 3, LONGEST_RUN = 3, REFRESH_EVERY = 16 };
#define MIN_EARLY_STALL 1.0 // seconds
#define DEVIATIONS 8        // median absolute ones: over 5 sigma

// Sorting costs more than a fast operation, so only slow ones refresh the figures each time.
static void learn(struct running_median *usual, double value)
{
    usual->recent[usual->seen++ % RECENT_COUNT] = value;
    if (usual->seen > RECENT_COUNT && usual->seen % REFRESH_EVERY != 0 && value < 1e-3)
        return;
    double copy[RECENT_COUNT];
    size_t count = min_size(usual->seen, RECENT_COUNT);
    memcpy(copy, usual->recent, sizeof copy);
    usual->median = quantile(copy, count, 0.5);
    for (size_t i = 0; i < count; i++)
        copy[i] = fabs(copy[i] - usual->median);
    usual->deviation = quantile(copy, count, 0.5);
}

static double excess_of(struct running_median *usual, double value, double min, double share)
{
    double excess = value - usual->median;
    double bar = fmax(fmax(min, share * usual->median), DEVIATIONS * usual->deviation);
    bool stands_out = usual->seen >= MIN_SEEN && excess >= bar;
    learn(usual, value);
    return stands_out ? excess : 0;
}

bool outliers_are_known(const struct outliers *outliers)
{
    return outliers->cycle.seen >= MIN_SEEN;
}

double outliers_spike(struct outliers *outliers, double time)
{
    return excess_of(&outliers->time, time, MIN_SPIKE, 0.02);
}

double outliers_excess(struct outliers *outliers, double cycle)
{
    return excess_of(&outliers->cycle, cycle, MIN_STALL, 0.25);
}

bool outliers_stall(struct outliers *outliers, double t, double excess, int straggler,
                    struct stall *stall)
{
    struct stall *open = &outliers->open;
    if (excess > 0 && straggler != NOBODY) {
        *stall = (struct stall){t - excess, excess, straggler, 1, excess};
        return true;
    }
    if (excess > 0) {
        if (open->operations++ == 0)
            open->t = t - excess;
        open->seconds += excess;
        open->longest = fmax(open->longest, excess);
        return false;
    }
    *stall = *open;
    stall->rank = NOBODY;
    *open = (struct stall){0};
    return stall->operations > 0;
}

// A new connection may start slowly, so the bar is higher.
bool outliers_early_stall(struct outliers *outliers, double t, double cycle, struct stall *stall)
{
    if (outliers->cycle.seen <= MIN_SEEN && cycle > outliers->early_cycle) {
        outliers->early_cycle = cycle;
        outliers->early_end = t;
    }
    double excess = outliers->early_cycle - outliers->cycle.median;
    *stall = (struct stall){outliers->early_end - excess, excess, NOBODY, 1, excess};
    return outliers->cycle.seen == MIN_SEEN &&
           excess >= fmax(MIN_EARLY_STALL, outliers->cycle.median);
}

bool stall_is_stretch(const struct stall *stall)
{
    return stall->operations > LONGEST_RUN && stall->longest < stall->seconds / 2;
}
