// The fill and check kernels. No thread waits for another, so they may also be run one thread at a
// time on a CPU.
#ifndef MEMORY_CUDA_KERNELS_CUH
#define MEMORY_CUDA_KERNELS_CUH

#include "memory/cuda/kernels.h"
#include "verifiable/pattern.h"

// Limits the registers, so that a multiprocessor holds enough threads to keep its memory busy.
#ifdef __CUDACC__
#define OCCUPANCY __launch_bounds__(TILE_CHUNKS, 3)
#else
#define OCCUPANCY
#endif

struct chunk {
    uint32_t words[4];
};

// One thread's chunks of one piece: `first`, and every TILE_CHUNKS after it that is below `end`.
struct thread_share {
    struct piece piece;
    unsigned char *address; // the piece's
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

static __device__ inline struct thread_share next_share(const struct kernel_arguments &arguments,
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
    return {piece, arguments.buffer + piece.offset, first + threadIdx.x, end};
}

static __device__ inline void end_walk(const struct kernel_arguments &arguments,
                                       const struct cursor &cursor)
{
    if (threadIdx.x == TILE_CHUNKS - 1)
        atomicAdd(arguments.tiles_done, (unsigned long long)(cursor.tile - cursor.start));
}

static __device__ inline struct chunk load_vector(const unsigned char *at)
{
    uint4 vector = *reinterpret_cast<const uint4 *>(at);
    return {{vector.x, vector.y, vector.z, vector.w}};
}

static __device__ inline void store_vector(unsigned char *at, const struct chunk &data)
{
    *reinterpret_cast<uint4 *>(at) = {data.words[0], data.words[1], data.words[2], data.words[3]};
}

// For any address, and fewer bytes than a chunk. Constant loop bounds keep `data` in registers.
static __device__ inline void store_any(unsigned char *at, uint64_t bytes, const struct chunk &data)
{
    if (bytes >= CHUNK_BYTES && (uintptr_t)at % CHUNK_BYTES == 0) {
        store_vector(at, data);
    } else if (bytes >= CHUNK_BYTES && (uintptr_t)at % 4 == 0) {
        for (unsigned i = 0; i < 4; i++)
            reinterpret_cast<uint32_t *>(at)[i] = data.words[i];
    } else {
        for (unsigned i = 0; i < CHUNK_BYTES; i++)
            if (i < bytes)
                at[i] = (unsigned char)(data.words[i / 4] >> i % 4 * 8);
    }
}

// What lies beyond `bytes` is not read, and comes from `data`.
static __device__ inline struct chunk load_any(const unsigned char *at, uint64_t bytes,
                                               struct chunk data)
{
    if (bytes >= CHUNK_BYTES && (uintptr_t)at % CHUNK_BYTES == 0)
        return load_vector(at);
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

static __device__ inline uint32_t difference(const struct chunk &a, const struct chunk &b)
{
    uint32_t bits = 0;
    for (unsigned i = 0; i < 4; i++)
        bits |= a.words[i] ^ b.words[i];
    return bits;
}

static __device__ inline struct chunk generate(const struct vf_stream &stream, uint64_t index)
{
    struct chunk data;
    vf_generate16(&stream, index, data.words);
    return data;
}

// Where the chunks end that are whole and aligned.
static __device__ inline uint64_t end_of_vectors(const struct thread_share &share)
{
    bool aligned = (uintptr_t)share.address % CHUNK_BYTES == 0;
    return aligned ? lesser(share.end, share.piece.bytes / CHUNK_BYTES) : 0;
}

// The fast loops. Each returns the index from which the general loop must go on.
template <enum vf_recipe recipe> struct fill_vectors {
    static __device__ uint64_t run(struct vf_stream stream, const struct thread_share &share)
    {
        stream.recipe = recipe;
        uint64_t index = share.first;
        for (uint64_t end = end_of_vectors(share); index < end; index += TILE_CHUNKS)
            store_vector(share.address + index * CHUNK_BYTES, generate(stream, index));
        return index;
    }
};

// Takes two chunks at a time and loads the next two ahead, to cover the memory's latency.
template <enum vf_recipe recipe> struct skip_equal_vectors {
    static __device__ uint64_t run(struct vf_stream stream, const struct thread_share &share)
    {
        stream.recipe = recipe;
        uint64_t index = share.first, end = end_of_vectors(share);
        if (index + TILE_CHUNKS >= end)
            return index;
        const unsigned char *at = share.address + index * CHUNK_BYTES;
        struct chunk ahead[2] = {load_vector(at), load_vector(at + TILE_BYTES)};
        for (; index + TILE_CHUNKS < end; index += 2ULL * TILE_CHUNKS) {
            struct chunk present[2] = {ahead[0], ahead[1]};
            at += 2ULL * TILE_BYTES;
            if (index + 3ULL * TILE_CHUNKS < end) {
                ahead[0] = load_vector(at);
                ahead[1] = load_vector(at + TILE_BYTES);
            }
            if (difference(present[0], generate(stream, index)) |
                difference(present[1], generate(stream, index + TILE_CHUNKS)))
                break;
        }
        return index;
    }
};

// A loop for each recipe, so that none branches on it.
template <template <enum vf_recipe> class Loop>
static __device__ inline uint64_t run_fast(const struct vf_stream &stream,
                                           const struct thread_share &share)
{
    switch (stream.recipe) {
    case VF_RECIPE_PLAIN:
        return Loop<VF_RECIPE_PLAIN>::run(stream, share);
    case VF_RECIPE_INTEGER_RESULT:
        return Loop<VF_RECIPE_INTEGER_RESULT>::run(stream, share);
    case VF_RECIPE_INTEGER_TERM:
        return Loop<VF_RECIPE_INTEGER_TERM>::run(stream, share);
    case VF_RECIPE_INTEGER_FACTOR:
        return Loop<VF_RECIPE_INTEGER_FACTOR>::run(stream, share);
    case VF_RECIPE_FLOAT_TERM:
        return Loop<VF_RECIPE_FLOAT_TERM>::run(stream, share);
    case VF_RECIPE_FLOAT_FACTOR:
        return Loop<VF_RECIPE_FLOAT_FACTOR>::run(stream, share);
    case VF_RECIPE_EXTREME:
        return Loop<VF_RECIPE_EXTREME>::run(stream, share);
    default:
        return share.first;
    }
}

static __device__ inline void fill_share(const struct vf_stream &stream,
                                         const struct thread_share &share)
{
    for (uint64_t i = run_fast<fill_vectors>(stream, share); i < share.end; i += TILE_CHUNKS) {
        uint64_t offset = i * CHUNK_BYTES;
        store_any(share.address + offset, share.piece.bytes - offset, generate(stream, i));
    }
}

static __device__ inline void check_share(const struct vf_stream &stream,
                                          const struct thread_share &share, struct vf_tally &tally)
{
    uint64_t i = run_fast<skip_equal_vectors>(stream, share);
    for (; i < share.end; i += TILE_CHUNKS) {
        const unsigned char *at = share.address + i * CHUNK_BYTES;
        struct chunk expected = generate(stream, i);
        struct chunk actual = load_any(at, share.piece.bytes - i * CHUNK_BYTES, expected);
        if (difference(expected, actual) == 0)
            continue;
        unsigned first_byte = 0;
        unsigned wrong = vf_count_wrong16(&stream, expected.words, actual.words, &first_byte);
        tally.wrong += wrong;
        if (wrong)
            tally.first = lesser(tally.first, (uintptr_t)at + first_byte);
    }
}

static __device__ inline struct vf_stream stream_of(const struct kernel_arguments &arguments,
                                                    const struct piece &piece)
{
    return vf_stream_of(&arguments.pattern, arguments.view, piece.from, piece.to);
}

extern "C" __global__ void OCCUPANCY collbench_fill(struct kernel_arguments arguments)
{
    struct cursor cursor = start_walk(arguments);
    while (cursor.tile < cursor.end) {
        struct thread_share share = next_share(arguments, cursor);
        if (share.first < share.end)
            fill_share(stream_of(arguments, share.piece), share);
    }
    end_walk(arguments, cursor);
}

extern "C" __global__ void OCCUPANCY collbench_check(struct kernel_arguments arguments)
{
    struct vf_tally tally = {0, ~0ULL};
    struct cursor cursor = start_walk(arguments);
    while (cursor.tile < cursor.end) {
        struct thread_share share = next_share(arguments, cursor);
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
