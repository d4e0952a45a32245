// The words that test data is computed in. A 64-bit word packs 8, 4, 2 or 1 elements, and plain
// integer arithmetic treats them all at once, because no step carries from one into the next.
// `vf_words` is one word, or a vector of them where VF_VECTOR_BYTES is defined before inclusion.
#ifndef VERIFIABLE_LANES_H
#define VERIFIABLE_LANES_H

#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "elements are packed into words in little-endian order"
#endif

#ifdef __CUDACC__
#define VF_INLINE static __host__ __device__ __forceinline__
#else
#define VF_INLINE static inline __attribute__((always_inline, unused))
#endif

VF_INLINE uint64_t vf_join(uint32_t low, uint32_t high)
{
#ifdef __CUDA_ARCH__
    // On a GPU a word is a pair of registers, and nvcc would spend real instructions on the shift.
    uint64_t word;
    asm("mov.b64 %0, {%1, %2};" : "=l"(word) : "r"(low), "r"(high));
    return word;
#else
    return low | (uint64_t)high << 32;
#endif
}

// These work on each 32-bit half of a word, the widest unit that every target multiplies quickly.
#ifdef VF_VECTOR_BYTES

typedef uint64_t vf_words __attribute__((vector_size(VF_VECTOR_BYTES)));
typedef uint32_t vf_halves __attribute__((vector_size(VF_VECTOR_BYTES)));

VF_INLINE vf_words vf_add_halves(vf_words x, uint32_t term)
{
    return (vf_words)((vf_halves)x + term);
}

VF_INLINE vf_words vf_multiply_halves(vf_words x, uint32_t factor)
{
    return (vf_words)((vf_halves)x * factor);
}

VF_INLINE vf_words vf_shift_halves(vf_words x, unsigned right)
{
    return (vf_words)((vf_halves)x >> right);
}

VF_INLINE vf_words vf_match_halves(vf_words x, uint32_t mask, uint32_t value)
{
    return (vf_words)(((vf_halves)x & mask) == value);
}

#else

typedef uint64_t vf_words;

VF_INLINE vf_words vf_add_halves(vf_words x, uint32_t term)
{
    return vf_join((uint32_t)x + term, (uint32_t)(x >> 32) + term);
}

VF_INLINE vf_words vf_multiply_halves(vf_words x, uint32_t factor)
{
    return vf_join((uint32_t)x * factor, (uint32_t)(x >> 32) * factor);
}

VF_INLINE vf_words vf_shift_halves(vf_words x, unsigned right)
{
    return vf_join((uint32_t)x >> right, (uint32_t)(x >> 32) >> right);
}

VF_INLINE vf_words vf_match_halves(vf_words x, uint32_t mask, uint32_t value)
{
    return vf_join(((uint32_t)x & mask) == value ? ~0U : 0,
                   ((uint32_t)(x >> 32) & mask) == value ? ~0U : 0);
}

#endif

VF_INLINE vf_words vf_select(vf_words mask, vf_words chosen, vf_words other)
{
    return (chosen & mask) | (other & ~mask);
}

// `x` must not be 0.
VF_INLINE unsigned vf_floor_log2(uint64_t x)
{
#ifdef __CUDA_ARCH__
    return 63 - (unsigned)__clzll((long long)x);
#else
    return 63 - (unsigned)__builtin_clzll(x);
#endif
}

VF_INLINE unsigned vf_ceil_log2(uint64_t x)
{
    return x > 1 ? vf_floor_log2(x - 1) + 1 : 0;
}

VF_INLINE uint64_t vf_bit(unsigned position)
{
    return (uint64_t)1 << (position & 63);
}

// `count` is below 64.
VF_INLINE uint64_t vf_low_bits(unsigned count)
{
    return vf_bit(count) - 1;
}

#endif
