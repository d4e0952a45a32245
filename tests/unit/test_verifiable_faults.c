// Each fault that doc/verification.md lists is caught, and the same data without it passes.
#include "verifiable_model.h"

static const int few_ranks[] = {2, 3, 7, 12, 0};
static const int all_scales[] = {1, 2, 3, 8, 24, 100, 255, 1000, 4096, 100003, VF_MAX_RANKS, 0};

static bool is_blind(const struct vf_pattern *p)
{
    return vf_strength_of(p).fresh_bits == 0;
}

static void expect_caught_alone(const struct vf_pattern *p, char *output, size_t count,
                                size_t index, uint64_t bits)
{
    uint64_t right = load(p->type, output, index);
    store(p->type, output, index, bits);
    struct vf_tally tally = check_output(p, output, count);
    EXPECT(tally.wrong == 1 && tally.first == (uintptr_t)(output + index * size_of(p->type)), p);
    store(p->type, output, index, right);
}

static void expect_bits_and_nans_caught(const struct vf_pattern *p)
{
    enum { COUNT = 77 };
    char *output = filled(p, VF_OUTPUT, 0, COUNT);
    uint64_t random = p->operation;
    for (int bit = 0; bit < model_types[p->type].bits; bit++) {
        size_t i = random_below(&random, COUNT);
        expect_caught_alone(p, output, COUNT, i, load(p->type, output, i) ^ (uint64_t)1 << bit);
    }
    if (is_float(p->type) && p->op != VF_COPY)
        for (size_t i = 0; i < COUNT; i++)
            expect_caught_alone(p, output, COUNT, i, UINT64_MAX);
    EXPECT(check_output(p, output, COUNT).wrong == 0, p);
    free(output);
}

static void any_flipped_bit_or_nan_is_caught(void **state)
{
    (void)state;
    each_pattern(VF_OP_COUNT, (const int[]){1, 2, 7, 63, VF_MAX_RANKS, 0},
                 expect_bits_and_nans_caught);
}

enum { LONG = 2048 };

// Frees `buffer`. The margin is five standard deviations of a fair coin.
static void expect_densely_wrong(const struct vf_pattern *p, void *buffer)
{
    double passing = ldexp(LONG, -(int)vf_strength_of(p).fresh_bits);
    EXPECT((double)check_output(p, buffer, LONG).wrong >= LONG - passing - 5 * sqrt(passing) - 2,
           p);
    free(buffer);
}

static void expect_dropped_and_stale_caught(const struct vf_pattern *p)
{
    void *buffer = filled(p, VF_POISON, 0, LONG);
    EXPECT(check_output(p, buffer, LONG).wrong == LONG, p);
    vf_fill(p, VF_OUTPUT, buffer, &(struct vf_block){0, LONG, 0, VF_EVERY_RANK}, 1);
    EXPECT(check_output(p, buffer, LONG).wrong == 0, p);
    vf_fill(p, VF_OUTPUT, buffer, &(struct vf_block){0, LONG, 0, 0}, 1);
    expect_densely_wrong(p, buffer); // meant for another receiver

    static const uint64_t ages[] = {1, 2, 256, (uint64_t)1 << 32};
    for (size_t i = 0; i < LENGTH(ages); i++) {
        struct vf_pattern earlier = *p, reseeded = *p;
        earlier.operation -= ages[i];
        reseeded.seed += ages[i];
        expect_densely_wrong(p, filled(&earlier, VF_OUTPUT, 0, LONG));
        expect_densely_wrong(p, filled(&reseeded, VF_OUTPUT, 0, LONG));
    }
    if (p->op == VF_COPY) {
        expect_densely_wrong(p, filled(p, VF_INPUT, 1, LONG));
    } else if (p->ranks > 1 && !is_blind(p)) { // dropped in place
        buffer = filled(p, VF_INPUT, p->ranks / 2, LONG);
        EXPECT(check_output(p, buffer, LONG).wrong >= LONG / 4, p);
        free(buffer);
    }
}

static void dropped_stale_and_misrouted_data_is_caught(void **state)
{
    (void)state;
    each_pattern(VF_OP_COUNT, all_scales, expect_dropped_and_stale_caught);
}

static void expect_moved_chunks_caught(const struct vf_pattern *p)
{
    static const size_t distances[] = {1, 2, 3, 8, 100, 1024, 4096, 25600};
    char *output = filled(p, VF_OUTPUT, 0, LONG + 25600);
    size_t size = size_of(p->type);
    for (size_t i = 0; i < LENGTH(distances); i++)
        expect_densely_wrong(
            p, memcpy(allocate(LONG * size), output + distances[i] * size, LONG * size));
    EXPECT(check_output(p, output, LONG + 25600).wrong == 0, p);
    free(output);

    struct vf_block block = {0, SIZE_MAX, 0, VF_EVERY_RANK};
    double passing = ldexp(32, -(int)vf_strength_of(p).fresh_bits);
    for (unsigned power = 15; power <= 40; power++) {
        unsigned same = 0;
        for (size_t i = 0; i < 32; i++)
            same += vf_element(p, VF_OUTPUT, &block, i) ==
                    vf_element(p, VF_OUTPUT, &block, i + ((size_t)1 << power));
        EXPECT(same <= passing + 3 * sqrt(passing) + 3, p);
    }
}

