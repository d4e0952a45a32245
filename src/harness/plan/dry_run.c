#include "harness/plan/dry_run.h"

#include <stdio.h>

#include "base/numbers.h"
#include "base/units.h"

enum { ROWS_SHOWN = 200 };

static void print_rows(const struct plan *plan, const struct series *series, int ranks)
{
    size_t passes = 0, shown = 0;
    printf("#\n# %s\n#%19s  %20s  %8s  %6s  %6s\n", series->collective->name, "size", "count",
           "type", "redop", "root");
    for (struct test_case test = {0}; series_next(plan, series, ranks, &test); passes++) {
        for (size_t bytes = plan->min_bytes; bytes && shown < ROWS_SHOWN;
             bytes = plan_next_size(plan, bytes), shown++) {
            struct shape shape = case_shape(&test, bytes, ranks);
            printf("%20zu  %20zu  %8s  %6s  %6d\n", shape_size(test.collective, &shape),
                   shape.count, vf_type_names[test.type], vf_op_names[test.op], shape.root);
        }
    }
    size_t rows = multiply_sizes(passes, plan_size_count(plan));
    if (rows > shown)
        printf("# and %zu more rows\n", rows - shown);
}

// The root needs most, and otherwise all ranks need alike, unless a matrix says how much.
static void add_needs(const struct plan *plan, const struct series *series, int ranks,
                      size_t needs[ROLE_COUNT])
{
    const struct options *options = plan->options;
    // `collbench` may pick any back end, so it plans for the one that needs most.
    bool any = options->backend == OPTION_UNSET && options->table.command != COMMAND_PERF;
    bool staged = false;
    for (const struct backend_entry *each = backends; each < backends + BACKEND_COUNT; each++)
        staged |= (any || each == options_backend(options)) && each->built &&
                  each->built->in_place(series->collective->primitive) == IN_PLACE_STAGED;
    struct buffer_options buffer_options = {.staged = staged,
                                            .symmetric = options->registration == REGISTER_WINDOWS,
                                            .unalign = (size_t)options->loop.unalign};
    bool each = series->collective->uses_traffic && plan->traffic.matrix;
    int first = series->collective->rooted && options->root > 0 ? (int)options->root : 0;
    for (int rank = first; rank < (each ? ranks : first + 1); rank++)
        series_needs(plan, series, plan->max_bytes, rank, ranks, &buffer_options, needs);
}

static struct error *first_group(const struct options *options, int ranks, int *size)
{
    int each = options_ranks_per_process(options), first, colour, processes = 0;
    if (ranks % each != 0)
        return fail(CODE_USAGE, "--ranks %d is no multiple of the %d ranks per process", ranks,
                    each);
    TRY(options_colour(options, 0, &first));
    for (int process = 0; process < ranks / each; process++) {
        TRY(options_colour(options, process, &colour));
        processes += colour == first;
    }
    *size = processes * each;
    return NULL;
}

int dry_run_ranks(const struct options *options)
{
    return options->dry_ranks != OPTION_UNSET
               ? (int)options->dry_ranks
               : launcher_detect().size * options_ranks_per_process(options);
}

bool dry_run_begin(int ranks)
{
    if (launcher_detect().rank > 0)
        return false;
    printf("# Dry run for %d rank%s: nothing is allocated or run\n", ranks, plural((size_t)ranks));
    return true;
}

void dry_run_print_memory(const struct plan *plan, int ranks)
{
    size_t needs[ROLE_COUNT] = {0};
    for (int i = 0; i < plan->series_count; i++)
        add_needs(plan, &plan->series[i], ranks, needs);
    size_t both = add_sizes(needs[ROLE_SEND], needs[ROLE_RECV]);
    printf("#\n# Memory per rank, at most: %zu bytes (%s): %s to send, %s to receive\n", both,
           size_label(both).text, size_label(needs[ROLE_SEND]).text,
           size_label(needs[ROLE_RECV]).text);
}

struct error *sweep_dry_run(struct plan *plan)
{
    int total = dry_run_ranks(plan->options), ranks = total;
    TRY(first_group(plan->options, total, &ranks));
    TRY(plan_read_matrix(plan));
    TRY(plan_check_ranks(plan, ranks));
    if (!dry_run_begin(total))
        return NULL;
    if (ranks < total)
        printf("# The first group has %d rank%s\n", ranks, plural((size_t)ranks));
    for (int i = 0; i < plan->series_count; i++)
        print_rows(plan, &plan->series[i], ranks);
    dry_run_print_memory(plan, ranks);
    return NULL;
}
