#include "modes/diagnose/scoreboard.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/quantile.h"

enum { FAST_TO_CLEAR = 2, SLOW_TO_BLAME = 3 };

#define LEAST_UNREST 0.01 // assumed even where none was seen

#define EACH(observation, observations)                                                            \
    for (const struct observation *(observation) = (observations)->items;                          \
         (observation) && (observation) < (observations)->items + (observations)->count;           \
         (observation)++)

void ledger_observe_both(struct observations *observations, int a, int b, double value)
{
    // Only one is quiet, so that the unrest is not known twice as well as it is.
    observations->items[observations->count++] = (struct observation){a, b, 0, 0, false, value};
    observations->items[observations->count++] = (struct observation){b, a, 0, 0, true, value};
}

// From the two ways of a pair, which most faults slow alike. Of normal deviates' differences, a
// quarter lie within 0.45 deviations; so low a quantile also survives faults that go one way.
static double find_noise(const struct observations *observations, double *scratch)
{
    size_t count = 0;
    for (size_t i = 1; i < observations->count; i++) {
        const struct observation *a = &observations->items[i - 1], *b = a + 1;
        if (a->quiet && a->from == b->to && a->to == b->from && a->round == b->round)
            scratch[count++] = 2 * fabs(a->value - b->value) / (a->value + b->value);
    }
    // With few pairs the estimate is itself noisy, and errs on the low side; `unrest` guards then.
    return count ? quantile(scratch, count, fmax(0, 0.25 - 0.5 / sqrt((double)count))) / 0.45 : 0;
}

// The upper quartile of the parts' best values finds the good ones even among a slow majority. The
// baseline is then the median of what comes near that.
static double find_baseline(const struct ledger *ledger, const struct observations *observations,
                            int class, double *scratch)
{
    double *best = NEW(double, ledger->parts);
    EACH (observation, observations)
        if (observation->class == class && observation->value > best[observation->from])
            best[observation->from] = observation->value;
    size_t count = 0;
    for (int part = 0; part < ledger->parts; part++)
        if (best[part] > 0)
            best[count++] = best[part];
    double floor = quantile(best, count, 0.75) * (1 - ledger->tolerance - ledger->noise);
    free(best);
    count = 0;
    EACH (observation, observations)
        if (observation->class == class && observation->value >= floor)
            scratch[count++] = observation->value;
    return quantile(scratch, count, 0.5);
}

double plausible_unrest(double slow, double all)
{
    return fmin(fmax((slow + 1 + 2 * sqrt(fmax(slow, 0))) / (all + 3), LEAST_UNREST), 0.99);
}

bool ledger_is_fast(const struct ledger *ledger, int class, double value)
{
    return value >= ledger->baselines[class] * (1 - ledger->tolerance);
}

static bool is_good(const struct ledger *ledger, int part, enum way way)
{
    return ledger->accounts[part][way].fast >= FAST_TO_CLEAR;
}

static void count_fast(struct ledger *ledger, const struct observations *observations)
{
    EACH (observation, observations) {
        struct account *out = &ledger->accounts[observation->from][WAY_OUT];
        struct account *in = &ledger->accounts[observation->to][WAY_IN];
        out->seen++, in->seen++;
        if (!ledger_is_fast(ledger, observation->class, observation->value))
            continue;
        out->fast++, in->fast++;
        out->outstanding += !ledger->given_baseline && observation->quiet &&
                            observation->value * (1 - 2 * ledger->tolerance) >
                                ledger->baselines[observation->class];
        out->fast_partner = observation->to;
        in->fast_partner = observation->from;
    }
}

// By round: how far slow observations between good parts outnumber fast ones. Where they do,
// something else was going on, and the round says nothing against anybody.
static int *find_disturbance(struct ledger *ledger, const struct observations *observations)
{
    size_t count = observations->count;
    int *excess = NEW(int, count ? observations->items[count - 1].round + 1 : 0);
    double slow = 0, all = 0;
    EACH (observation, observations) {
        if (!is_good(ledger, observation->from, WAY_OUT) ||
            !is_good(ledger, observation->to, WAY_IN))
            continue;
        bool fast = ledger_is_fast(ledger, observation->class, observation->value);
        excess[observation->round] += fast ? -1 : 1;
        slow += observation->quiet && !fast;
        all += observation->quiet;
    }
    ledger->unrest = all > 0 ? slow / all : 0;
    ledger->most_unrest = plausible_unrest(slow, all);
    return excess;
}

static void charge(struct account *account, int partner, double value, double baseline)
{
    if (account->slow++ == 0) {
        account->slow_partner = partner;
        account->partners = 1;
    } else if (partner != account->slow_partner || partner < 0) {
        account->partners = 2;
    }
    if (value * account->expected >= account->best * baseline) {
        account->best = value;
        account->expected = baseline;
    }
}

static void count_slow(struct ledger *ledger, const struct observations *observations)
{
    int *excess = find_disturbance(ledger, observations);
    EACH (observation, observations) {
        int from = observation->from, to = observation->to;
        double value = observation->value, baseline = ledger->baselines[observation->class];
        if (excess[observation->round] > 0 || ledger_is_fast(ledger, observation->class, value))
            continue;
        if (from == to || is_good(ledger, to, WAY_IN))
            charge(&ledger->accounts[from][WAY_OUT], from == to ? -1 : to, value, baseline);
        if (from == to || is_good(ledger, from, WAY_OUT))
            charge(&ledger->accounts[to][WAY_IN], from == to ? -1 : from, value, baseline);
    }
    free(excess);
}

struct ledger ledger_build(const struct observations *observations, int parts, int classes,
                           double tolerance, double baseline)
{
    struct ledger ledger = {.accounts = allocate((size_t)parts, sizeof *ledger.accounts),
                            .parts = parts,
                            .given_baseline = baseline > 0,
                            .baselines = NEW(double, classes)};
    double *scratch = NEW(double, observations->count);
    ledger.noise = find_noise(observations, scratch);
    ledger.tolerance = fmax(tolerance, fmin(3 * ledger.noise, 0.5));
    for (int class = 0; class < classes; class ++)
        ledger.baselines[class] =
            baseline > 0 ? baseline : find_baseline(&ledger, observations, class, scratch);
    free(scratch);
    count_fast(&ledger, observations);
    count_slow(&ledger, observations);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->accounts);
    free(ledger->baselines);
}

int ledger_outstanding(const struct ledger *ledger)
{
    int parts = 0;
    for (int part = 0; part < ledger->parts; part++)
        parts += ledger->accounts[part][WAY_OUT].outstanding >= SLOW_TO_BLAME;
    return parts;
}

int ledger_trials_to_prove(const struct ledger *ledger, double parts)
{
    return (int)fmax(SLOW_TO_BLAME, ceil(log(FALSE_BLAME / parts) / log(ledger->most_unrest)));
}

enum standing ledger_way(const struct ledger *ledger, int part, enum way way)
{
    const struct account *account = &ledger->accounts[part][way];
    if (account->seen == 0 || is_good(ledger, part, way))
        return account->seen ? STANDING_GOOD : STANDING_UNSEEN;
    bool proven = account->partners > 1 &&
                  account->slow >=
                      ledger_trials_to_prove(ledger, WAY_COUNT * ledger->parts) + 2 * account->fast;
    return proven ? STANDING_SLOW : STANDING_DOUBTFUL;
}

enum standing ledger_standing(const struct ledger *ledger, int part)
{
    enum standing out = ledger_way(ledger, part, WAY_OUT), in = ledger_way(ledger, part, WAY_IN);
    return out > in ? out : in;
}
