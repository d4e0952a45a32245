// A healthy library is never blamed, whatever order it reduces in.
#include "verifiable_model.h"

static int ascending(const void *a, const void *b)
{
    long double x = *(const long double *)a, y = *(const long double *)b;
    return (x > y) - (x < y);
}

static int descending(const void *a, const void *b)
{
    return ascending(b, a);
}

// Sorted chains reach the extreme partial results, which random trees seldom do.
enum order { RANDOM_TREE, BY_RANK, ASCENDING, DESCENDING, ORDER_COUNT };

static void expect_exact(const struct vf_pattern *p, enum scaling scaling, size_t count,
                         enum order orders)
{
    struct model model = {*p, scaling, NULL, false};
    uint64_t random = p->operation;
    size_t ranks = (size_t)p->ranks;
    long double *all = contributions(&model, count), *values = allocate(ranks * sizeof *values);
    void *output = filled(p, VF_POISON, 0, count), *expected = filled(p, VF_OUTPUT, 0, count);
    for (enum order order = 0; order < orders; order++) {
        model.random = order == RANDOM_TREE ? &random : NULL;
        for (size_t i = 0; i < count; i++) {
            memcpy(values, all + i * ranks, ranks * sizeof *values);
            if (order >= ASCENDING)
                qsort(values, ranks, sizeof *values, order == ASCENDING ? ascending : descending);
            store(p->type, output, i, reduce(&model, values, ranks));
        }
        EXPECT(!model.irregular, p);
        EXPECT(check_output(p, output, count).wrong == 0, p);
        EXPECT(scaling != SCALE_INPUTS || !memcmp(output, expected, count * size_of(p->type)), p);
    }
    free(all);
    free(values);
    free(output);
    free(expected);
}

static void expect_exact_within_budget(const struct vf_pattern *p)
{
    size_t count = p->ranks <= 8 ? 259 : 1 + 2000 / (size_t)p->ranks;
    bool scales = p->op == VF_AVG && is_float(p->type);
    for (enum scaling scaling = 0; scaling < (scales ? SCALING_COUNT : 1); scaling++)
        expect_exact(p, scaling, count, p->ranks <= 1025 ? ORDER_COUNT : 1);
}

static void reductions_are_exact_in_any_order(void **state)
{
    (void)state;
    static const int ranks[] = {1,  2,  3,  4,   5,   6,   7,   8,   9,   12,   16,   17,   32, 33,
                                63, 64, 65, 127, 128, 255, 256, 512, 513, 1023, 1024, 1025, 0};
    each_pattern(VF_COPY, ranks, expect_exact_within_budget);
}

static void reductions_are_exact_in_the_largest_jobs(void **state)
{
    (void)state;
    each_pattern(VF_COPY, (const int[]){20011, VF_MAX_RANKS, 0}, expect_exact_within_budget);
}

// Narrow types have few enough values for a long vector to meet every corner of their ranges.
static void expect_exact_if_narrow(const struct vf_pattern *p)
{
    if (size_of(p->type) == 1)
        expect_exact(p, SCALE_INPUTS, 2048, 1);
}

static void narrow_types_are_exact_over_their_whole_range(void **state)
{
    (void)state;
    each_pattern(VF_COPY, (const int[]){2, 3, 4, 15, 16, 32, 0}, expect_exact_if_narrow);
}

static void model_notices_rounding_overflow_and_subnormals(void **state)
{
    (void)state;
    static const struct {
        long double a, b;
        enum vf_type type;
        bool irregular;
    } cases[] = {{200, 55, VF_UINT8, false},       {200, 56, VF_UINT8, true},
                 {-100, -29, VF_INT8, true},       {7, 1, VF_F8E5M2, false},
                 {8, 1, VF_F8E5M2, true},          {448, 32, VF_F8E4M3, true},
                 {0x1p-15, 0, VF_HALF, true},      {0x1p53, 1, VF_DOUBLE, true},
                 {0x1p63, 0x1p63, VF_UINT64, true}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct model model = {.pattern = {.type = cases[i].type, .op = VF_SUM}};
        combine(&model, cases[i].a, cases[i].b);
        assert_int_equal(model.irregular, cases[i].irregular);
    }
    assert_int_equal(encode(VF_HALF, -1.5), 0xbe00);
    assert_int_equal(encode(VF_F8E4M3, 448), 0x7e);
    assert_int_equal(encode(VF_BFLOAT16, 1), 0x3f80);
}

// The right values of a float average's first element, one for each way of scaling.
static void right_averages(const struct vf_pattern *p, uint64_t right[SCALING_COUNT])
{
    struct vf_block block = {0, 1, 0, VF_EVERY_RANK};
    long double sum = decode(p->type, vf_element(p, VF_OUTPUT, &block, 0)) /
                      reciprocal(p->type, p->ranks, SCALE_INPUTS);
    EXPECT(round_to(p->type, sum) == sum, p);
    for (enum scaling scaling = 0; scaling < SCALING_COUNT; scaling++)
        right[scaling] =
            encode(p->type, round_to(p->type, sum * reciprocal(p->type, p->ranks, scaling)));
}

// Double rounding bites at only a few rank counts, so this tries them all.
static void float_averages_accept_each_way_of_scaling_and_nothing_else(void **state)
{
    (void)state;
    static const enum vf_type types[] = {VF_HALF, VF_BFLOAT16, VF_F8E4M3, VF_F8E5M2};
    unsigned disagreements = 0;
    for (size_t t = 0; t < LENGTH(types); t++) {
        for (int ranks = 1; ranks <= VF_MAX_RANKS; ranks++) {
            struct vf_pattern p = {1, (uint64_t)ranks, types[t], VF_AVG, ranks};
            bool blind = reciprocal(p.type, ranks, SCALE_INPUTS) == 0;
            EXPECT(blind == (vf_strength_of(&p).fresh_bits == 0), &p);
            if (blind)
                continue;
            uint64_t right[SCALING_COUNT];
            right_averages(&p, right);
            disagreements += right[1] != right[0] && right[1] != right[2];
            for (size_t i = 1; i < SCALING_COUNT; i++)
                EXPECT(right[i] == right[0] || check_output(&p, &right[i], 1).wrong == 0, &p);
            if (ranks > 1024 && ranks % 257 != 0)
                continue;
            for (uint64_t bits = right[0] & ~15U; bits <= (right[0] | 15); bits++) {
                bool is_right = bits == right[0] || bits == right[1] || bits == right[2];
                EXPECT(check_output(&p, &bits, 1).wrong == !is_right, &p);
            }
        }
    }
    assert_true(disagreements > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(model_notices_rounding_overflow_and_subnormals),
        cmocka_unit_test(reductions_are_exact_in_any_order),
        cmocka_unit_test(reductions_are_exact_in_the_largest_jobs),
        cmocka_unit_test(narrow_types_are_exact_over_their_whole_range),
        cmocka_unit_test(float_averages_accept_each_way_of_scaling_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
