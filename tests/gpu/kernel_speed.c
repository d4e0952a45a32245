// kernel_speed BYTES: times fill and check against a device copy. All figures count the bytes that
// cross the memory bus, so a copy's are twice its size.
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "tests/gpu/support.h"

enum { REPEATS = 10, RANKS = 64 };
enum work { COPY, FILL, CHECK };

struct trial {
    const char *name;
    enum vf_type type;
    enum vf_op op;
    size_t blocks; // at most RANKS
    size_t shift;  // in bytes
};

static const struct trial trials[] = {
    {"float sum", VF_FLOAT, VF_SUM, 1, 0},
    {"bfloat16 sum", VF_BFLOAT16, VF_SUM, 1, 0},
    {"int32 sum", VF_INT32, VF_SUM, 1, 0},
    {"half prod", VF_HALF, VF_PROD, 1, 0},
    {"double max", VF_DOUBLE, VF_MAX, 1, 0},
    {"copy, 64 blocks", VF_FLOAT, VF_COPY, RANKS, 0},
    {"copy, 4 bytes off", VF_FLOAT, VF_COPY, 1, 4},
    {"copy, 1 byte off", VF_UINT8, VF_COPY, 1, 1},
};

static struct error *queue(struct device *device, enum work work, const struct region *region,
                           size_t bytes)
{
    if (work == COPY)
        return cuda_memory.copy(device, (char *)region->buffer + bytes, region->buffer, bytes);
    if (work == FILL)
        return cuda_memory.fill(device, region);
    return cuda_memory.check(device, region, TALLY_OUTPUT);
}

// In GB/s.
static double measure(struct device *device, enum work work, const struct region *region,
                      size_t bytes)
{
    double seconds = 0;
    must(queue(device, work, region, bytes));
    must(cuda_memory.mark(device, 0));
    for (int i = 0; i < REPEATS; i++)
        must(queue(device, work, region, bytes));
    must(cuda_memory.mark(device, 1));
    must(cuda_memory.between_marks(device, 0, 1, &seconds));
    return (work == COPY ? 2.0 : 1.0) * (double)bytes * REPEATS / seconds / 1e9;
}

static void report(struct device *device, const struct trial *trial, char *buffer, size_t bytes,
                   double copy)
{
    struct vf_block blocks[RANKS];
    size_t each = bytes / trial->blocks;
    for (size_t i = 0; i < trial->blocks; i++)
        blocks[i] = (struct vf_block){i * each, each / vf_type_size(trial->type), (int)i, 0};
    struct region region = {.pattern = {.type = trial->type, .op = trial->op, .ranks = RANKS},
                            .buffer = buffer + trial->shift,
                            .blocks = blocks,
                            .block_count = trial->blocks};
    printf("%-18s", trial->name);
    for (region.view = VF_INPUT; region.view <= VF_OUTPUT; region.view++) {
        for (enum work work = FILL; work <= CHECK; work++) {
            double speed = measure(device, work, &region, bytes);
            printf("  %7.1f %4.0f%%", speed, 100 * speed / copy);
        }
        if (check_on_gpu(device, &region, TALLY_OUTPUT).wrong)
            must(fail(CODE_FAILED, "%s: the check refused the fill's data", trial->name));
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    size_t bytes = argc == 2 ? strtoull(argv[1], NULL, 10) / 1024 * 1024 : 0;
    if (bytes == 0)
        must(fail(CODE_USAGE, "usage: kernel_speed BYTES (1024 or more)"));
    struct device device;
    char *buffer = open_gpu(&device, 2 * bytes);
    must(cuda_memory.reserve_marks(&device, 2));
    must(cuda_memory.clear(&device, buffer, 2 * bytes));
    double copy = measure(&device, COPY, &(struct region){.buffer = buffer}, bytes);
    printf("%s, %zu bytes: a device copy reads and writes %.1f GB/s\n", device.name, bytes, copy);
    printf("%-18s%15s%15s%15s%15s\n", "GB/s, % of copy", "fill input", "check input", "fill output",
           "check output");
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        report(&device, &trials[i], buffer, bytes, copy);
    close_gpu(&device, buffer);
    return 0;
}
