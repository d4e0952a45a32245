// Seeded draws. Any seed gives a stream of its own.
#ifndef TESTS_SCORECARD_RANDOM_H
#define TESTS_SCORECARD_RANDOM_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

// SplitMix64.
static inline uint64_t draw_bits(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

// Above 0 and below 1.
static inline double draw_uniform(uint64_t *state)
{
    return ((double)(draw_bits(state) >> 12) + 0.5) * 0x1p-52;
}

static inline double draw_between(uint64_t *state, double low, double high)
{
    return low + (high - low) * draw_uniform(state);
}

// Each order of magnitude is as likely as any other.
static inline double draw_scale(uint64_t *state, double low, double high)
{
    return low * pow(high / low, draw_uniform(state));
}

static inline int draw_below(uint64_t *state, int count)
{
    return (int)(draw_bits(state) % (uint64_t)count);
}

static inline bool draw_chance(uint64_t *state, double chance)
{
    return draw_uniform(state) < chance;
}

// The sum of four uniform draws, with a mean of 0 and a deviation of 1.
static inline double draw_bell(uint64_t *state)
{
    uint64_t bits = draw_bits(state);
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((double)sum / 0x10000 - 2) * 1.732;
}

#endif
