// Chooses a stream's constants so that every partial result of a reduction is exact.
// doc/verification.md has the reasoning.
#ifndef VERIFIABLE_PLAN_H
#define VERIFIABLE_PLAN_H

#include "verifiable/format.h"
#include "verifiable/stream.h"
#include <string.h>

// What the planning steps share.
struct vf_plan {
    struct vf_format format;
    enum vf_op op;
    bool input;
    unsigned rank, ranks;
    uint64_t operation;
    uint64_t series; // a key for everything but the operation
    uint64_t key;
    // Set by vf_form_groups.
    unsigned log_groups; // rank r is in group r mod 2^log_groups; one group is active per element
    unsigned largest;    // members of the largest group
    unsigned members;    // of this rank's group
    // Whether no input could change the result.
    bool blind;
};

VF_INLINE uint64_t vf_mix(uint64_t key, uint64_t value)
{
    uint64_t x = key + (value + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

// As few groups as leave at most 2^log_members ranks in each.
VF_INLINE void vf_form_groups(struct vf_plan *p, unsigned log_members)
{
    unsigned log_ranks = vf_ceil_log2(p->ranks);
    p->log_groups = log_ranks > log_members ? log_ranks - log_members : 0;
    unsigned last = (1U << p->log_groups) - 1;
    p->largest = (p->ranks + last) >> p->log_groups;
    p->members = (p->ranks + last - (p->rank & last)) >> p->log_groups;
}

// The elements whose index equals `index` in the bits of `mask`, a power of two less one.
VF_INLINE struct vf_turn vf_turn_of(const struct vf_format *format, unsigned mask, unsigned index)
{
    unsigned log_per_word = 6 - vf_floor_log2(format->width);
    unsigned per_word = 1U << log_per_word;
    uint64_t elements = UINT64_MAX >> (64 - format->width);
    for (unsigned apart = mask + 1; apart < per_word; apart *= 2)
        elements |= elements << (apart * format->width);
    index &= mask;
    struct vf_turn turn = {mask >> log_per_word << 1, index >> log_per_word << 1,
                           elements << ((index & (per_word - 1)) * format->width)};
    return turn;
}

// Groups and leaders take turns by element. Each operation starts a golden section further on, so
// short vectors soon reach every rank; each full round starts at random, so that operations whose
// numbers are evenly spaced do too.
VF_INLINE void vf_assign_turns(struct vf_stream *s, const struct vf_plan *p)
{
    unsigned stride = (unsigned)((uint64_t)0x9e3779b9U << p->log_groups >> 32) | 1;
    unsigned index = p->rank + (unsigned)p->operation * stride +
                     (unsigned)vf_mix(~p->series, p->operation >> p->log_groups);
    // The turns of ranks that are missing from a power of two go to the rank half of it below.
    unsigned span = 1U << vf_ceil_log2(p->ranks);
    bool stands_in = p->rank < span / 2 && p->rank + span / 2 >= p->ranks;
    s->leads = vf_turn_of(&p->format, (stands_in ? span / 2 : span) - 1, index);
    s->active = vf_turn_of(&p->format, (1U << p->log_groups) - 1, index);
}

// Links the ranks that are 2^log_step apart.
VF_INLINE void vf_join_ring(struct vf_stream *s, const struct vf_plan *p, unsigned log_step)
{
    unsigned step = 1U << log_step;
    unsigned next = p->rank + step < p->ranks ? p->rank + step : p->rank & (step - 1);
    s->own_key = (uint32_t)vf_mix(p->key, p->rank) | 1;
    s->next_key = (uint32_t)vf_mix(p->key, next) | 1;
}

// Plans the quotients of an integer average; returns the least sum, or 0 if all quotients are 0.
VF_INLINE uint64_t vf_plan_quotients(struct vf_stream *s, const struct vf_plan *p)
{
    uint64_t greatest = (UINT64_MAX >> (64 - p->format.digits)) / p->ranks;
    if (greatest == 0)
        return 0;
    greatest = (greatest - 1) | 1;
    unsigned bits = vf_floor_log2(greatest / 2 + 1) + 1;
    bits -= bits > 3; // keeps the least sum large enough to share out
    uint64_t least = greatest - vf_low_bits(bits);
    s->mask = vf_low_bits(bits) * s->ones;
    s->base = least * s->ones;
    s->factor = p->input ? p->ranks : 1;
    s->extra = s->ones;
    return (least + 1) * p->ranks - 1;
}

// An element's terms share one sign, so no partial sum exceeds the whole.
VF_INLINE void vf_plan_integer_sum(struct vf_stream *s, struct vf_plan *p)
{
    unsigned doubled = p->op == VF_MULSUM;
    unsigned digits = p->format.digits - doubled;
    uint64_t least = vf_bit(digits - 2);
    s->mask = vf_low_bits(digits - 1) * s->ones;
    s->base = least * s->ones;
    s->factor = p->input ? 1 : 1 + doubled;
    if (p->op == VF_AVG)
        least = vf_plan_quotients(s, p);
    p->blind = least == 0;
    if (p->blind)
        return;
    vf_form_groups(p, vf_floor_log2(least) - 1);
    s->recipe = p->input ? VF_RECIPE_INTEGER_TERM : VF_RECIPE_INTEGER_RESULT;
    s->signs = p->format.signs;
    if (!p->input)
        return;
    uint64_t mean = vf_bit(vf_floor_log2(least) - vf_ceil_log2(p->largest)); // of a follower
    s->noise = (mean - 1) * s->ones;
    s->follower = mean * s->ones;
    s->leader = p->members * mean * s->ones;
    s->shift = doubled & ~p->rank;
    vf_join_ring(s, p, p->log_groups);
}

VF_INLINE uint64_t vf_power_of_3(unsigned exponent)
{
    uint64_t power = 1;
    while (exponent-- > 0)
        power *= 3;
    return power;
}

// Followers send 3, which unlike 2 leaves the low bits of the product free to vary.
VF_INLINE void vf_plan_integer_product(struct vf_stream *s, struct vf_plan *p)
{
    vf_form_groups(p, vf_floor_log2(p->format.width) - 2);
    uint64_t followers = vf_power_of_3(p->largest - 1);
    unsigned digits = p->format.digits - vf_ceil_log2(followers);
    s->recipe = p->input ? VF_RECIPE_INTEGER_FACTOR : VF_RECIPE_INTEGER_RESULT;
    s->mask = vf_low_bits(digits - 1) * s->ones;
    s->base = vf_bit(digits - 2) * s->ones;
    s->factor = p->input ? vf_power_of_3(p->largest - p->members) : followers;
    s->signs = s->noise = p->format.signs;
    s->follower = 2 * s->ones;
    if (p->input)
        vf_join_ring(s, p, 0);
}

// Gives the target an exponent field from the middle of a range.
VF_INLINE void vf_plan_exponents(struct vf_stream *s, const struct vf_format *format,
                                 unsigned lowest, unsigned highest)
{
    unsigned spread = (1U << vf_floor_log2(highest - lowest + 1)) - 1;
    s->mask = vf_exponents(format, spread);
    s->base = vf_exponents(format, (lowest + highest - spread) / 2);
}

// An element's terms share one sign and are multiples of the result's last place. An average over
// a power of two is the same sum with larger inputs.
VF_INLINE void vf_plan_float_sum(struct vf_stream *s, struct vf_plan *p)
{
    const struct vf_format *f = &p->format;
    unsigned halved = p->op == VF_MULSUM;
    unsigned raised = p->op == VF_AVG ? vf_floor_log2(p->ranks) : 0;
    vf_form_groups(p, f->digits - 1);
    vf_plan_exponents(s, f, 1 + f->digits + halved, 2 * f->bias - raised);
    s->extra = s->mask | f->signs;
    s->mask = s->extra | vf_low_bits(f->digits - 1) * s->ones;

    // Followers send from 2^size to under 2^(size + 1) last places, and together under half of
    // the mantissa's range. The target's mantissa starts at their greatest total.
    unsigned used = 2 + vf_ceil_log2(p->largest);
    unsigned size = f->digits > used ? f->digits - used : 0;
    uint64_t noise = vf_low_bits(size) / 2;
    uint64_t mean = vf_bit(size) + noise;
    if (!p->input) {
        s->base += ((p->largest - 1) * mean + noise) * s->ones;
        return;
    }
    s->recipe = VF_RECIPE_FLOAT_TERM;
    s->noise = noise * s->ones;
    s->shift = f->digits - size;
    s->base += vf_exponents(f, raised) - vf_exponents(f, halved & p->rank);
    s->leader = s->base + ((p->largest - p->members) * mean + noise) * s->ones;
    s->base += (s->noise << s->shift) - vf_exponents(f, s->shift);
    vf_join_ring(s, p, p->log_groups);
}

// Rounds the bits of a positive double to nearest even, as a float type with this many digits and
// this bias would, subnormals included.
VF_INLINE uint64_t vf_round(uint64_t bits, unsigned digits, unsigned bias)
{
    unsigned exponent = (unsigned)(bits >> 52), least_normal = 1024 - bias;
    unsigned dropped = 52 - digits + (exponent < least_normal ? least_normal - exponent : 0);
    if (dropped == 0)
        return bits;
    if (dropped > 53)
        return 0;
    uint64_t kept = vf_bit(52) | (bits & vf_low_bits(52));
    kept = (kept + vf_low_bits(dropped - 1) + (kept >> dropped & 1)) >> dropped;
    return kept ? (exponent - 1) * vf_bit(52) + (kept << dropped) : 0;
}

// The right values of 1/ranks in a float type. Each is stored as what multiplying by it adds to
// the bits of a power of two, modulo 2^64. Returns false if the first is zero.
VF_INLINE bool vf_reciprocals(const struct vf_plan *p, uint64_t steps[3])
{
    const struct vf_format *f = &p->format;
    double value = 1.0 / p->ranks;
    uint64_t precise;
    memcpy(&precise, &value, sizeof precise);
    uint64_t single = f->width < 64 ? vf_round(precise, 23, 127) : precise;
    uint64_t accumulator = f->width == 8 ? vf_round(single, 10, 15) : single;
    // NCCL scales inputs by a value of their own type, which may be subnormal. Its symmetric
    // kernels scale the sum in a wider type. Other libraries may divide.
    steps[0] = vf_round(single, f->digits, f->bias);
    steps[1] = vf_round(accumulator, f->digits, 1023);
    steps[2] = vf_round(precise, f->digits, 1023);
    bool usable = steps[0] != 0;
    for (int i = 0; i < 3; i++)
        steps[i] = (steps[i] >> (52 - f->digits)) - 1023 * vf_bit(f->digits);
    return usable;
}

// Over other rank counts, scaling rounds. So the leader sends 2x and one follower -x, for a power
// of two x: the result is x times the rounded 1/ranks, whether a library scales first or last.
VF_INLINE void vf_plan_float_average(struct vf_stream *s, struct vf_plan *p)
{
    const struct vf_format *f = &p->format;
    uint64_t steps[3];
    p->blind = !vf_reciprocals(p, steps);
    if (p->blind)
        return;
    if ((p->ranks & (p->ranks - 1)) == 0) {
        vf_plan_float_sum(s, p);
        return;
    }
    vf_form_groups(p, 1);
    vf_plan_exponents(s, f, 1 + vf_ceil_log2(p->ranks), 2 * f->bias - 1);
    s->mask |= f->signs;
    if (!p->input) {
        s->base += steps[0] * s->ones;
        s->others[0] = (steps[1] - steps[0]) * s->ones;
        s->others[1] = (steps[2] - steps[0]) * s->ones;
        return;
    }
    s->recipe = VF_RECIPE_FLOAT_TERM;
    s->extra = s->mask;
    s->leader = s->base + vf_exponents(f, p->members - 1);
    s->follower = f->signs;
}

// Followers send 2 and the leader at least 2, so no partial product exceeds the whole.
VF_INLINE void vf_plan_float_product(struct vf_stream *s, struct vf_plan *p)
{
    const struct vf_format *f = &p->format;
    vf_form_groups(p, vf_floor_log2(f->bias));
    vf_plan_exponents(s, f, f->bias + p->largest, 2 * f->bias);
    s->mask |= vf_low_bits(f->digits) * s->ones;
    if (!p->input) {
        s->mask |= f->signs;
        return;
    }
    s->recipe = VF_RECIPE_FLOAT_FACTOR;
    s->signs = s->noise = f->signs;
    s->extra = vf_exponents(f, f->bias);
    s->follower = vf_exponents(f, 1);
    s->leader = s->base - vf_exponents(f, p->members - 1);
    vf_join_ring(s, p, 0);
}

// Targets lie from 3/8 to 7/8 of the way through the type's order and the rest up to 1/4 below,
// so values of both signs meet, and none is infinite or NaN.
VF_INLINE void vf_plan_extreme(struct vf_stream *s, struct vf_plan *p)
{
    const struct vf_format *f = &p->format;
    vf_form_groups(p, 0);
    s->recipe = VF_RECIPE_EXTREME;
    s->mask = ~f->tops;
    s->base = 3 * (f->tops >> 2);
    if (f->bias) {
        s->signs = f->signs;
        s->extra = vf_exponents(f, 1);
        s->flip = p->op == VF_MAX ? f->signs : 0;
    } else {
        s->flip = p->op == VF_MAX ? f->signs : ~f->signs;
    }
    s->leads.elements = UINT64_MAX;
    if (!p->input)
        return;
    // Every other rank stays close, so that low bits decide some comparisons and signs others.
    vf_join_ring(s, p, 0);
    unsigned closer = (p->rank ^ p->key) & 1 ? s->own_key >> 8 & (f->width - 1) : 0;
    s->noise = (vf_low_bits(f->width - 2) >> closer) * s->ones;
}

VF_INLINE void vf_plan_reduction(struct vf_stream *s, struct vf_plan *p)
{
    bool is_float = p->format.bias != 0;
    if (p->op == VF_MAX || p->op == VF_MIN)
        vf_plan_extreme(s, p);
    else if (p->op == VF_PROD && is_float)
        vf_plan_float_product(s, p);
    else if (p->op == VF_PROD)
        vf_plan_integer_product(s, p);
    else if (p->op == VF_AVG && is_float)
        vf_plan_float_average(s, p);
    else if (is_float)
        vf_plan_float_sum(s, p);
    else
        vf_plan_integer_sum(s, p);

    if (p->blind)
        s->mask = s->base = 0;
    else if (p->input)
        vf_assign_turns(s, p);
}

VF_INLINE struct vf_plan vf_plan_of(const struct vf_pattern *pattern, enum vf_view view, int from,
                                    int to)
{
    struct vf_plan p;
    p.format = vf_format_of(pattern->type);
    p.op = pattern->op;
    p.input = view == VF_INPUT;
    p.rank = p.input && from > 0 ? (unsigned)from : 0;
    p.ranks = pattern->ranks > 1 ? (unsigned)pattern->ranks : 1;
    p.operation = pattern->operation;
    uint64_t kind = vf_join((uint32_t)pattern->type, (uint32_t)p.op);
    uint64_t route = vf_join(p.op == VF_COPY ? (uint32_t)from : 0, (uint32_t)to);
    p.series = vf_mix(vf_mix(kind, pattern->seed), route);
    p.key = vf_mix(p.series, p.operation);
    p.log_groups = 0;
    p.largest = p.members = 1;
    p.blind = false;
    return p;
}

VF_INLINE struct vf_stream vf_run_plan(struct vf_plan *p)
{
    // Member by member, since GCC clears a whole struct with an instruction that is slow to start.
    struct vf_stream s;
    const struct vf_turn never = {0, 0, 0};
    s.active = s.leads = never;
    s.signs = s.mask = s.base = s.factor = s.flip = s.others[0] = s.others[1] = 0;
    s.follower = s.leader = s.noise = s.extra = 0;
    s.own_key = s.next_key = s.shift = 0;
    s.recipe = VF_RECIPE_PLAIN;
    s.width = p->format.width;
    s.ones = p->format.ones;
    s.key = (uint32_t)p->key;
    s.salt = (uint32_t)(p->key >> 32);
    if (p->op == VF_COPY)
        s.mask = UINT64_MAX;
    else
        vf_plan_reduction(&s, p);
    return s;
}

#endif
