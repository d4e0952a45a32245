#include "memory/cuda/verifier.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "memory/cuda/kernels.h"

// The lists never grow: allocating or freeing can wait for a collective that is itself waiting for
// this thread. One launch takes a block for each rank of the largest job.
enum { LIST_CAPACITY = VF_MAX_RANKS };

// Several times what a multiprocessor holds at once, so that the last ones leave little of it idle.
enum { BLOCKS_PER_MULTIPROCESSOR = 12 };

struct kernel_counters {
    struct vf_tally tallies[TALLY_COUNT];
    unsigned long long tiles_done; // never reset, so a stale copy cannot pass for a fresh one
};

struct on_device {
    struct kernel_counters counters;
    struct piece pieces[LIST_CAPACITY]; // of one launch at a time, as the stream keeps order
};

struct on_host {
    struct kernel_counters clean, seen;
    struct piece pieces[LIST_CAPACITY]; // of all launches since the stream was last idle
};

struct verifier {
    cudaStream_t stream;
    uint64_t max_blocks;
    struct on_device *device;
    struct on_host *host; // page-locked
    size_t pieces_used;
    unsigned long long tiles_queued;
};

static uint64_t divide_up(uint64_t a, uint64_t b)
{
    return (a + b - 1) / b;
}

static struct error *drain(struct verifier *verifier)
{
    TRY(CUDA_CALL(cudaStreamSynchronize, verifier->stream));
    verifier->pieces_used = 0;
    return NULL;
}

// Lists the blocks where they outlast the caller's array, and puts them in `arguments`.
static struct error *list_pieces(struct verifier *verifier, const struct region *region,
                                 struct kernel_arguments *arguments)
{
    if (region->block_count > LIST_CAPACITY - verifier->pieces_used)
        TRY(drain(verifier));
    struct piece *pieces = verifier->host->pieces + verifier->pieces_used;
    size_t element_bytes = vf_type_size(region->pattern.type);
    for (size_t i = 0; i < region->block_count; i++) {
        const struct vf_block *block = &region->blocks[i];
        if (block->count == 0)
            continue;
        struct piece piece = {.offset = block->offset,
                              .bytes = block->count * element_bytes,
                              .first_tile = arguments->tile_count,
                              .from = block->from,
                              .to = block->to};
        if (arguments->piece_count == 0)
            arguments->first_piece = piece;
        pieces[arguments->piece_count++] = piece;
        arguments->tile_count += divide_up(piece.bytes, TILE_BYTES);
    }
    if (arguments->piece_count <= 1)
        return NULL;
    verifier->pieces_used += arguments->piece_count;
    arguments->pieces = verifier->device->pieces;
    return CUDA_CALL(cudaMemcpyAsync, verifier->device->pieces, pieces,
                     arguments->piece_count * sizeof *pieces, cudaMemcpyHostToDevice,
                     verifier->stream);
}

static struct error *launch_once(struct verifier *verifier, const void *kernel,
                                 const struct region *region, struct vf_tally *tally)
{
    struct kernel_arguments arguments = {.pattern = region->pattern,
                                         .view = region->view,
                                         .buffer = region->buffer,
                                         .tiles_done = &verifier->device->counters.tiles_done,
                                         .tally = tally};
    TRY(list_pieces(verifier, region, &arguments));
    if (arguments.tile_count == 0)
        return NULL;
    arguments.tiles_per_block = divide_up(arguments.tile_count, verifier->max_blocks);
    dim3 grid = {(unsigned)divide_up(arguments.tile_count, arguments.tiles_per_block), 1, 1};
    dim3 block = {TILE_CHUNKS, 1, 1};
    void *parameters[] = {&arguments};
    verifier->tiles_queued += arguments.tile_count;
    return CUDA_CALL(cudaLaunchKernel, kernel, grid, block, parameters, 0, verifier->stream);
}

static struct error *launch(struct verifier *verifier, const void *kernel,
                            const struct region *region, struct vf_tally *tally)
{
    struct region part = *region;
    for (size_t done = 0; done < region->block_count; done += part.block_count) {
        size_t left = region->block_count - done;
        part.blocks = region->blocks + done;
        part.block_count = left < LIST_CAPACITY ? left : LIST_CAPACITY;
        TRY(launch_once(verifier, kernel, &part, tally));
    }
    return NULL;
}

