// kernel_test alignments|large|lists|huge MAX_BYTES: the GPU's fill and check against the CPU's.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "memory/cuda/runtime.h"
#include "tests/gpu/support.h"

enum { MARGIN = 64 };

// The same bytes on both sides.
struct bench {
    struct device device;
    unsigned char *gpu, *expected, *seen;
    size_t bytes;
    uint64_t random;
};

static uint64_t draw(struct bench *bench, uint64_t below)
{
    bench->random = bench->random * 6364136223846793005U + 1442695040888963407U;
    return (bench->random >> 24) % below;
}

static void open_bench(struct bench *bench, size_t bytes)
{
    *bench = (struct bench){.bytes = bytes};
    bench->gpu = open_gpu(&bench->device, bytes);
    bench->expected = NEW(unsigned char, bytes);
    bench->seen = NEW(unsigned char, bytes);
}

static void close_bench(struct bench *bench)
{
    close_gpu(&bench->device, bench->gpu);
    free(bench->expected);
    free(bench->seen);
}

static void expect(bool holds, const struct region *region, const char *host_finding)
{
    static const char *const views[] = {"input", "output", "poison"};
    if (!holds)
        must(fail(CODE_FAILED, "%s %s %s, %d ranks, %zu blocks, %zu bytes off alignment: %s",
                  vf_type_names[region->pattern.type], vf_op_names[region->pattern.op],
                  views[region->view], region->pattern.ranks, region->block_count,
                  (size_t)((uintptr_t)region->buffer % 16), host_finding));
}

static void flip_on_gpu(struct device *device, unsigned char *address, unsigned bit)
{
    unsigned char byte = 0;
    must(cuda_memory.read(device, &byte, address, 1));
    byte ^= (unsigned char)(1U << bit);
    must(CUDA_CALL(cudaMemcpyAsync, address, &byte, 1, cudaMemcpyHostToDevice, device->stream));
    must(cuda_memory.finish(device));
}

static unsigned char *on_host(const struct bench *bench, const struct region *region)
{
    return bench->expected + ((unsigned char *)region->buffer - bench->gpu);
}

static void clear(struct bench *bench)
{
    must(cuda_memory.clear(&bench->device, bench->gpu, bench->bytes));
    memset(bench->expected, 0, bench->bytes);
}

static void fill_both(struct bench *bench, const struct region *region)
{
    must(cuda_memory.fill(&bench->device, region));
    vf_fill(&region->pattern, region->view, on_host(bench, region), region->blocks,
            region->block_count);
}

// The gaps between blocks are compared too.
static void expect_same_bytes(struct bench *bench, const struct region *region)
{
    must(cuda_memory.read(&bench->device, bench->seen, bench->gpu, bench->bytes));
    expect(memcmp(bench->seen, bench->expected, bench->bytes) == 0, region, "the fills differ");
}

// Returns how many elements both found wrong.
static size_t check_both(struct bench *bench, const struct region *region)
{
    struct vf_tally cpu = VF_TALLY_CLEAN;
    vf_check(&region->pattern, region->view, on_host(bench, region), region->blocks,
             region->block_count, &cpu);
    if (cpu.wrong)
        cpu.first += (uintptr_t)bench->gpu - (uintptr_t)bench->expected;
    struct vf_tally gpu =
        check_on_gpu(&bench->device, region, (enum tally)draw(bench, TALLY_COUNT));
    expect(gpu.wrong == cpu.wrong, region, "the checks count different numbers of wrong elements");
    expect(gpu.first == cpu.first, region, "the checks name different first wrong elements");
    return cpu.wrong;
}

static void plant(struct bench *bench, const struct region *region, const struct vf_block *block,
                  size_t element)
{
    size_t size = vf_type_size(region->pattern.type);
    // A float average has two right answers, which may differ in any one bit but the sign.
    size_t bit = region->pattern.op == VF_AVG ? 8 * size - 1 : draw(bench, 8 * size);
    size_t offset = block->offset + element * size + bit / 8;
    flip_on_gpu(&bench->device, (unsigned char *)region->buffer + offset, bit % 8);
    on_host(bench, region)[offset] ^= (unsigned char)(1U << bit % 8);
}

