#include "verifiable/variant.h"
#include "verifiable/pattern.h"

const struct vf_variant *vf_variants(void)
{
    static const struct vf_variant all[] = {
#ifdef __x86_64__
        {"avx512", &vf_avx512_loops},
        {"avx2", &vf_avx2_loops},
#endif
        {"portable", &vf_portable_loops},
        {NULL, NULL}};
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2"))
        return all + 2;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq"))
        return all + 1;
#endif
    return all;
}

static size_t at_most(size_t bytes, uint64_t limit)
{
    return bytes < limit ? bytes : (size_t)limit;
}

static size_t within_segment(uint64_t word, size_t bytes)
{
    return at_most(bytes, 8 * (VF_SEGMENT_WORDS - word % VF_SEGMENT_WORDS));
}

void vf_fill_with(const struct vf_variant *variant, const struct vf_stream *stream, uint64_t first,
                  void *data, size_t bytes)
{
    for (size_t at = 0; at < bytes;) {
        size_t length = within_segment(first + at / 8, bytes - at);
        variant->loops->fill(stream, first + at / 8, (unsigned char *)data + at, length);
        at += length;
    }
}

static void tally_tile(const struct vf_variant *variant, const struct vf_stream *stream,
                       uint64_t first, const unsigned char *data, size_t bytes,
                       struct vf_tally *tally)
{
    uint32_t expected[VF_TILE_BYTES / 4], actual[VF_TILE_BYTES / 4];
    size_t padded = (bytes + 15) / 16 * 16;
    variant->loops->fill(stream, first, (unsigned char *)expected, padded);
    memcpy(actual, expected, padded);
    memcpy(actual, data, bytes);
    for (size_t at = 0; at < bytes; at += 16) {
        unsigned byte = 0;
        unsigned wrong = vf_count_wrong16(stream, &expected[at / 4], &actual[at / 4], &byte);
        uintptr_t address = (uintptr_t)data + at + byte;
        tally->wrong += wrong;
        if (wrong > 0 && address < tally->first)
            tally->first = address;
    }
}

void vf_check_with(const struct vf_variant *variant, const struct vf_stream *stream, uint64_t first,
                   const void *data, size_t bytes, struct vf_tally *tally)
{
    const unsigned char *start = data;
    for (size_t at = 0; at < bytes;) {
        size_t length = within_segment(first + at / 8, bytes - at);
        size_t good = variant->loops->match(stream, first + at / 8, start + at, length);
        size_t doubtful = at_most(length - good, VF_TILE_BYTES);
        at += good;
        if (doubtful > 0)
            tally_tile(variant, stream, first + at / 8, start + at, doubtful, tally);
        at += doubtful;
    }
}
