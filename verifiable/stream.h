// A stream turns positions into data: a recipe, and the constants that plan.h chose for it.
// The type, the rank and the rank count live in those constants only, so they cost nothing here.
#ifndef VERIFIABLE_STREAM_H
#define VERIFIABLE_STREAM_H

#include "verifiable/lanes.h"

enum vf_recipe {
    VF_RECIPE_PLAIN, // copies, and the results of float sums and products
    VF_RECIPE_INTEGER_RESULT,
    VF_RECIPE_INTEGER_TERM,
    VF_RECIPE_INTEGER_FACTOR,
    VF_RECIPE_FLOAT_TERM,
    VF_RECIPE_FLOAT_FACTOR,
    VF_RECIPE_EXTREME // inputs and results of min and max
};

// The elements whose index has one remainder modulo a power of two.
struct vf_turn {
    uint32_t mask, value; // picks words, by their counter
    uint64_t elements;    // picks elements in those words
};

// Each 64-bit member but the keys and `factor` holds one value for each element of a word.
struct vf_stream {
    enum vf_recipe recipe;
    unsigned width; // of an element, in bits
    uint64_t ones;  // 1 in each element
    uint64_t signs; // the sign bits, where the recipe sets them itself
    uint32_t key, salt;

    // Every rank draws the same target, (hash & mask) + base, from which the result follows.
    uint64_t mask, base;
    uint64_t factor;    // scales an integer target
    uint64_t flip;      // toggled at the end, for poison and for the order of min and max
    uint64_t others[2]; // added to a float average, give its other right values; mostly 0

    // Inputs. Ranks outside the active group send the op's identity. In the group, followers send
    // something small and the leader sends what is then missing from the target.
    struct vf_turn active, leads;
    uint64_t follower, leader;
    uint32_t own_key, next_key; // of this rank's noise, and of the next rank's in a ring
    uint64_t noise;             // which bits of noise are used
    unsigned shift;
    uint64_t extra; // each recipe says what it keeps here
};

// Each 32-bit half of a word has a 32-bit counter, so a segment of 16 GiB has its own salt.
#define VF_SEGMENT_WORDS ((uint64_t)1 << 31)

VF_INLINE uint64_t vf_counter_of(uint64_t word)
{
    return vf_join((uint32_t)(2 * word), (uint32_t)(2 * word + 1));
}

VF_INLINE uint32_t vf_salt_of(const struct vf_stream *stream, uint64_t word)
{
    return stream->salt + (uint32_t)(word / VF_SEGMENT_WORDS) * 0x9e3779b9U;
}

// The hash's input: the key, plus this for each count.
#define VF_STRIDE 0x9e3779b1U

VF_INLINE vf_words vf_spread(vf_words counter, uint32_t key)
{
    return vf_add_halves(vf_multiply_halves(counter, VF_STRIDE), key);
}

// A bijection. The salt enters midway, or streams would be shifted copies of each other.
VF_INLINE vf_words vf_hash(vf_words x, uint32_t salt)
{
    x = vf_multiply_halves(x ^ vf_shift_halves(x, 15) ^ vf_join(salt, salt), 0x85ebca6bU);
    x = vf_multiply_halves(x ^ vf_shift_halves(x, 13), 0xc2b2ae35U);
    return x ^ vf_shift_halves(x, 16);
}

// All that a recipe knows of a position.
struct vf_draw {
    vf_words hash;
    vf_words active, leads; // all ones in the elements whose turn it is
};

VF_INLINE vf_words vf_noise(const struct vf_stream *s, vf_words hash, uint32_t key)
{
    vf_words x = vf_multiply_halves(hash, key);
    return (x ^ vf_shift_halves(x, 16)) & s->noise;
}

// From minus to plus `noise`, and 0 in total around the ring. What a negative element borrows
// from its neighbour is paid back when the constants are added.
VF_INLINE vf_words vf_ring_term(const struct vf_stream *s, vf_words hash)
{
    return vf_noise(s, hash, s->next_key) - vf_noise(s, hash, s->own_key);
}

// Random signs that cancel around the ring, and the result's sign from the leader.
VF_INLINE vf_words vf_ring_signs(const struct vf_stream *s, vf_words hash, vf_words leads)
{
    return vf_noise(s, hash, s->next_key) ^ vf_noise(s, hash, s->own_key) ^
           (hash & s->signs & leads);
}

