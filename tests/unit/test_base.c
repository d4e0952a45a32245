#include "tests/unit/unit.h"

#include "base/file.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/units.h"

TEST(sizes_parse_as_people_type_them)
{
    const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {{"8", 8},          {"8B", 8},
                 {"1k", 1024},      {"1.5M", 1572864},
                 {"1e6", 1000000},  {"2 GiB", 1LL << 31},
                 {"1GB", 1 << 30},  {"0.3K", 307},
                 {"8G", 1LL << 33}, {"1024T", 1LL << 50},
                 {" 4K\r", 4096}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t bytes;
        assert_true(parse_size(cases[i].text, &bytes));
        assert_int_equal(bytes, cases[i].bytes);
    }
}

TEST(junk_is_no_number)
{
    const char *const sizes[] = {"", "K", "-1", "8X", "1GG", "1,5M", "nan", "inf", "1025T", "1i"};
    const char *const integers[] = {"", "1.5", "20x", "1e3", "08", "99999999999999999999"};
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_false(parse_size(sizes[i], &value));
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        assert_false(parse_integer(integers[i], 0, &value));
}

TEST(integers_follow_c_syntax)
{
    const char *const sixteens[] = {"16", "0x10", "020", "0b10000", " +16 "};
    for (size_t i = 0; i < COUNT_OF(sixteens); i++) {
        int64_t value;
        assert_true(parse_integer(sixteens[i], 0, &value));
        assert_int_equal(value, 16);
    }
}

TEST(size_arithmetic_sticks_at_the_top)
{
    assert_int_equal(multiply_sizes(720, 8388608UL * 4), 24159191040);
    assert_int_equal(multiply_sizes(LARGEST_SIZE, MIB), SIZE_MAX);
    assert_int_equal(add_sizes(SIZE_MAX - 1, 2), SIZE_MAX);
}

TEST(lines_end_in_any_way)
{
    char text[] = "a\r\nb\rc\n\nd", *rest = text;
    const char *const lines[] = {"a", "b", "c", "", "d"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_string_equal(next_line(&rest), lines[i]);
    assert_null(next_line(&rest));
}

TEST(numbers_fold_into_ranges)
{
    const int numbers[] = {0, 1, 2, 5, 7, 8};
    assert_text(number_ranges(numbers, 6, 0), "0-2,5,7-8");
    assert_text(number_ranges(numbers, 6, 1), "0-2 and 3 more");
}

TEST(hosts_fold_as_slurm_folds_them)
{
    const char *const hosts[] = {"gpu03", "login", "gpu01", "gpu02", "gpu01", "gpu09",
                                 "n9",    "n10",   "a7",    "gpu",   "m9",    "m010"};
    assert_text(host_ranges(hosts, COUNT_OF(hosts), 0),
                "a7,gpu,gpu[01-03,09],login,m[9,010],n[9-10]");
    assert_text(host_ranges(hosts, COUNT_OF(hosts), 3), "a7,gpu,gpu[01-03] and 6 more");
    assert_text(host_ranges(hosts, 1, 0), "gpu03");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_parse_as_people_type_them),
        cmocka_unit_test(junk_is_no_number),
        cmocka_unit_test(integers_follow_c_syntax),
        cmocka_unit_test(size_arithmetic_sticks_at_the_top),
        cmocka_unit_test(lines_end_in_any_way),
        cmocka_unit_test(numbers_fold_into_ranges),
        cmocka_unit_test(hosts_fold_as_slurm_folds_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