static void moved_chunks_are_caught_at_any_distance(void **state)
{
    (void)state;
    each_pattern(VF_OP_COUNT, (const int[]){2, 100, VF_MAX_RANKS, 0}, expect_moved_chunks_caught);
}

static void expect_blind_only_where_documented(const struct vf_pattern *p)
{
    static const int first_blind[VF_TYPE_COUNT] = {
        [VF_INT8] = 128, [VF_UINT8] = 256, [VF_F8E4M3] = 1024, [VF_F8E5M2] = 131072};
    bool blind = p->op == VF_AVG && first_blind[p->type] && p->ranks >= first_blind[p->type];
    EXPECT(is_blind(p) == blind && (vf_strength_of(p).rank_period == 0) == blind, p);
    EXPECT(p->op == VF_AVG || vf_strength_of(p).fresh_bits >= 5, p);
}

static void only_narrow_averages_are_ever_constant(void **state)
{
    (void)state;
    each_pattern(VF_OP_COUNT, all_scales, expect_blind_only_where_documented);
    each_pattern(VF_OP_COUNT, (const int[]){127, 128, 256, 1023, 1024, 131071, 0},
                 expect_blind_only_where_documented);
}

enum { NOBODY = -1 };

struct fault {
    int lost, also_lost, doubled;
};

static bool caught(struct model *m, const long double *all, size_t count, struct fault fault)
{
    const struct vf_pattern *p = &m->pattern;
    long double *values = allocate(((size_t)p->ranks + 1) * sizeof *values);
    void *output = filled(p, VF_POISON, 0, count);
    for (size_t i = 0; i < count; i++, all += p->ranks) {
        size_t used = 0;
        for (int rank = 0; rank < p->ranks; rank++)
            if (rank != fault.lost && rank != fault.also_lost)
                values[used++] = all[rank];
        if (fault.doubled != NOBODY)
            values[used++] = all[fault.doubled];
        store(p->type, output, i, used ? reduce(m, values, used) : 0);
    }
    bool wrong = check_output(p, output, count).wrong > 0;
    free(values);
    free(output);
    return wrong;
}

static void expect_each_rank_to_count(const struct vf_pattern *p)
{
    if (is_blind(p))
        return;
    // An integer average shows a small change in only half of a rank's turns.
    size_t turns = p->op == VF_AVG && !is_float(p->type) ? 24 : 1;
    size_t count = turns * vf_strength_of(p).rank_period;
    bool idempotent = p->op == VF_MAX || p->op == VF_MIN;
    struct model m = {.pattern = *p};
    long double *all = contributions(&m, count);
    EXPECT(!caught(&m, all, count, (struct fault){NOBODY, NOBODY, NOBODY}), p);
    for (int rank = p->ranks - 1; rank >= 0; rank -= p->ranks > 20 ? p->ranks / 3 : 1) {
        EXPECT(caught(&m, all, count, (struct fault){rank, NOBODY, NOBODY}), p);
        EXPECT(caught(&m, all, count, (struct fault){NOBODY, NOBODY, rank}) != idempotent, p);
    }
    free(all);
}

static void a_lost_or_doubled_rank_is_caught_within_the_period(void **state)
{
    (void)state;
    each_pattern(VF_COPY, (const int[]){2, 3, 4, 5, 8, 11, 17, 64, 100, 0},
                 expect_each_rank_to_count);
}

static void expect_pairs_not_to_cancel(const struct vf_pattern *p)
{
    enum { COUNT = 64 };
    struct model m = {.pattern = *p};
    long double *all = contributions(&m, COUNT);
    for (int a = 0; a < p->ranks; a += 1 + p->ranks / 4) {
        for (int b = 0; b < p->ranks; b++) {
            EXPECT(caught(&m, all, COUNT, (struct fault){a, b, NOBODY}), p);
            EXPECT(caught(&m, all, COUNT, (struct fault){a, NOBODY, b}) == (a != b), p);
        }
    }
    free(all);
}

static void faults_of_two_ranks_do_not_cancel(void **state)
{
    (void)state;
    each_pattern(VF_COPY, few_ranks, expect_pairs_not_to_cancel);
}

static void expect_stale_input_caught(const struct vf_pattern *p)
{
    enum { COUNT = 128 };
    struct model m = {.pattern = *p}, earlier = m;
    earlier.pattern.operation--;
    long double *stale = contributions(&earlier, COUNT), *all = contributions(&m, COUNT);
    struct fault none = {NOBODY, NOBODY, NOBODY};
    EXPECT(!caught(&m, all, COUNT, none), p);
    for (size_t i = p->operation % (size_t)p->ranks; i < COUNT * (size_t)p->ranks;
         i += (size_t)p->ranks)
        all[i] = stale[i];
    EXPECT(caught(&m, all, COUNT, none), p);
    free(stale);
    free(all);
}

