#include "stats/outliers.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "stats/quantile.h"

enum { MIN_SEEN = 3, LONGEST_RUN = 3, REFRESH_EVERY = 16 };
#define DEVIATIONS 8 // median absolute ones: over 5 sigma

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
        *stall = (struct stall){t - excess, excess, straggler, 1};
        return true;
    }
    if (excess > 0) {
        if (open->operations++ == 0)
            open->t = t - excess;
        open->seconds += excess;
        return false;
    }
    *stall = *open;
    stall->rank = NOBODY;
    *open = (struct stall){0};
    return stall->operations > 0;
}

bool stall_is_stretch(const struct stall *stall)
{
    return stall->operations > LONGEST_RUN;
}
