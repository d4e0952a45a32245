#include "stats/outliers.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "stats/quantile.h"

enum { LEAST_SEEN = 3, LONGEST_RUN = 3, REFRESH_EVERY = 16 };
#define DEVIATIONS 8 // median absolute ones: over 5 sigma

// Sorting costs more than a fast operation, so only slow ones refresh the figures each time.
static void learn(struct usual *usual, double value)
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

static double excess_of(struct usual *usual, double value, double least, double share)
{
    double excess = value - usual->median;
    double bar = fmax(fmax(least, share * usual->median), DEVIATIONS * usual->deviation);
    bool stands_out = usual->seen >= LEAST_SEEN && excess >= bar;
    learn(usual, value);
    return stands_out ? excess : 0;
}

double delays_spike(struct delays *delays, double time)
{
    return excess_of(&delays->time, time, LEAST_SPIKE, 0.02);
}

double delays_excess(struct delays *delays, double cycle)
{
    return excess_of(&delays->cycle, cycle, LEAST_STALL, 0.25);
}

bool delays_stall(struct delays *delays, double t, double excess, int absentee, struct stall *stall)
{
    struct stall *open = &delays->open;
    if (excess > 0 && absentee != NOBODY) {
        *stall = (struct stall){t - excess, excess, absentee, 1};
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
