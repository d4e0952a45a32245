// Times the fills and checks of verifiable/ on one core, against memset and a plain read pass.
// Each figure is the best of several runs.
#include "verifiable/pattern.h"
#include "verifiable/variant.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct bench {
    void *buffer;
    size_t bytes;
    long repeats;
};

// In GB/s.
struct rates {
    double fill, recheck, check;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double min(double a, double b)
{
    return a < b ? a : b;
}

// Runs STEP repeatedly and leaves its best time in `seconds`.
#define TIME(seconds, repeats, STEP)                                                               \
    do {                                                                                           \
        (seconds) = INFINITY;                                                                      \
        for (long run = 0; run < (repeats); run++) {                                               \
            double start = now();                                                                  \
            STEP;                                                                                  \
            __asm__ volatile("" ::: "memory");                                                     \
            (seconds) = min(seconds, now() - start);                                               \
        }                                                                                          \
    } while (0)

static double rate(const struct bench *bench, double seconds)
{
    return (double)bench->bytes / seconds / 1e9;
}

// The C library's search for an absent byte is a read pass with the widest loads that the CPU has.
static struct rates plain_rates(const struct bench *bench)
{
    double write, read;
    void *volatile found;
    TIME(write, bench->repeats, memset(bench->buffer, 1, bench->bytes));
    TIME(read, bench->repeats, found = memchr(bench->buffer, 2, bench->bytes));
    (void)found;
    return (struct rates){rate(bench, write), rate(bench, read), rate(bench, read)};
}

static void require_clean(const struct vf_tally *tally)
{
    if (tally->wrong == 0)
        return;
    fprintf(stderr, "%llu elements failed their check\n", tally->wrong);
    exit(7);
}

static struct rates measure(const struct bench *b, const struct vf_variant *variant,
                            enum vf_type type, enum vf_op op, int ranks)
{
    struct vf_pattern pattern = {1, 1, type, op, ranks};
    struct vf_stream input = vf_stream_of(&pattern, VF_INPUT, 1, VF_EVERY_RANK);
    struct vf_stream output = vf_stream_of(&pattern, VF_OUTPUT, 1, VF_EVERY_RANK);
    struct vf_tally tally = VF_TALLY_CLEAN;
    double fill, recheck, check;
    TIME(fill, b->repeats, vf_fill_with(variant, &input, 0, b->buffer, b->bytes));
    TIME(recheck, b->repeats, vf_check_with(variant, &input, 0, b->buffer, b->bytes, &tally));
    vf_fill_with(variant, &output, 0, b->buffer, b->bytes);
    TIME(check, b->repeats, vf_check_with(variant, &output, 0, b->buffer, b->bytes, &tally));
    require_clean(&tally);
    return (struct rates){rate(b, fill), rate(b, recheck), rate(b, check)};
}

static void print_row(const char *first, const char *second, struct rates rates, struct rates base)
{
    printf("%-9s %-12s %6.1f %4.0f%% %6.1f %4.0f%% %6.1f %4.0f%%\n", first, second, rates.fill,
           100 * rates.fill / base.fill, rates.recheck, 100 * rates.recheck / base.recheck,
           rates.check, 100 * rates.check / base.check);
}

static void print_heading(const char *base)
{
    printf("\nGB/s, and share of %s\n%35s %12s %12s\n", base, "input fill", "input check",
           "output check");
}

static void compare_variants(const struct bench *bench)
{
    print_heading("memset or a read pass");
    struct rates plain = plain_rates(bench);
    print_row("plain", "", plain, plain);
    for (const struct vf_variant *variant = vf_variants(); variant->name; variant++) {
        print_row(variant->name, "float sum", measure(bench, variant, VF_FLOAT, VF_SUM, 2), plain);
        print_row(variant->name, "copy", measure(bench, variant, VF_FLOAT, VF_COPY, 2), plain);
    }
}

static struct rates slowest_type(const struct bench *bench, enum vf_op op, int ranks)
{
    struct rates slowest = {INFINITY, INFINITY, INFINITY};
    for (enum vf_type type = 0; type < VF_TYPE_COUNT; type++) {
        struct rates rates = measure(bench, vf_variants(), type, op, ranks);
        slowest = (struct rates){min(slowest.fill, rates.fill), min(slowest.recheck, rates.recheck),
                                 min(slowest.check, rates.check)};
    }
    return slowest;
}

static void compare_patterns(const struct bench *bench)
{
    const struct vf_variant *best = vf_variants();
    print_heading("float sum at 2 ranks, for the slowest type");
    struct rates base = measure(bench, best, VF_FLOAT, VF_SUM, 2);
    for (enum vf_op op = 0; op < VF_COPY; op++) {
        print_row(vf_op_names[op], "2 ranks", slowest_type(bench, op, 2), base);
        print_row(vf_op_names[op], "131072 ranks", slowest_type(bench, op, VF_MAX_RANKS), base);
    }
}

static void time_small_blocks(const struct bench *bench, enum vf_op op, size_t bytes)
{
    enum { BLOCKS = 1024, REPEATS = 200 };
    struct vf_pattern pattern = {1, 1, VF_FLOAT, op, BLOCKS};
    struct vf_block blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = (struct vf_block){(size_t)i * bytes, bytes / sizeof(float), 1, i};
    struct vf_tally tally = VF_TALLY_CLEAN;
    double fill, check;
    TIME(fill, REPEATS, vf_fill(&pattern, VF_INPUT, bench->buffer, blocks, BLOCKS));
    TIME(check, REPEATS, vf_check(&pattern, VF_INPUT, bench->buffer, blocks, BLOCKS, &tally));
    require_clean(&tally);
    printf("%-9s %6zu bytes %12.1f %12.1f\n", op == VF_COPY ? "copy" : "float sum", bytes,
           1e9 * fill / BLOCKS, 1e9 * check / BLOCKS);
}

static long parse_count(const char *text)
{
    char *end;
    long value = strtol(text, &end, 10);
    return *end == '\0' && value <= 1 << 20 ? value : 0;
}

int main(int argc, char **argv)
{
    long mebibytes = argc > 1 ? parse_count(argv[1]) : 256;
    long repeats = argc > 2 ? parse_count(argv[2]) : 5;
    if (argc > 3 || mebibytes < 1 || repeats < 1) {
        fprintf(stderr, "usage: %s [MIB [REPEATS]]\n", argv[0]);
        return 6;
    }
    size_t bytes = (size_t)mebibytes << 20;
    struct bench bench = {aligned_alloc(4096, bytes), bytes, repeats};
    if (!bench.buffer) {
        fprintf(stderr, "cannot allocate %ld MiB\n", mebibytes);
        return 5;
    }
    memset(bench.buffer, 1, bytes);
    printf("%ld MiB, best of %ld\n", mebibytes, repeats);
    compare_variants(&bench);
    compare_patterns(&bench);
    printf("\nns per small block\n%35s %12s\n", "input fill", "input check");
    static const size_t sizes[] = {8, 16, 256};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        time_small_blocks(&bench, VF_COPY, sizes[i]);
        time_small_blocks(&bench, VF_SUM, sizes[i]);
    }
    free(bench.buffer);
    return 0;
}
