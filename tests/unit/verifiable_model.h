// A collective library in miniature, for the tests of verifiable/. It shares no arithmetic with
// the product: elements become long doubles, and every step is rounded to the element type.
#ifndef TESTS_VERIFIABLE_MODEL_H
#define TESTS_VERIFIABLE_MODEL_H

#include "verifiable/verifiable.h"
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every 64-bit integer");

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define EXPECT(condition, p)                                                                       \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("%s: %s %s, %d ranks, operation %llu", #condition, vf_type_names[(p)->type],  \
                     vf_op_names[(p)->op], (p)->ranks, (unsigned long long)(p)->operation);        \
    } while (0)

static const struct model_type {
    long double min, greatest;
    int bits, mantissa, bias; // the last two are 0 for integers
} model_types[VF_TYPE_COUNT] = {
    [VF_INT8] = {INT8_MIN, INT8_MAX, 8, 0, 0},
    [VF_UINT8] = {0, UINT8_MAX, 8, 0, 0},
    [VF_INT32] = {INT32_MIN, INT32_MAX, 32, 0, 0},
    [VF_UINT32] = {0, UINT32_MAX, 32, 0, 0},
    [VF_INT64] = {INT64_MIN, INT64_MAX, 64, 0, 0},
    [VF_UINT64] = {0, UINT64_MAX, 64, 0, 0},
    [VF_HALF] = {-65504, 65504, 16, 10, 15},
    [VF_FLOAT] = {-FLT_MAX, FLT_MAX, 32, 23, 127},
    [VF_DOUBLE] = {-DBL_MAX, DBL_MAX, 64, 52, 1023},
    [VF_BFLOAT16] = {-0x1.fep127, 0x1.fep127, 16, 7, 127},
    [VF_F8E4M3] = {-448, 448, 8, 3, 7},
    [VF_F8E5M2] = {-57344, 57344, 8, 2, 15},
};

static inline bool is_float(enum vf_type type)
{
    return model_types[type].bias != 0;
}

static inline size_t size_of(enum vf_type type)
{
    return (size_t)model_types[type].bits / 8;
}

static inline size_t random_below(uint64_t *state, size_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)((*state >> 32) * limit >> 32);
}

static inline void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        abort();
    return memory;
}

static inline uint64_t load(enum vf_type type, const void *buffer, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)buffer + index * size_of(type), size_of(type));
    return bits;
}

static inline void store(enum vf_type type, void *buffer, size_t index, uint64_t bits)
{
    memcpy((char *)buffer + index * size_of(type), &bits, size_of(type));
}

// Infinities and NaNs come out as values beyond the type's range.
static inline long double decode(enum vf_type type, uint64_t bits)
{
    const struct model_type *t = &model_types[type];
    uint64_t top = (uint64_t)1 << (t->bits - 1);
    if (!is_float(type))
        return t->min < 0 && (bits & top) ? t->min + (bits - top) : (long double)bits;
    uint64_t hidden = (uint64_t)1 << t->mantissa;
    int field = (int)((bits & ~top) >> t->mantissa);
    double digits = (double)((bits & (hidden - 1)) + (field ? hidden : 0));
    double value = ldexp(digits, (field ? field : 1) - t->bias - t->mantissa);
    return bits & top ? -value : value;
}

static inline int exponent_in(const struct model_type *t, double value)
{
    int exponent = value == 0 ? 1 - t->bias : ilogb(value);
    return exponent < 1 - t->bias ? 1 - t->bias : exponent;
}

// Saturates, and rounds floats to nearest even and integers toward zero.
static inline long double round_to(enum vf_type type, long double value)
{
    const struct model_type *t = &model_types[type];
    if (value < t->min || value > t->greatest)
        return value < 0 ? t->min : t->greatest;
    if (value == 0 || value == 1 || value == -1)
        return value;
    if (!is_float(type))
        return truncl(value);
    int last_place = exponent_in(t, (double)value) - t->mantissa;
    return ldexp(rint(ldexp((double)value, -last_place)), last_place);
}

static inline uint64_t encode(enum vf_type type, long double value)
{
    const struct model_type *t = &model_types[type];
    if (!is_float(type))
        return (value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value) &
               UINT64_MAX >> (64 - t->bits);
    int exponent = exponent_in(t, (double)value);
    uint64_t digits = (uint64_t)ldexp(fabs((double)value), t->mantissa - exponent);
    return ((uint64_t)(signbit(value) != 0) << (t->bits - 1)) +
           ((uint64_t)(exponent + t->bias - 1) << t->mantissa) + digits;
}

// How a library may compute a float average.
enum scaling {
    SCALE_INPUTS, // by 1/ranks in the element type, as NCCL does
    SCALE_SUM,    // by 1/ranks in the accumulator's type, as NCCL's symmetric kernels do
    DIVIDE_SUM,
    SCALING_COUNT
};

