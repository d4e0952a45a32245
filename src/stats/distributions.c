#include "stats/distributions.h"

#include <math.h>

// The chance that |t| is below sqrt(freedom) tan(angle): Abramowitz and Stegun, 26.7.3 and 26.7.4.
static double student_t_within(double angle, size_t freedom)
{
    double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;
    for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_t_limit(double chance, size_t freedom)
{
    double angle = M_PI_4;
    for (int halvings = 1; halvings <= 30; halvings++)
        angle += ldexp(student_t_within(angle, freedom) < 1 - chance ? M_PI_4 : -M_PI_4, -halvings);
    return sqrt((double)freedom) * tan(angle);
}

static double log_choose(int n, int k)
{
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

double binomial_tail(int hits, int tries, double rate)
{
    if (rate <= 0 || rate >= 1)
        return hits <= (rate >= 1 ? tries : 0);
    double tail = 0;
    for (int k = hits; k <= tries; k++)
        tail += exp(log_choose(tries, k) + k * log(rate) + (tries - k) * log1p(-rate));
    return tail;
}

// The terms are scaled by the first, which may underflow.
double hypergeometric_log_tail(int hits, int drawn, int marked, int all)
{
    double first = 0, sum = 0;
    for (int k = hits; k <= drawn && k <= marked; k++) {
        double term = log_choose(marked, k) + log_choose(all - marked, drawn - k);
        first = k == hits ? term : first;
        sum += exp(term - first);
    }
    return first + log(sum) - log_choose(all, drawn);
}
