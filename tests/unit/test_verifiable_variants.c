// Every instruction set gives the bytes of the definition that the GPU compiles, and counts alike.
#include "verifiable/pattern.h"
#include "verifiable/variant.h"
#include "verifiable_model.h"

enum { MOST = 2 * VF_TILE_BYTES + 200, MARGIN = 64, UNTOUCHED = 0xa5 };

static void define_bytes(const struct vf_stream *stream, uint64_t first, unsigned char *bytes)
{
    for (size_t at = 0; at < MOST; at += 16) {
        uint32_t words[4];
        vf_generate16(stream, first / 2 + at / 16, words);
        memcpy(bytes + at, words, MOST - at < 16 ? MOST - at : 16);
    }
}

static void expect_variant_agrees(const struct vf_pattern *p, const struct vf_variant *variant,
                                  const struct vf_stream *stream, uint64_t first,
                                  const unsigned char *defined, uint64_t *random)
{
    size_t size = size_of(p->type);
    size_t count = 1 + random_below(random, (random_below(random, 2) ? MOST : 72) / size);
    size_t before = MARGIN + size * random_below(random, 8), bytes = count * size;
    unsigned char *buffer = allocate(before + bytes), *data = buffer + before;
    unsigned char padded[MOST + MARGIN], margin[MARGIN];
    memset(margin, UNTOUCHED, MARGIN);
    memset(padded, UNTOUCHED, sizeof padded);
    memset(buffer, UNTOUCHED, before);
    vf_fill_with(variant, stream, first, padded, bytes);
    vf_fill_with(variant, stream, first, data, bytes);
    EXPECT(memcmp(data, defined, bytes) == 0, p);
    EXPECT(!memcmp(data - MARGIN, margin, MARGIN) && !memcmp(padded + bytes, margin, MARGIN), p);

    struct vf_tally tally = VF_TALLY_CLEAN, damage = VF_TALLY_CLEAN;
    vf_check_with(variant, stream, first, data, bytes, &tally);
    EXPECT(tally.wrong == 0 && tally.first == damage.first, p);
    for (size_t i = count; i > 0; i -= 1 + random_below(random, i)) {
        data[i * size - 1] ^= 0x80;
        damage = (struct vf_tally){damage.wrong + 1, (uintptr_t)(data + (i - 1) * size)};
    }
    vf_check_with(variant, stream, first, data, bytes, &tally);
    EXPECT(tally.wrong == damage.wrong && tally.first == damage.first, p);
    free(buffer);
}

static void expect_variants_agree(const struct vf_pattern *p)
{
    static const uint64_t firsts[] = {0, VF_SEGMENT_WORDS - 8, 5 * VF_SEGMENT_WORDS - 136};
    uint64_t random = p->operation;
    for (enum vf_view view = VF_INPUT; view <= VF_POISON; view++) {
        struct vf_stream stream =
            vf_stream_of(p, view, (int)random_below(&random, (size_t)p->ranks), 1);
        for (size_t i = 0; i < LENGTH(firsts); i++) {
            unsigned char defined[MOST];
            define_bytes(&stream, firsts[i], defined);
            for (const struct vf_variant *variant = vf_variants(); variant->name; variant++)
                expect_variant_agrees(p, variant, &stream, firsts[i], defined, &random);
        }
    }
}

static void variants_agree_at_any_length_alignment_and_position(void **state)
{
    (void)state;
    each_pattern(VF_OP_COUNT, (const int[]){1, 2, 7, 100, 100003, 0}, expect_variants_agree);
    assert_string_equal(vf_instruction_set(), vf_variants()->name);
}

static void every_byte_is_checked(void **state)
{
    (void)state;
    struct vf_pattern p = {1, 2, VF_UINT8, VF_COPY, 2};
    struct vf_stream stream = vf_stream_of(&p, VF_OUTPUT, 0, 1);
    unsigned char data[MOST];
    define_bytes(&stream, 0, data);
    for (const struct vf_variant *variant = vf_variants(); variant->name; variant++) {
        for (size_t at = 0; at < MOST; at++) {
            struct vf_tally tally = VF_TALLY_CLEAN;
            data[at] ^= (unsigned char)(1 << at % 7);
            vf_check_with(variant, &stream, 0, data, MOST, &tally);
            assert_int_equal(tally.wrong, 1);
            assert_int_equal(tally.first, (uintptr_t)&data[at]);
            data[at] = (unsigned char)(vf_generate8(&stream, at / 8) >> at % 8 * 8);
        }
    }
}

static void expect_blocks_independent(const struct vf_pattern *p)
{
    size_t size = size_of(p->type);
    struct vf_block blocks[] = {{40 * size, 9, 2, 0}, {0, 0, 1, 1}, {3 * size, 21, 0, 1}};
    uint64_t buffer[64] = {0};
    vf_fill(p, VF_INPUT, buffer, blocks, LENGTH(blocks));
    for (size_t b = 0; b < LENGTH(blocks); b++)
        for (size_t i = 0; i < blocks[b].count; i++)
            EXPECT(load(p->type, buffer, blocks[b].offset / size + i) ==
                       vf_element(p, VF_INPUT,
                                  &(struct vf_block){0, 99, blocks[b].from, blocks[b].to}, i),
                   p);
    struct vf_tally tally = VF_TALLY_CLEAN;
    vf_check(p, p->op == VF_COPY ? VF_OUTPUT : VF_INPUT, buffer, blocks, LENGTH(blocks), &tally);
    vf_check(p, VF_INPUT, NULL, &blocks[1], 1, &tally);
    EXPECT(tally.wrong == 0 && vf_type_size(p->type) == size, p);

    store(p->type, buffer, 48, ~load(p->type, buffer, 48));
    store(p->type, buffer, 5, ~load(p->type, buffer, 5));
    store(p->type, buffer, 30, 1); // in no block
    vf_check(p, VF_INPUT, buffer, blocks, LENGTH(blocks), &tally);
    vf_check(p, VF_INPUT, buffer, blocks, 1, &tally);
    EXPECT(tally.wrong == 3 && tally.first == (uintptr_t)buffer + 5 * size, p);
}

static void blocks_ignore_their_offset_and_share_a_tally(void **state)
{
    (void)state;
    each_pattern(VF_OP_COUNT, (const int[]){3, 0}, expect_blocks_independent);
}

static uint64_t summary;

static void add_to_digest(const struct vf_pattern *p)
{
    for (enum vf_view view = VF_INPUT; view <= VF_POISON; view++) {
        unsigned char *bytes = filled(p, view, p->ranks / 2, 100);
        for (size_t i = 0; i < 100 * size_of(p->type); i++)
            summary = (summary ^ bytes[i]) * 0x100000001b3U;
        free(bytes);
    }
}

// Ranks built by different compilers or for different CPUs must agree.
static void bytes_are_the_same_on_every_platform(void **state)
{
    (void)state;
    each_pattern(VF_OP_COUNT, (const int[]){1, 2, 7, 100, 100003, 0}, add_to_digest);
    assert_int_equal(summary, 0xa0e1ec14df54bfbU);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variants_agree_at_any_length_alignment_and_position),
        cmocka_unit_test(every_byte_is_checked),
        cmocka_unit_test(blocks_ignore_their_offset_and_share_a_tally),
        cmocka_unit_test(bytes_are_the_same_on_every_platform),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
