// Where a rank keeps its buffers: host memory, or a GPU with one stream.
#ifndef MEMORY_DEVICE_H
#define MEMORY_DEVICE_H

#include "base/error.h"
#include "verifiable/verifiable.h"

// Checks count into separate tallies, so that one wait serves a whole verification.
enum tally { TALLY_OUTPUT, TALLY_INPUT, TALLY_GUARD, TALLY_COUNT };

struct device {
    const struct memory *memory;
    int index;
    int compute_capability; // 90 for sm_90; 0 for host memory
    char name[96];
    char bus_id[16]; // dddd:bb:dd; empty for host memory
    char uuid[48];   // empty for host memory
    void *stream;    // a cudaStream_t
    void *state;     // the memory kind's own
};

// Blocks of test data at `buffer`. The arrays need only last for the call.
struct region {
    struct vf_pattern pattern;
    enum vf_view view;
    void *buffer;
    const struct vf_block *blocks;
    size_t block_count;
};

// A kind of memory. Any thread may call these, one thread per device at a time; each call makes
// the device current where it needs to. Work is queued in order and may run after the call returns.
struct memory {
    const char *name;
    bool on_gpu;

    // Optional: its runtime's version, as "12.9". Needs no device.
    void (*version)(char *text, size_t size);
    // The devices that this process sees. Fails with CODE_UNSUPPORTED, and the reason, if none.
    struct error *(*count)(int *devices);
    // Fills in `device`.
    struct error *(*open)(struct device *device, int index, bool default_stream);
    void (*close)(struct device *device);
    // Makes the device current in this thread, for calls into other libraries.
    struct error *(*select)(const struct device *device);

    struct error *(*available)(const struct device *device, size_t *bytes);
    // Aligned to 256 bytes at least. Lack of memory is CODE_UNSUPPORTED.
    struct error *(*allocate)(struct device *device, size_t bytes, void **buffer);
    void (*release)(struct device *device, void *buffer);

    struct error *(*clear)(struct device *device, void *buffer, size_t bytes);
    // Optional: evicts the buffers from the device's cache.
    struct error *(*flush_cache)(struct device *device);
    struct error *(*copy)(struct device *device, void *to, const void *from, size_t bytes);
    struct error *(*fill)(struct device *device, const struct region *region);
    struct error *(*check)(struct device *device, const struct region *region, enum tally tally);

    // Optional: `check`, and then `fill` of the same bytes with `next` unless the tally has a
    // fault.
    struct error *(*renew)(struct device *device, const struct region *region, enum tally tally,
                           const struct region *next);

    // These three wait for the queued work. `collect` also resets the tallies.
    struct error *(*finish)(struct device *device);
    struct error *(*collect)(struct device *device, struct vf_tally tallies[TALLY_COUNT]);
    struct error *(*read)(struct device *device, void *to_host, const void *from, size_t bytes);

    // Time stamps in the queue. `reserve_marks` makes indexes below `count` valid.
    struct error *(*reserve_marks)(struct device *device, size_t count);
    struct error *(*mark)(struct device *device, size_t index);
    struct error *(*between_marks)(struct device *device, size_t from, size_t to, double *seconds);

    // Graphs; NULL for host memory. A device holds one graph: `end_capture` instantiates what was
    // queued since `begin_capture`.
    struct error *(*begin_capture)(struct device *device);
    struct error *(*end_capture)(struct device *device);
    struct error *(*launch_graph)(struct device *device);
    void (*drop_graph)(struct device *device);
};

// A copy that has ended on return, for back ends that queue nothing.
static inline struct error *device_copy_now(struct device *device, void *to, const void *from,
                                            size_t bytes)
{
    if (to == from)
        return NULL;
    TRY(device->memory->copy(device, to, from, bytes));
    return device->memory->finish(device);
}

extern const struct memory host_memory;
extern const struct memory cuda_memory; // only in builds with CUDA

#endif