static void one_stale_input_is_caught(void **state)
{
    (void)state;
    each_pattern(VF_COPY, few_ranks, expect_stale_input_caught);
}

static void expect_wrong_arithmetic_caught(const struct vf_pattern *p)
{
    enum { COUNT = 256 };
    struct model m = {.pattern = *p};
    size_t ranks = (size_t)p->ranks;
    char *inputs[3], *output = filled(p, VF_POISON, 0, COUNT);
    for (size_t rank = 0; rank < ranks; rank++)
        inputs[rank] = filled(p, VF_INPUT, (int)rank, COUNT);
    bool extreme = p->op == VF_MAX || p->op == VF_MIN;
    for (int trial = 0; trial <= VF_COPY; trial++) {
        // The last trial confuses signed with unsigned, which are neighbours in enum vf_type.
        if (trial == VF_COPY && (is_float(p->type) || !extreme))
            break;
        m.pattern.op = trial == VF_COPY ? p->op : (enum vf_op)trial;
        m.pattern.type = trial == VF_COPY ? p->type ^ 1 : p->type;
        for (size_t i = 0; i < COUNT; i++) {
            long double values[LENGTH(inputs)] = {0};
            for (size_t rank = 0; rank < ranks; rank++)
                values[rank] = contribution(&m, (int)rank,
                                            decode(m.pattern.type, load(p->type, inputs[rank], i)));
            store(p->type, output, i, reduce(&m, values, ranks));
        }
        EXPECT((check_output(p, output, COUNT).wrong == 0) == (trial == (int)p->op), p);
    }
    for (size_t rank = 0; rank < ranks; rank++)
        free(inputs[rank]);
    free(output);
}

static void the_wrong_op_or_signedness_is_caught(void **state)
{
    (void)state;
    each_pattern(VF_COPY, (const int[]){2, 3, 0}, expect_wrong_arithmetic_caught);
}

// Whether the result depends on this input. The tests above tie this to detection.
static bool takes_part(const struct vf_pattern *p, uint64_t input, uint64_t output)
{
    if (p->op == VF_MAX || p->op == VF_MIN)
        return input == output;
    return p->op == VF_PROD ? fabsl(decode(p->type, input)) != 1 : input != 0;
}

static void expect_turns_by_element(const struct vf_pattern *p)
{
    size_t period = vf_strength_of(p).rank_period, start = 5;
    if (period == 0)
        return;
    void *output = filled(p, VF_OUTPUT, 0, start + period);
    int ranks[] = {0, p->ranks / 2 - 1, p->ranks - 1};
    for (size_t r = 0; r < LENGTH(ranks); r++) {
        void *input = filled(p, VF_INPUT, ranks[r], start + period);
        size_t i = start;
        while (i < start + period &&
               !takes_part(p, load(p->type, input, i), load(p->type, output, i)))
            i++;
        EXPECT(i < start + period, p);
        free(input);
    }
    free(output);
}

static void every_rank_takes_part_in_the_largest_jobs(void **state)
{
    (void)state;
    each_pattern(VF_COPY, (const int[]){100003, VF_MAX_RANKS, 0}, expect_turns_by_element);
}

static bool takes_part_within(struct vf_pattern p, int rank, uint64_t operations, uint64_t spacing)
{
    struct vf_block block = {0, 1, rank, VF_EVERY_RANK};
    for (; operations > 0; operations--, p.operation += spacing)
        if (takes_part(&p, vf_element(&p, VF_INPUT, &block, 0),
                       vf_element(&p, VF_OUTPUT, &block, 0)))
            return true;
    return false;
}

static void expect_turns_by_operation(const struct vf_pattern *p)
{
    uint64_t period = vf_strength_of(p).rank_period;
    for (int rank = 0; rank < p->ranks; rank++) {
        EXPECT(takes_part_within(*p, rank, 2 * period - 1, 1), p);
        EXPECT(takes_part_within(*p, rank, 32 * period, 64), p);
    }
}

static void one_element_reaches_every_rank_across_operations(void **state)
{
    (void)state;
    each_pattern(VF_COPY, (const int[]){2, 7, 40, 0}, expect_turns_by_operation);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_flipped_bit_or_nan_is_caught),
        cmocka_unit_test(dropped_stale_and_misrouted_data_is_caught),
        cmocka_unit_test(moved_chunks_are_caught_at_any_distance),
        cmocka_unit_test(only_narrow_averages_are_ever_constant),
        cmocka_unit_test(a_lost_or_doubled_rank_is_caught_within_the_period),
        cmocka_unit_test(faults_of_two_ranks_do_not_cancel),
        cmocka_unit_test(one_stale_input_is_caught),
        cmocka_unit_test(the_wrong_op_or_signedness_is_caught),
        cmocka_unit_test(every_rank_takes_part_in_the_largest_jobs),
        cmocka_unit_test(one_element_reaches_every_rank_across_operations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
