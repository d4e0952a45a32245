// How each type lays out its bits.
#ifndef VERIFIABLE_FORMAT_H
#define VERIFIABLE_FORMAT_H

#include "verifiable/lanes.h"
#include "verifiable/verifiable.h"

struct vf_format {
    unsigned width;  // in bits
    unsigned digits; // a float's stored mantissa bits, or an integer's bits below the sign
    unsigned bias;   // 0 for integers; exponent fields 1 to 2 * bias are normal in every float type
    uint64_t ones;   // 1 in each element of a word: multiplying by it repeats a value
    uint64_t tops;   // each element's highest bit
    uint64_t signs;  // the same, but 0 for unsigned types
};

VF_INLINE struct vf_format vf_make_format(unsigned width, unsigned digits, unsigned bias)
{
    uint64_t ones = UINT64_MAX / (UINT64_MAX >> (64 - width));
    uint64_t tops = ones << (width - 1);
    struct vf_format format = {width, digits, bias, ones, tops, digits < width ? tops : 0};
    return format;
}

VF_INLINE struct vf_format vf_format_of(enum vf_type type)
{
    switch (type) {
    case VF_INT8:
        return vf_make_format(8, 7, 0);
    case VF_INT32:
        return vf_make_format(32, 31, 0);
    case VF_UINT32:
        return vf_make_format(32, 32, 0);
    case VF_INT64:
        return vf_make_format(64, 63, 0);
    case VF_UINT64:
        return vf_make_format(64, 64, 0);
    case VF_HALF:
        return vf_make_format(16, 10, 15);
    case VF_FLOAT:
        return vf_make_format(32, 23, 127);
    case VF_DOUBLE:
        return vf_make_format(64, 52, 1023);
    case VF_BFLOAT16:
        return vf_make_format(16, 7, 127);
    case VF_F8E4M3:
        return vf_make_format(8, 3, 7);
    case VF_F8E5M2:
        return vf_make_format(8, 2, 15);
    case VF_UINT8:
    default:
        return vf_make_format(8, 8, 0);
    }
}

VF_INLINE unsigned vf_size_of(enum vf_type type)
{
    return vf_format_of(type).width / 8;
}

// A float's exponent field, in each element of a word.
VF_INLINE uint64_t vf_exponents(const struct vf_format *format, unsigned field)
{
    return field * vf_bit(format->digits) * format->ones;
}

#endif
