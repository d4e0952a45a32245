// Buffers in host memory. Nothing is queued: each call does its work at once.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"
#include "memory/device.h"
#include "probe/memory.h"

struct host_state {
    struct vf_tally tallies[TALLY_COUNT];
    double *marks;
};

static struct error *count(int *devices)
{
    *devices = 1;
    return NULL;
}

static struct error *nothing_to_select(const struct device *device)
{
    (void)device;
    return NULL;
}

static struct error *nothing_queued(struct device *device)
{
    return nothing_to_select(device);
}

static void reset_tallies(struct host_state *host)
{
    for (int i = 0; i < TALLY_COUNT; i++)
        host->tallies[i] = VF_TALLY_CLEAN;
}

static struct error *open_host(struct device *device, int index, bool default_stream)
{
    (void)default_stream;
    *device = (struct device){.memory = &host_memory,
                              .index = index,
                              .name = "CPU (host memory)",
                              .state = NEW(struct host_state, 1)};
    reset_tallies(device->state);
    return NULL;
}

static void close_host(struct device *device)
{
    struct host_state *host = device->state;
    free(host->marks);
    free(host);
}

static struct error *available(const struct device *device, size_t *bytes)
{
    (void)device;
    *bytes = probe_free_memory("");
    return NULL;
}

static struct error *allocate_host(struct device *device, size_t bytes, void **buffer)
{
    (void)device;
    int failure = posix_memalign(buffer, 4096, bytes);
    if (failure)
        return fail(CODE_UNSUPPORTED, "cannot allocate %s: %s", size_label(bytes).text,
                    strerror(failure));
    return NULL;
}

static void release(struct device *device, void *buffer)
{
    (void)device;
    free(buffer);
}

static struct error *clear(struct device *device, void *buffer, size_t bytes)
{
    (void)device;
    memset(buffer, 0, bytes);
    return NULL;
}

static struct error *copy(struct device *device, void *to, const void *from, size_t bytes)
{
    (void)device;
    memcpy(to, from, bytes);
    return NULL;
}

static struct error *fill(struct device *device, const struct region *region)
{
    (void)device;
    vf_fill(&region->pattern, region->view, region->buffer, region->blocks, region->block_count);
    return NULL;
}

static struct error *check(struct device *device, const struct region *region, enum tally tally)
{
    struct host_state *host = device->state;
    vf_check(&region->pattern, region->view, region->buffer, region->blocks, region->block_count,
             &host->tallies[tally]);
    return NULL;
}

static struct error *renew(struct device *device, const struct region *region, enum tally tally,
                           const struct region *next)
{
    struct host_state *host = device->state;
    vf_renew(&region->pattern, region->view, region->buffer, region->blocks, region->block_count,
             &host->tallies[tally], &next->pattern, next->blocks);
    return NULL;
}

static struct error *collect(struct device *device, struct vf_tally tallies[TALLY_COUNT])
{
    struct host_state *host = device->state;
    memcpy(tallies, host->tallies, sizeof host->tallies);
    reset_tallies(host);
    return NULL;
}

static struct error *reserve_marks(struct device *device, size_t marks)
{
    struct host_state *host = device->state;
    free(host->marks);
    host->marks = NEW(double, marks);
    return NULL;
}

static struct error *mark(struct device *device, size_t index)
{
    struct host_state *host = device->state;
    host->marks[index] = clock_now();
    return NULL;
}

static struct error *between_marks(struct device *device, size_t from, size_t to, double *seconds)
{
    const struct host_state *host = device->state;
    *seconds = host->marks[to] - host->marks[from];
    return NULL;
}

const struct memory host_memory = {
    .name = "host",
    .count = count,
    .open = open_host,
    .close = close_host,
    .select = nothing_to_select,
    .available = available,
    .allocate = allocate_host,
    .release = release,
    .clear = clear,
    .copy = copy,
    .fill = fill,
    .check = check,
    .renew = renew,
    .finish = nothing_queued,
    .collect = collect,
    .read = copy,
    .reserve_marks = reserve_marks,
    .mark = mark,
    .between_marks = between_marks,
};