VF_INLINE vf_words vf_in_turn(struct vf_turn turn, vf_words counter)
{
    return vf_match_halves(counter, turn.mask, turn.value) & turn.elements;
}

// Negates the elements whose top bit is set in `signs`; their own top bit must be clear.
VF_INLINE vf_words vf_negate(const struct vf_stream *s, vf_words x, vf_words signs)
{
    vf_words ones = signs >> (s->width - 1);
    return ((x ^ (signs - ones)) + ones) ^ signs;
}

VF_INLINE vf_words vf_target(const struct vf_stream *s, vf_words hash)
{
    return (hash & s->mask) + s->base;
}

// `extra` is 1 for an average, whose target is the quotient. An odd quotient gets the least sum
// that gives it and an even one the greatest, so that division hides neither a loss nor a gain.
VF_INLINE vf_words vf_integer_term(const struct vf_stream *s, struct vf_draw d)
{
    vf_words target = vf_target(s, d.hash);
    vf_words sum = (target | s->extra) * s->factor - (~target & s->extra);
    vf_words term = ((sum - s->leader) & d.leads) + s->follower + vf_ring_term(s, d.hash);
    return vf_negate(s, term << s->shift, d.hash & s->signs) & d.active;
}

VF_INLINE vf_words vf_integer_factor(const struct vf_stream *s, struct vf_draw d)
{
    vf_words small = s->ones + (s->follower & d.active);
    vf_words factor = vf_select(d.leads, vf_target(s, d.hash) * s->factor, small);
    return vf_negate(s, factor, vf_ring_signs(s, d.hash, d.leads));
}

// `extra` picks the target's sign and exponent bits. Each role stays within one binade, so its
// mantissa is integer arithmetic and nothing needs normalising.
VF_INLINE vf_words vf_float_term(const struct vf_stream *s, struct vf_draw d)
{
    vf_words ring = vf_ring_term(s, d.hash);
    vf_words leader = (d.hash & s->mask) + s->leader + ring;
    vf_words follower = ((d.hash & s->extra) ^ s->follower) + (ring << s->shift) + s->base;
    return vf_select(d.leads, leader, follower) & d.active;
}

// `extra` is 1.0.
VF_INLINE vf_words vf_float_factor(const struct vf_stream *s, struct vf_draw d)
{
    vf_words small = s->extra + (s->follower & d.active);
    vf_words factor = vf_select(d.leads, (d.hash & s->mask) + s->leader, small);
    return factor ^ vf_ring_signs(s, d.hash, d.leads);
}

// The target is a place in the type's order, and all but the leader fall short of it. For floats
// the lower half of the places is mirrored, and `extra` steps over zero and the subnormals.
VF_INLINE vf_words vf_extreme(const struct vf_stream *s, struct vf_draw d)
{
    vf_words gap = vf_noise(s, d.hash, s->own_key) + s->ones;
    vf_words place = vf_target(s, d.hash) - (gap & ~d.leads);
    vf_words lower = ~place & s->signs;
    return ((place ^ (lower - (lower >> (s->width - 1)))) + s->extra) ^ s->flip;
}

// `recipe` is the stream's own, passed apart so that a loop can be compiled for each.
VF_INLINE vf_words vf_generate(const struct vf_stream *s, enum vf_recipe recipe, struct vf_draw d)
{
    switch (recipe) {
    case VF_RECIPE_INTEGER_RESULT:
        return vf_negate(s, vf_target(s, d.hash) * s->factor, d.hash & s->signs) ^ s->flip;
    case VF_RECIPE_INTEGER_TERM:
        return vf_integer_term(s, d);
    case VF_RECIPE_INTEGER_FACTOR:
        return vf_integer_factor(s, d);
    case VF_RECIPE_FLOAT_TERM:
        return vf_float_term(s, d);
    case VF_RECIPE_FLOAT_FACTOR:
        return vf_float_factor(s, d);
    case VF_RECIPE_EXTREME:
        return vf_extreme(s, d);
    case VF_RECIPE_PLAIN:
    default:
        return vf_target(s, d.hash) ^ s->flip;
    }
}

#endif
