// Reductions, sharing no code with the product. Each element is combined in a random tree and
// rounded to its type at every step. As in NCCL, float avg multiplies each input by 1/n rounded to
// the type, integer avg divides the wrapped sum, and fp8 goes through half and saturates.
#include "tests/standin/nccl/library.h"

#include <math.h>
#include <string.h>

static const struct format {
    size_t bytes;
    bool is_signed;
    int fraction_bits, bias; // 0 for integers
    double largest;
} formats[] = {
    [ncclInt8] = {1, .is_signed = true},
    [ncclUint8] = {1, .is_signed = false},
    [ncclInt32] = {4, .is_signed = true},
    [ncclUint32] = {4, .is_signed = false},
    [ncclInt64] = {8, .is_signed = true},
    [ncclUint64] = {8, .is_signed = false},
    [ncclFloat16] = {2, true, 10, 15, 65504},
    [ncclFloat32] = {4, true, 23, 127, 0x1.fffffep127},
    [ncclFloat64] = {8, true, 52, 1023, 0x1.fffffffffffffp1023},
    [ncclBfloat16] = {2, true, 7, 127, 0x1.fep127},
    [ncclFloat8e4m3] = {1, true, 3, 7, 448},
    [ncclFloat8e5m2] = {1, true, 2, 15, 57344},
};

union word {
    uint64_t bits;
    double real;
    float single;
};

size_t type_bytes(ncclDataType_t type)
{
    return formats[type].bytes;
}

size_t shuffled(uint64_t *seed, size_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)((*seed >> 32) * limit >> 32);
}

static uint64_t sign_bit(const struct format *format)
{
    return UINT64_C(1) << (8 * format->bytes - 1);
}

static double decode(const struct format *format, uint64_t bits)
{
    if (format->bytes > 2)
        return format->bytes == 8 ? (union word){bits}.real : (union word){bits}.single;
    uint64_t one = UINT64_C(1) << format->fraction_bits, fraction = bits & (one - 1);
    int exponent = (int)((bits & (sign_bit(format) - 1)) >> format->fraction_bits);
    double value = ldexp((double)(exponent ? one + fraction : 2 * fraction),
                         exponent - format->bias - format->fraction_bits);
    if (value > format->largest)
        value = fraction ? NAN : INFINITY;
    return bits & sign_bit(format) ? -value : value;
}

// Rounds to nearest, ties to even.
static uint64_t encode(const struct format *format, double value)
{
    if (format->bytes == 8)
        return (union word){.real = value}.bits;
    if (format->bytes == 4)
        return (union word){.single = (float)value}.bits & UINT32_MAX;
    if (isnan(value))
        return sign_bit(format) - 1;
    // From twice the largest power of two on, the sum below gives the bits of infinity.
    double size = fmin(fabs(value), format->bytes == 1 ? format->largest : ldexp(2, format->bias));
    int lowest = 1 - format->bias, exponent = size < ldexp(1, lowest) ? lowest : ilogb(size);
    uint64_t bits = (uint64_t)rint(ldexp(size, format->fraction_bits - exponent));
    bits += (uint64_t)(exponent - lowest) << format->fraction_bits;
    return signbit(value) ? bits | sign_bit(format) : bits;
}

static uint64_t combine_reals(const struct format *format, ncclRedOp_t op, uint64_t a, uint64_t b)
{
    double x = decode(format, a), y = decode(format, b), result = x + y;
    if (op == ncclProd)
        result = x * y;
    if (op == ncclMax || op == ncclMin)
        result = op == ncclMax ? fmax(x, y) : fmin(x, y);
    if (format->bytes == 1)
        result = decode(&formats[ncclFloat16], encode(&formats[ncclFloat16], result));
    return encode(format, result);
}

static uint64_t wrap(const struct format *format, uint64_t bits)
{
    return bits & (2 * sign_bit(format) - 1);
}

// Any op other than prod, max and min sums.
static uint64_t combine(const struct format *format, ncclRedOp_t op, uint64_t a, uint64_t b)
{
    if (format->fraction_bits)
        return combine_reals(format, op, a, b);
    uint64_t flip = format->is_signed ? sign_bit(format) : 0;
    if (op == ncclMax || op == ncclMin)
        return ((a ^ flip) > (b ^ flip)) == (op == ncclMax) ? a : b;
    return wrap(format, op == ncclProd ? a * b : a + b);
}

static uint64_t divide(const struct format *format, uint64_t sum, int ranks)
{
    if (format->is_signed && sum & sign_bit(format))
        return wrap(format, -(wrap(format, -sum) / (uint64_t)ranks));
    return sum / (uint64_t)ranks;
}

static uint64_t contribution(const struct operation *operation, int rank, int ranks, size_t offset)
{
    const struct format *format = &formats[operation->header.type];
    uint64_t bits = 0;
    memcpy(&bits, operation->received + (size_t)rank * operation->block_bytes + offset,
           format->bytes);
    if (operation->header.op == ncclNumOps)
        return combine(format, ncclProd, bits, operation->peers[rank].scalar);
    if (operation->header.op != ncclAvg || !format->fraction_bits)
        return bits;
    double share = format->bytes == 8 ? 1.0 / ranks : (float)(1.0 / ranks);
    return combine(format, ncclProd, bits, encode(format, share));
}

// NCCL's kernel that scales for a lone rank (device/onerank.cu) gives each of its blocks an equal
// number of 16-byte packs. From 2.19 to 2.29.3 it rounded their share down first.
static size_t written_bytes(const struct operation *operation, int ranks)
{
    const struct header *header = &operation->header;
    const struct format *format = &formats[header->type];
    bool scales = header->op == ncclNumOps || (header->op == ncclAvg && format->fraction_bits);
    size_t bytes = operation->block_bytes;
    if (ranks > 1 || !scales || pretended_version() < 21900 || pretended_version() > 22903)
        return bytes;
    size_t blocks = bytes > 32 * 16384UL ? 32 : (bytes + 16383) / 16384;
    size_t covered = blocks * ((header->count / blocks * format->bytes + 15) / 16 * 16);
    return covered < bytes ? covered : bytes;
}

void reduce(const struct operation *operation, int ranks, uint64_t seed, char *output)
{
    const struct format *format = &formats[operation->header.type];
    ncclRedOp_t op = operation->header.op;
    uint64_t values[2 * MAX_RANKS] = {0};
    size_t bytes = written_bytes(operation, ranks);
    for (size_t offset = 0; offset < bytes; offset += format->bytes) {
        size_t count = 0;
        for (int rank = 0; rank < ranks; rank++)
            for (int times = operation->peers[rank].fault == FAULT_DOUBLE ? 2 : 1; times--;)
                values[count++] = contribution(operation, rank, ranks, offset);
        while (count > 1) {
            size_t first = shuffled(&seed, count);
            uint64_t taken = values[first];
            values[first] = values[--count];
            size_t second = shuffled(&seed, count);
            values[second] = combine(format, op, taken, values[second]);
        }
        if (op == ncclAvg && !format->fraction_bits)
            values[0] = divide(format, values[0], ranks);
        memcpy(output + offset, values, format->bytes);
    }
}