// The last block must have two elements or more.
static void compare_view(struct bench *bench, struct region region)
{
    const struct vf_block *last = &region.blocks[region.block_count - 1];
    clear(bench);
    fill_both(bench, &region);
    expect_same_bytes(bench, &region);
    if (region.view == VF_POISON) {
        size_t elements = 0;
        for (size_t i = 0; i < region.block_count; i++)
            elements += region.blocks[i].count;
        region.view = VF_OUTPUT;
        expect(check_both(bench, &region) == elements, &region, "poison passes as output");
        return;
    }
    expect(check_both(bench, &region) == 0, &region, "right data fails");
    plant(bench, &region, last, last->count - 1);
    expect(check_both(bench, &region) == 1, &region, "a wrong bit at the end passes");
    plant(bench, &region, last, draw(bench, last->count - 1));
    expect(check_both(bench, &region) == 2, &region, "a wrong bit passes");
}

// Lays blocks of about these sizes end to end, some with a gap between, for a random job.
static struct region lay_out(struct bench *bench, enum vf_type type, enum vf_op op,
                             const size_t *sizes, struct vf_block *blocks, size_t count)
{
    static const int rank_counts[] = {1, 2, 3, 8, 24, 1000, 4096, VF_MAX_RANKS};
    int ranks = rank_counts[draw(bench, COUNT_OF(rank_counts))];
    size_t size = vf_type_size(type), offset = 0;
    for (size_t i = 0; i < count; i++) {
        int from = (int)draw(bench, (uint64_t)ranks);
        int to = (int)draw(bench, (uint64_t)ranks + 1) - 1;
        blocks[i] = (struct vf_block){offset, (sizes[i] + size - 1) / size, from, to};
        offset += (blocks[i].count + draw(bench, 2)) * size;
    }
    struct vf_pattern pattern = {bench->random, draw(bench, 1000), type, op, ranks};
    return (struct region){pattern, VF_INPUT, bench->gpu + MARGIN, blocks, count};
}

static void compare_views(struct bench *bench, struct region region)
{
    for (region.view = VF_INPUT; region.view <= VF_POISON; region.view++)
        compare_view(bench, region);
}

static void test_alignments(void)
{
    static const size_t sizes[] = {0, 1, 15, 16, 17, 0, 4096, 33, 4097, 9001};
    struct vf_block blocks[COUNT_OF(sizes)];
    struct bench bench;
    open_bench(&bench, 20000);
    for (enum vf_type type = 0; type < VF_TYPE_COUNT; type++)
        for (enum vf_op op = 0; op < VF_OP_COUNT; op++)
            for (size_t shift = 0; shift < 16; shift += vf_type_size(type)) {
                struct region region = lay_out(&bench, type, op, sizes, blocks, COUNT_OF(sizes));
                region.buffer = (char *)region.buffer + shift;
                compare_views(&bench, region);
            }
    close_bench(&bench);
}

// The kernels' fast loops need several chunks for each thread of a full grid.
static void test_large(size_t max_bytes)
{
    size_t bytes = max_bytes < 48U << 20 ? max_bytes : 48U << 20;
    struct bench bench;
    open_bench(&bench, bytes + 4 * (size_t)MARGIN);
    for (enum vf_type type = 0; type < VF_TYPE_COUNT; type++)
        for (enum vf_op op = 0; op < VF_OP_COUNT; op++) {
            size_t first = draw(&bench, bytes / 4);
            size_t sizes[] = {first, bytes - first};
            struct vf_block blocks[2];
            struct region region = lay_out(&bench, type, op, sizes, blocks, 2);
            blocks[1].offset = (blocks[1].offset + 15) / 16 * 16;
            compare_views(&bench, region);
        }
    close_bench(&bench);
}

