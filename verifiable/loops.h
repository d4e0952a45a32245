// The body of each variant: define VF_VECTOR_BYTES, then include this.
#ifndef VERIFIABLE_LOOPS_H
#define VERIFIABLE_LOOPS_H

#include "verifiable/stream.h"
#include "verifiable/variant.h"
#include <string.h>

#define VECTOR_WORDS (sizeof(vf_words) / 8)

struct cursor {
    struct vf_stream stream; // a copy, which stores to the buffer cannot alias
    vf_words counter;
    uint32_t salt;
};

VF_INLINE struct cursor start_at(const struct vf_stream *stream, uint64_t first)
{
    static const uint32_t steps[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vf_halves counter;
    memcpy(&counter, steps, sizeof counter);
    counter += (uint32_t)vf_counter_of(first);
    return (struct cursor){*stream, (vf_words)counter, vf_salt_of(stream, first)};
}

VF_INLINE vf_words next(struct cursor *cursor, enum vf_recipe recipe)
{
    vf_words words = vf_generate(&cursor->stream, recipe, cursor->counter, cursor->salt);
    cursor->counter = (vf_words)((vf_halves)cursor->counter + (uint32_t)(2 * VECTOR_WORDS));
    return words;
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
    struct cursor cursor = start_at(stream, first);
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
    struct cursor cursor = start_at(stream, first);
    size_t whole = bytes - bytes % sizeof(vf_words);
    for (size_t tile = 0; tile < whole; tile += VF_TILE_BYTES) {
        size_t end = whole - tile < VF_TILE_BYTES ? whole : tile + VF_TILE_BYTES;
        vf_words difference = {0};
        for (size_t at = tile; at < end; at += sizeof(vf_words)) {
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
