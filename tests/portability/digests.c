// Prints a digest of the test data for each type, op and rank count, for comparing machines.
#include <inttypes.h>
#include <stdio.h>

#include "verifiable/verifiable.h"

enum { COUNT = 20011 }; // several tiles and a ragged end

static uint64_t digest_of(uint64_t digest, const unsigned char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digest = (digest ^ bytes[i]) * UINT64_C(0x100000001b3); // FNV-1a
    return digest;
}

// Also prints what a check makes of each view: nothing wrong in the output, everything in poison.
static void print_pattern(const struct vf_pattern *pattern)
{
    static uint64_t buffer[COUNT + 1];
    size_t size = vf_type_size(pattern->type);
    struct vf_block block = {.offset = size, .count = COUNT, .from = pattern->ranks - 1, .to = 0};
    printf("%s %s %d", vf_type_names[pattern->type], vf_op_names[pattern->op], pattern->ranks);
    for (enum vf_view view = VF_INPUT; view <= VF_POISON; view++) {
        struct vf_tally tally = VF_TALLY_CLEAN;
        vf_fill(pattern, view, buffer, &block, 1);
        vf_check(pattern, VF_OUTPUT, buffer, &block, 1, &tally);
        printf(" %016" PRIx64 " %llu",
               digest_of(vf_element(pattern, view, &block, (size_t)1 << 36),
                         (unsigned char *)buffer + size, COUNT * size),
               tally.wrong);
    }
    putchar('\n');
}

int main(void)
{
    static const int ranks[] = {1, 2, 3, 7, 100, 4096, VF_MAX_RANKS};
    for (enum vf_type type = 0; type < VF_TYPE_COUNT; type++)
        for (enum vf_op op = 0; op < VF_OP_COUNT; op++)
            for (size_t i = 0; i < sizeof ranks / sizeof ranks[0]; i++)
                print_pattern(&(struct vf_pattern){
                    .seed = 5, .operation = i, .type = type, .op = op, .ranks = ranks[i]});
    return 0;
}