static inline long double reciprocal(enum vf_type type, int ranks, enum scaling scaling)
{
    if (type == VF_DOUBLE || scaling == DIVIDE_SUM)
        return 1.0 / ranks;
    float single = (float)(1.0 / ranks);
    if (scaling == SCALE_INPUTS)
        return round_to(type, single);
    return size_of(type) == 1 ? round_to(VF_HALF, single) : single;
}

struct model {
    struct vf_pattern pattern;
    enum scaling scaling;
    uint64_t *random; // picks a random tree; NULL reduces as a chain
    bool irregular;   // some value was rounded, out of range, subnormal or negative zero
};

static inline long double settle(struct model *m, long double value)
{
    const struct model_type *t = &model_types[m->pattern.type];
    long double rounded = round_to(m->pattern.type, value);
    m->irregular |= rounded != value;
    if (is_float(m->pattern.type) && fabsl(value) < 1)
        m->irregular |= value == 0 ? signbit(value) != 0 : ilogb((double)value) < 1 - t->bias;
    return rounded;
}

// What `rank` brings to the reduction when it holds `value`.
static inline long double contribution(struct model *m, int rank, long double value)
{
    const struct vf_pattern *p = &m->pattern;
    value = settle(m, value);
    if (p->op == VF_MULSUM && rank % 2 == 1)
        return settle(m, 2 * value);
    if (p->op == VF_AVG && is_float(p->type) && m->scaling == SCALE_INPUTS && value != 0)
        return settle(m, value * reciprocal(p->type, p->ranks, SCALE_INPUTS));
    return value;
}

static inline long double combine(struct model *m, long double a, long double b)
{
    switch (m->pattern.op) {
    case VF_MAX:
        return a > b ? a : b;
    case VF_MIN:
        return a < b ? a : b;
    case VF_PROD:
        return settle(m, a * b);
    default:
        return settle(m, a + b);
    }
}

// The bits of the result. Overwrites `values`.
static inline uint64_t reduce(struct model *m, long double *values, size_t count)
{
    const struct vf_pattern *p = &m->pattern;
    for (; count > 1; count--) {
        size_t taken = m->random ? random_below(m->random, count) : count - 1;
        long double value = values[taken];
        values[taken] = values[count - 1];
        size_t into = m->random ? random_below(m->random, count - 1) : 0;
        values[into] = combine(m, values[into], value);
    }
    long double result = values[0];
    if (p->op == VF_AVG && !is_float(p->type))
        result = (result - fmodl(result, p->ranks)) / p->ranks;
    else if (p->op == VF_AVG && m->scaling != SCALE_INPUTS)
        result = round_to(p->type, result * reciprocal(p->type, p->ranks, m->scaling));
    return encode(p->type, result);
}

static inline void *filled(const struct vf_pattern *p, enum vf_view view, int from, size_t count)
{
    void *buffer = allocate(count * size_of(p->type));
    vf_fill(p, view, buffer, &(struct vf_block){0, count, from, VF_EVERY_RANK}, 1);
    return buffer;
}

// Checks `buffer` as the output of a reduction, or as what rank 0 sent to all.
static inline struct vf_tally check_output(const struct vf_pattern *p, const void *buffer,
                                           size_t count)
{
    struct vf_tally tally = VF_TALLY_CLEAN;
    vf_check(p, VF_OUTPUT, buffer, &(struct vf_block){0, count, 0, VF_EVERY_RANK}, 1, &tally);
    return tally;
}

// Every rank's contribution to each of `count` elements, element by element.
static inline long double *contributions(struct model *m, size_t count)
{
    const struct vf_pattern *p = &m->pattern;
    size_t ranks = (size_t)p->ranks;
    long double *values = allocate(count * ranks * sizeof *values);
    void *input = allocate(count * size_of(p->type));
    for (int rank = 0; rank < p->ranks; rank++) {
        vf_fill(p, VF_INPUT, input, &(struct vf_block){0, count, rank, VF_EVERY_RANK}, 1);
        for (size_t i = 0; i < count; i++)
            values[i * ranks + (size_t)rank] =
                contribution(m, rank, decode(p->type, load(p->type, input, i)));
    }
    free(input);
    return values;
}

// Runs `test` for each type, each op below `end` and each of the rank counts, which end in 0.
static inline void each_pattern(enum vf_op end, const int *ranks,
                                void (*test)(const struct vf_pattern *))
{
    uint64_t serial = 0;
    for (; *ranks; ranks++)
        for (enum vf_type type = 0; type < VF_TYPE_COUNT; type++)
            for (enum vf_op op = 0; op < end; op++)
                test(&(struct vf_pattern){2027, serial++, type, op, *ranks});
}

#endif