// More blocks than one launch takes; then many calls, each of whose lists is gone at once.
static void test_lists(void)
{
    enum { COUNT = VF_MAX_RANKS + 1000, PER_CALL = 4099, SHORT = 40, LONG = 70000, EVERY = 9000 };
    size_t *sizes = NEW(size_t, COUNT);
    struct vf_block *blocks = NEW(struct vf_block, COUNT), *part = NEW(struct vf_block, PER_CALL);
    struct bench bench;
    open_bench(&bench, (size_t)COUNT * (SHORT + 8) + (size_t)(COUNT / EVERY + 2) * LONG);
    for (size_t i = 0; i < COUNT; i++)
        sizes[i] = (COUNT - 1 - i) % EVERY == 0 ? LONG : draw(&bench, SHORT);
    struct region region = lay_out(&bench, VF_HALF, VF_COPY, sizes, blocks, COUNT);
    compare_view(&bench, region);

    clear(&bench);
    region.blocks = part;
    for (size_t done = 0; done < COUNT; done += region.block_count) {
        region.block_count = COUNT - done < PER_CALL ? COUNT - done : PER_CALL;
        memcpy(part, blocks + done, region.block_count * sizeof *part);
        fill_both(&bench, &region);
        must(cuda_memory.check(&bench.device, &region, TALLY_INPUT));
    }
    region.block_count = 0;
    expect(check_on_gpu(&bench.device, &region, TALLY_INPUT).wrong == 0, &region,
           "right data fails");
    expect_same_bytes(&bench, &region);
    close_bench(&bench);
    free(sizes);
    free(blocks);
    free(part);
}

// One block past 4 GiB, and if there is room past 16 GiB, where the pattern's counter wraps.
static int test_huge(size_t max_bytes)
{
    struct device device;
    size_t room = 0, bytes = ((size_t)16 << 30) + 100003;
    must(cuda_memory.open(&device, 0, false));
    must(cuda_memory.available(&device, &room));
    cuda_memory.close(&device);
    room = room / 10 * 9 < max_bytes ? room / 10 * 9 : max_bytes;
    if (bytes > room)
        bytes -= (size_t)12 << 30;
    if (bytes > room) {
        printf("needs over 4 GiB\n");
        return EXIT_SKIPPED;
    }
    unsigned char *buffer = open_gpu(&device, bytes);
    struct vf_block block = {0, bytes, 1, VF_EVERY_RANK};
    struct region region = {{1, 2, VF_UINT8, VF_SUM, 3}, VF_INPUT, buffer, &block, 1};
    must(cuda_memory.fill(&device, &region));
    for (size_t edge = (size_t)1 << 31; edge < bytes; edge *= 2) {
        unsigned char seen[8192];
        size_t start = edge - sizeof seen / 2;
        must(cuda_memory.read(&device, seen, buffer + start, sizeof seen));
        for (size_t i = 0; i < sizeof seen; i++)
            expect(seen[i] == vf_element(&region.pattern, region.view, &block, start + i), &region,
                   "the fills differ");
    }
    expect(check_on_gpu(&device, &region, TALLY_INPUT).wrong == 0, &region, "right data fails");
    flip_on_gpu(&device, buffer + bytes - 1, 0);
    flip_on_gpu(&device, buffer + bytes - 90000, 0);
    struct vf_tally tally = check_on_gpu(&device, &region, TALLY_INPUT);
    expect(tally.wrong == 2 && tally.first == (uintptr_t)buffer + bytes - 90000, &region,
           "wrong bits near the end are missed or misplaced");
    close_gpu(&device, buffer);
    return 0;
}

int main(int argc, char **argv)
{
    size_t max_bytes = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    const char *name = max_bytes >= 1024 ? argv[1] : "";
    if (strcmp(name, "huge") == 0)
        return test_huge(max_bytes);
    if (strcmp(name, "alignments") == 0)
        test_alignments();
    else if (strcmp(name, "large") == 0)
        test_large(max_bytes);
    else if (strcmp(name, "lists") == 0)
        test_lists();
    else
        must(fail(CODE_USAGE, "usage: kernel_test alignments|large|lists|huge MAX_BYTES"));
    return 0;
}
