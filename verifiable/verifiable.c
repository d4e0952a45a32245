#include "verifiable/verifiable.h"
#include "verifiable/pattern.h"
#include "verifiable/variant.h"

const char *const vf_type_names[VF_TYPE_COUNT + 1] = {
    "int8",  "uint8",  "int32",    "uint32", "int64",  "uint64", "half",
    "float", "double", "bfloat16", "f8e4m3", "f8e5m2", NULL};
const char *const vf_op_names[VF_OP_COUNT + 1] = {"sum", "prod",   "max",  "min",
                                                  "avg", "mulsum", "none", NULL};

size_t vf_type_size(enum vf_type type)
{
    return vf_size_of(type);
}

// Not inlined, so that the planning code exists once.
__attribute__((noinline)) static struct vf_stream
stream_of(const struct vf_pattern *pattern, enum vf_view view, const struct vf_block *block)
{
    return vf_stream_of(pattern, view, block->from, block->to);
}

uint64_t vf_element(const struct vf_pattern *pattern, enum vf_view view,
                    const struct vf_block *block, size_t index)
{
    struct vf_stream stream = stream_of(pattern, view, block);
    size_t per_word = 64 / stream.width;
    uint64_t word = vf_generate8(&stream, index / per_word);
    return word >> (index % per_word * stream.width) & UINT64_MAX >> (64 - stream.width);
}

void vf_fill(const struct vf_pattern *pattern, enum vf_view view, void *buffer,
             const struct vf_block *blocks, size_t block_count)
{
    const struct vf_variant *variant = vf_variants();
    for (size_t i = 0; i < block_count; i++) {
        if (blocks[i].count == 0)
            continue;
        struct vf_stream stream = stream_of(pattern, view, &blocks[i]);
        vf_fill_with(variant, &stream, 0, (char *)buffer + blocks[i].offset,
                     blocks[i].count * (stream.width / 8));
    }
}

void vf_check(const struct vf_pattern *pattern, enum vf_view view, const void *buffer,
              const struct vf_block *blocks, size_t block_count, struct vf_tally *tally)
{
    const struct vf_variant *variant = vf_variants();
    for (size_t i = 0; i < block_count; i++) {
        if (blocks[i].count == 0)
            continue;
        struct vf_stream stream = stream_of(pattern, view, &blocks[i]);
        vf_check_with(variant, &stream, 0, (const char *)buffer + blocks[i].offset,
                      blocks[i].count * (stream.width / 8), tally);
    }
}

void vf_renew(const struct vf_pattern *pattern, enum vf_view view, void *buffer,
              const struct vf_block *blocks, size_t block_count, struct vf_tally *tally,
              const struct vf_pattern *next, const struct vf_block *next_blocks)
{
    enum { STRETCH = 2 * VF_TILE_BYTES }; // stays in the nearest cache between the two
    const struct vf_variant *variant = vf_variants();
    for (size_t i = 0; i < block_count; i++) {
        if (blocks[i].count == 0)
            continue;
        struct vf_stream old = stream_of(pattern, view, &blocks[i]);
        struct vf_stream fresh = stream_of(next, VF_INPUT, &next_blocks[i]);
        char *data = (char *)buffer + blocks[i].offset;
        for (size_t at = 0, bytes = blocks[i].count * (old.width / 8); at < bytes; at += STRETCH) {
            size_t length = bytes - at < STRETCH ? bytes - at : STRETCH;
            vf_check_with(variant, &old, at / 8, data + at, length, tally);
            if (tally->wrong == 0)
                vf_fill_with(variant, &fresh, at / 8, data + at, length);
        }
    }
}

struct vf_strength vf_strength_of(const struct vf_pattern *pattern)
{
    struct vf_plan plan = vf_plan_of(pattern, VF_OUTPUT, 0, VF_EVERY_RANK);
    struct vf_stream stream = vf_run_plan(&plan);
    if (plan.blind)
        return (struct vf_strength){0, 0};
    // The sign of an integer average counts for nothing where the quotient is 0.
    bool signs_count = stream.recipe == VF_RECIPE_INTEGER_RESULT && pattern->op != VF_AVG;
    uint64_t signs = signs_count ? stream.signs : 0;
    unsigned bits = (unsigned)__builtin_popcountll((stream.mask | signs) << (64 - stream.width));
    // Right values of an average that lie a power of two apart pass for each other's exponent.
    bool overlap = false;
    for (int i = 0; i < 2; i++)
        overlap |= stream.others[i] != 0 && stream.others[i] % vf_bit(plan.format.digits) == 0;
    return (struct vf_strength){bits - overlap, 1U << plan.log_groups};
}

const char *vf_instruction_set(void)
{
    return vf_variants()->name;
}