struct error *verifier_fill(struct verifier *verifier, const struct region *region)
{
    return launch(verifier, fill_kernel, region, NULL);
}

struct error *verifier_check(struct verifier *verifier, const struct region *region,
                             enum tally tally)
{
    return launch(verifier, check_kernel, region, &verifier->device->counters.tallies[tally]);
}

// Resets the first `bytes` of the counters.
static struct error *reset(struct verifier *verifier, size_t bytes)
{
    return CUDA_CALL(cudaMemcpyAsync, &verifier->device->counters, &verifier->host->clean, bytes,
                     cudaMemcpyHostToDevice, verifier->stream);
}

struct error *verifier_collect(struct verifier *verifier, struct vf_tally tallies[TALLY_COUNT])
{
    struct kernel_counters *seen = &verifier->host->seen;
    TRY(CUDA_CALL(cudaMemcpyAsync, seen, &verifier->device->counters, sizeof *seen,
                  cudaMemcpyDeviceToHost, verifier->stream));
    TRY(drain(verifier));
    if (seen->tiles_done != verifier->tiles_queued)
        return fail(CODE_CUDA,
                    "a fill or check kernel did not run to its end (%llu of %llu tiles), so the "
                    "data is unverified",
                    seen->tiles_done, verifier->tiles_queued);
    memcpy(tallies, seen->tallies, sizeof seen->tallies);
    if (memcmp(seen->tallies, verifier->host->clean.tallies, sizeof seen->tallies) == 0)
        return NULL;
    return reset(verifier, sizeof seen->tallies);
}

// Shows that the check can fail on this GPU. It also has CUDA load both kernels now: it does so at
// their first launch, and may wait for running collectives to do it.
static struct error *try_kernels(struct verifier *verifier)
{
    const struct vf_block block = {.count = 100, .to = VF_EVERY_RANK};
    struct region region = {.pattern = {.type = VF_UINT8, .op = VF_COPY, .ranks = 1},
                            .view = VF_POISON,
                            .buffer = verifier->device->pieces,
                            .blocks = &block,
                            .block_count = 1};
    struct vf_tally tallies[TALLY_COUNT] = {0};
    TRY(verifier_fill(verifier, &region));
    region.view = VF_OUTPUT;
    TRY(verifier_check(verifier, &region, TALLY_OUTPUT));
    TRY(verifier_collect(verifier, tallies));
    if (tallies[TALLY_OUTPUT].wrong != block.count)
        return fail(CODE_CUDA, "the check kernel found %llu of %zu elements that were made wrong",
                    tallies[TALLY_OUTPUT].wrong, block.count);
    return drain(verifier);
}

struct error *verifier_open(struct verifier **opened, int device_index, cudaStream_t stream)
{
    struct verifier *verifier = *opened = NEW(struct verifier, 1);
    int multiprocessors = 0;
    void *device = NULL, *host = NULL;
    verifier->stream = stream;
    TRY(CUDA_CALL(cudaDeviceGetAttribute, &multiprocessors, cudaDevAttrMultiProcessorCount,
                  device_index));
    verifier->max_blocks = (uint64_t)multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    TRY(CUDA_CALL(cudaMalloc, &device, sizeof *verifier->device));
    verifier->device = device;
    TRY(CUDA_CALL(cudaMallocHost, &host, sizeof *verifier->host));
    verifier->host = host;

    verifier->host->clean.tiles_done = 0;
    for (int i = 0; i < TALLY_COUNT; i++)
        verifier->host->clean.tallies[i] = VF_TALLY_CLEAN;
    verifier->host->seen = verifier->host->clean;
    TRY(reset(verifier, sizeof(struct kernel_counters)));
    return try_kernels(verifier);
}

void verifier_close(struct verifier *verifier)
{
    if (!verifier)
        return;
    error_free(CUDA_CALL(cudaFree, verifier->device));
    if (verifier->host)
        error_free(CUDA_CALL(cudaFreeHost, verifier->host));
    free(verifier);
}
