// Boyer and Moore's majority vote, weighted.
#ifndef STATS_MAJORITY_H
#define STATS_MAJORITY_H

// Whoever has most of the weight ends as `leader`, with at least `lead` of it. Both start at 0.
static inline void majority_vote(int *leader, double *lead, int candidate, double weight)
{
    if (candidate != *leader && weight > *lead) {
        *leader = candidate;
        *lead = weight - *lead;
    } else {
        *lead += candidate == *leader ? weight : -weight;
    }
}

#endif
