// cmocka with the headers that it needs first, and checks for the product's own types.
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

// cmocka's macro has the name of the product's function.
#undef fail
#include "base/alloc.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

// Each frees what it checks.
static inline void assert_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static inline void assert_no_error(struct error *error)
{
    assert_string_equal(error ? error->message : "", "");
    error_free(error);
}

static inline void assert_contains(const char *text, const char *part)
{
    assert_string_equal(strstr(text, part) ? part : text, part);
}

static inline void assert_error(struct error *error, enum code code, const char *part)
{
    assert_contains(error ? error->message : "(no error)", part);
    assert_int_equal(error ? error->code : CODE_PASSED, code);
    error_free(error);
}

// Seeded, so that a failure repeats.
static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

#endif
