// The fill and check kernels. No thread waits for another, so they may also be run one thread at a
// time on a CPU.
#ifndef MEMORY_CUDA_KERNELS_CUH
#define MEMORY_CUDA_KERNELS_CUH

#include "memory/cuda/kernels.h"
#include "verifiable/pattern.h"

struct chunk {
    uint32_t words[4];
};

// One thread's chunks of one piece: `first`, and every TILE_CHUNKS after it that is below `end`.
struct share {
    struct piece piece;
    uint64_t first, end;
};

// A thread block's place in its run of tiles.
struct cursor {
    uint64_t start, tile, end;
    uint64_t piece;
};

static __device__ inline uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static __device__ inline struct cursor start_walk(const struct kernel_arguments &arguments)
{
    uint64_t start = blockIdx.x * arguments.tiles_per_block;
    uint64_t end = lesser(start + arguments.tiles_per_block, arguments.tile_count);
    uint64_t low = 0, high = arguments.piece_count;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        if (arguments.pieces[middle].first_tile <= start)
            low = middle;
        else
            high = middle;
    }
    return {start, start, end, low};
}

static __device__ inline struct share next_share(const struct kernel_arguments &arguments,
                                                 struct cursor &cursor)
{
    struct piece piece = arguments.first_piece;
    if (cursor.piece > 0)
        piece = arguments.pieces[cursor.piece];
    uint64_t chunks = (piece.bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
    uint64_t first = (cursor.tile - piece.first_tile) * TILE_CHUNKS;
    uint64_t end = lesser((cursor.end - piece.first_tile) * TILE_CHUNKS, chunks);
    cursor.tile = piece.first_tile + (end + TILE_CHUNKS - 1) / TILE_CHUNKS;
    cursor.piece++;
    return {piece, first + threadIdx.x, end};
}

static __device__ inline void end_walk(const struct kernel_arguments &arguments,
                                       const struct cursor &cursor)
{
    if (threadIdx.x == TILE_CHUNKS - 1)
        atomicAdd(arguments.tiles_done, (unsigned long long)(cursor.tile - cursor.start));
}

// Where the chunks end that one 16-byte access can reach.
static __device__ inline uint64_t end_of_aligned(const struct share &share)
{
    bool aligned = (uintptr_t)share.piece.address % CHUNK_BYTES == 0;
    return aligned ? lesser(share.end, share.piece.bytes / CHUNK_BYTES) : 0;
}

// For any chunk. The loops have constant bounds so that `data` stays in registers.
static __device__ inline void store_any(const struct piece &piece, uint64_t index,
                                        const struct chunk &data)
{
    unsigned char *at = piece.address + index * CHUNK_BYTES;
    uint64_t bytes = piece.bytes - index * CHUNK_BYTES;
    if (bytes >= CHUNK_BYTES && (uintptr_t)at % 4 == 0) {
        for (unsigned i = 0; i < 4; i++)
            reinterpret_cast<uint32_t *>(at)[i] = data.words[i];
        return;
    }
    for (unsigned i = 0; i < CHUNK_BYTES; i++)
        if (i < bytes)
            at[i] = (unsigned char)(data.words[i / 4] >> i % 4 * 8);
}

// Bytes beyond the piece's end are not read, and come from `data`.
static __device__ inline struct chunk load_any(const struct piece &piece, uint64_t index,
                                               struct chunk data)
{
    const unsigned char *at = piece.address + index * CHUNK_BYTES;
    uint64_t bytes = piece.bytes - index * CHUNK_BYTES;
    if (bytes >= CHUNK_BYTES && (uintptr_t)at % 4 == 0) {
        for (unsigned i = 0; i < 4; i++)
            data.words[i] = reinterpret_cast<const uint32_t *>(at)[i];
        return data;
    }
    for (unsigned i = 0; i < CHUNK_BYTES; i++) {
        unsigned shift = i % 4 * 8;
        if (i < bytes)
            data.words[i / 4] = (data.words[i / 4] & ~(0xffU << shift)) | (uint32_t)at[i] << shift;
    }
    return data;
}

static __device__ inline struct chunk generate(const struct vf_stream &stream, uint64_t index)
{
    struct chunk data;
    vf_generate16(&stream, index, data.words);
    return data;
}

static __device__ inline void fill_share(const struct vf_stream &stream, const struct share &share)
{
    uint4 *vectors = reinterpret_cast<uint4 *>(share.piece.address);
    uint64_t index = share.first;
    for (uint64_t end = end_of_aligned(share); index < end; index += TILE_CHUNKS) {
        struct chunk data = generate(stream, index);
        vectors[index] = uint4{data.words[0], data.words[1], data.words[2], data.words[3]};
    }
    for (; index < share.end; index += TILE_CHUNKS)
        store_any(share.piece, index, generate(stream, index));
}

static __device__ inline void compare(const struct vf_stream &stream, const struct chunk &expected,
                                      const struct chunk &actual, uintptr_t address,
                                      struct vf_tally &tally)
{
    uint32_t difference = 0;
    for (unsigned i = 0; i < 4; i++)
        difference |= expected.words[i] ^ actual.words[i];
    if (difference == 0)
        return;
    unsigned first_byte = 0;
    unsigned wrong = vf_count_wrong16(&stream, expected.words, actual.words, &first_byte);
    tally.wrong += wrong;
    if (wrong)
        tally.first = lesser(tally.first, address + first_byte);
}

static __device__ inline void check_share(const struct vf_stream &stream, const struct share &share,
                                          struct vf_tally &tally)
{
    const uint4 *vectors = reinterpret_cast<const uint4 *>(share.piece.address);
    uintptr_t base = (uintptr_t)share.piece.address;
    uint64_t index = share.first, end = end_of_aligned(share);
    // Loading one chunk ahead keeps the memory busy while the expected one is computed.
    uint4 ahead = index < end ? vectors[index] : uint4{};
    for (; index < end; index += TILE_CHUNKS) {
        struct chunk actual = {{ahead.x, ahead.y, ahead.z, ahead.w}};
        if (index + TILE_CHUNKS < end)
            ahead = vectors[index + TILE_CHUNKS];
        compare(stream, generate(stream, index), actual, base + index * CHUNK_BYTES, tally);
    }
    for (; index < share.end; index += TILE_CHUNKS) {
        struct chunk expected = generate(stream, index);
        struct chunk actual = load_any(share.piece, index, expected);
        compare(stream, expected, actual, base + index * CHUNK_BYTES, tally);
    }
}

static __device__ inline struct vf_stream stream_of(const struct kernel_arguments &arguments,
                                                    const struct piece &piece)
{
    return vf_stream_of(&arguments.pattern, arguments.view, piece.from, piece.to);
}

extern "C" __global__ void collbench_fill(struct kernel_arguments arguments)
{
    struct cursor cursor = start_walk(arguments);
    while (cursor.tile < cursor.end) {
        struct share share = next_share(arguments, cursor);
        if (share.first < share.end)
            fill_share(stream_of(arguments, share.piece), share);
    }
    end_walk(arguments, cursor);
}

extern "C" __global__ void collbench_check(struct kernel_arguments arguments)
{
    struct vf_tally tally = {0, ~0ULL};
    struct cursor cursor = start_walk(arguments);
    while (cursor.tile < cursor.end) {
        struct share share = next_share(arguments, cursor);
        if (share.first < share.end)
            check_share(stream_of(arguments, share.piece), share, tally);
    }
    if (tally.wrong) {
        atomicAdd(&arguments.tally->wrong, tally.wrong);
        atomicMin(&arguments.tally->first, tally.first);
    }
    end_walk(arguments, cursor);
}

#endif
