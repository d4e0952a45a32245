// The one definition of the test data, for C, C++ and CUDA device code.
#ifndef VERIFIABLE_PATTERN_H
#define VERIFIABLE_PATTERN_H

#include "verifiable/plan.h"

VF_INLINE struct vf_stream vf_stream_of(const struct vf_pattern *pattern, enum vf_view view,
                                        int from, int to)
{
    struct vf_plan plan = vf_plan_of(pattern, view, from, to);
    struct vf_stream stream = vf_run_plan(&plan);
    if (view == VF_POISON)
        stream.flip = ~stream.flip;
    return stream;
}

// Bytes 8 * word to 8 * word + 7 of the block.
VF_INLINE uint64_t vf_generate8(const struct vf_stream *stream, uint64_t word)
{
    uint64_t counter = vf_counter_of(word);
    struct vf_draw draw = {vf_hash(vf_spread(counter, stream->key), vf_salt_of(stream, word)),
                           vf_in_turn(stream->active, counter), vf_in_turn(stream->leads, counter)};
    return vf_generate(stream, stream->recipe, draw);
}

// Bytes 16 * chunk to 16 * chunk + 15 of the block.
VF_INLINE void vf_generate16(const struct vf_stream *stream, uint64_t chunk, uint32_t words[4])
{
    uint64_t low = vf_generate8(stream, 2 * chunk);
    uint64_t high = vf_generate8(stream, 2 * chunk + 1);
    words[0] = (uint32_t)low;
    words[1] = (uint32_t)(low >> 32);
    words[2] = (uint32_t)high;
    words[3] = (uint32_t)(high >> 32);
}

// The top bit of each element that differs.
VF_INLINE uint64_t vf_unequal(const struct vf_stream *stream, uint64_t a, uint64_t b)
{
    uint64_t tops = stream->ones << (stream->width - 1);
    return ((((a ^ b) & ~tops) + ~tops) | (a ^ b)) & tops;
}

// The top bit of each wrong element.
VF_INLINE uint64_t vf_wrong_elements(const struct vf_stream *stream, uint64_t expected,
                                     uint64_t actual)
{
    return vf_unequal(stream, actual, expected) &
           vf_unequal(stream, actual, expected + stream->others[0]) &
           vf_unequal(stream, actual, expected + stream->others[1]);
}

// Counts the wrong elements among 16 bytes. If there is one, sets `first_byte` to where the first
// starts. A caller with fewer bytes copies the rest of `actual` from `expected`.
VF_INLINE unsigned vf_count_wrong16(const struct vf_stream *stream, const uint32_t expected[4],
                                    const uint32_t actual[4], unsigned *first_byte)
{
    uint64_t low =
        vf_wrong_elements(stream, vf_join(expected[0], expected[1]), vf_join(actual[0], actual[1]));
    uint64_t high =
        vf_wrong_elements(stream, vf_join(expected[2], expected[3]), vf_join(actual[2], actual[3]));
    if ((low | high) == 0)
        return 0;
    uint64_t first = low ? low : high;
    *first_byte = (low ? 0 : 8) + (vf_floor_log2(first & (0 - first)) + 1 - stream->width) / 8;
    // Each byte holds at most one flag per word, so multiplying adds them up in the top byte.
    return (unsigned)(((low >> 7) + (high >> 7)) * 0x0101010101010101U >> 56);
}

#endif
