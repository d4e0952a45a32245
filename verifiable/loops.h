// The body of each variant: define VF_VECTOR_BYTES, then include this.
#ifndef VERIFIABLE_LOOPS_H
#define VERIFIABLE_LOOPS_H

#include "verifiable/stream.h"
#include "verifiable/variant.h"
#include <string.h>

#define VECTOR_WORDS (sizeof(vf_words) / 8)
// The hardware stops prefetching at each page, and while vf_renew fills.
#define PREFETCH_BYTES 8192
#define VECTOR_HALVES ((uint32_t)sizeof(vf_words) / 4)

// Every vector that holds any of a turn holds the same elements of it. So a scalar test can pick
// the mask, which leaves the vector units to the arithmetic.
struct vector_turn {
    uint32_t mask, value;
    const vf_words *choices; // out of turn, and in turn
};

struct cursor {
    struct vf_stream stream; // a copy, which stores to the buffer cannot alias
    vf_words spread;
    uint32_t counter, salt;
    struct vector_turn active, leads;
};

VF_INLINE struct vector_turn widen(struct vf_turn turn, vf_words counters, vf_words choices[2])
{
    uint32_t within = VECTOR_HALVES - 1;
    struct vf_turn part = {turn.mask & within, turn.value & within, turn.elements};
    choices[0] = (vf_words){0};
    choices[1] = vf_in_turn(part, counters);
    return (struct vector_turn){turn.mask & ~within, turn.value & ~within, choices};
}

// `choices` is room for the cursor's masks. Kept apart, it lets the rest stay in registers.
VF_INLINE struct cursor start_at(const struct vf_stream *stream, uint64_t first,
                                 vf_words choices[4])
{
    static const uint32_t steps[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    uint32_t counter = (uint32_t)vf_counter_of(first);
    vf_words counters;
    memcpy(&counters, steps, sizeof counters);
    counters = vf_add_halves(counters, counter);
    return (struct cursor){.stream = *stream,
                           .spread = vf_spread(counters, stream->key),
                           .counter = counter,
                           .salt = vf_salt_of(stream, first),
                           .active = widen(stream->active, counters, choices),
                           .leads = widen(stream->leads, counters, choices + 2)};
}

VF_INLINE vf_words in_turn(struct vector_turn turn, uint32_t counter)
{
    return turn.choices[(counter & turn.mask) == turn.value];
}

VF_INLINE vf_words next(struct cursor *c, enum vf_recipe recipe)
{
    struct vf_draw draw = {vf_hash(c->spread, c->salt), in_turn(c->active, c->counter),
                           in_turn(c->leads, c->counter)};
    c->counter += VECTOR_HALVES;
    c->spread = vf_add_halves(c->spread, VECTOR_HALVES * VF_STRIDE);
    return vf_generate(&c->stream, recipe, draw);
}

VF_INLINE bool any_set(vf_words words)
{
    uint64_t all = 0;
    for (size_t i = 0; i < VECTOR_WORDS; i++)
        all |= words[i];
    return all != 0;
}

VF_INLINE void fill_as(enum vf_recipe recipe, const struct vf_stream *stream, uint64_t first,
                       unsigned char *data, size_t bytes)
{
    vf_words choices[4];
    struct cursor cursor = start_at(stream, first, choices);
    size_t at = 0;
    for (; bytes - at >= sizeof(vf_words); at += sizeof(vf_words)) {
        vf_words words = next(&cursor, recipe);
        memcpy(data + at, &words, sizeof words);
    }
    if (at < bytes) {
        vf_words words = next(&cursor, recipe);
        memcpy(data + at, &words, bytes - at);
    }
}

VF_INLINE size_t match_as(enum vf_recipe recipe, const struct vf_stream *stream, uint64_t first,
                          const unsigned char *data, size_t bytes)
{
    vf_words choices[4];
    struct cursor cursor = start_at(stream, first, choices);
    size_t whole = bytes - bytes % sizeof(vf_words);
    for (size_t tile = 0; tile < whole; tile += VF_TILE_BYTES) {
        size_t end = whole - tile < VF_TILE_BYTES ? whole : tile + VF_TILE_BYTES;
        vf_words difference = {0};
        for (size_t at = tile; at < end; at += sizeof(vf_words)) {
            __builtin_prefetch((const void *)((uintptr_t)data + at + PREFETCH_BYTES));
            vf_words actual;
            memcpy(&actual, data + at, sizeof actual);
            difference |= actual ^ next(&cursor, recipe);
        }
        if (any_set(difference))
            return tile;
    }
    if (whole < bytes) {
        vf_words words = next(&cursor, recipe);
        if (memcmp(data + whole, &words, bytes - whole) != 0)
            return whole - whole % VF_TILE_BYTES;
    }
    return bytes;
}

// Runs `STEP(recipe)` with the recipe as a constant, which gives each its own loop.
#define WITH_RECIPE(recipe, STEP)                                                                  \
    switch (recipe) {                                                                              \
        STEP(VF_RECIPE_PLAIN)                                                                      \
        STEP(VF_RECIPE_INTEGER_RESULT)                                                             \
        STEP(VF_RECIPE_INTEGER_TERM)                                                               \
        STEP(VF_RECIPE_INTEGER_FACTOR)                                                             \
        STEP(VF_RECIPE_FLOAT_TERM)                                                                 \
        STEP(VF_RECIPE_FLOAT_FACTOR)                                                               \
        STEP(VF_RECIPE_EXTREME)                                                                    \
    }

static void fill(const struct vf_stream *stream, uint64_t first, unsigned char *data, size_t bytes)
{
#define FILL(recipe)                                                                               \
    case recipe:                                                                                   \
        fill_as(recipe, stream, first, data, bytes);                                               \
        break;
    WITH_RECIPE(stream->recipe, FILL)
}

static size_t match(const struct vf_stream *stream, uint64_t first, const unsigned char *data,
                    size_t bytes)
{
#define MATCH(recipe)                                                                              \
    case recipe:                                                                                   \
        return match_as(recipe, stream, first, data, bytes);
    WITH_RECIPE(stream->recipe, MATCH)
    return 0;
}

#endif
