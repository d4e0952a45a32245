#include "tests/gpu/support.h"

#include <stdio.h>
#include <stdlib.h>

void must(struct error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", error->message);
    exit((int)error->code);
}

void *open_gpu(struct device *device, size_t bytes)
{
    void *buffer = NULL;
    must(cuda_memory.open(device, 0, false));
    must(cuda_memory.allocate(device, bytes, &buffer));
    return buffer;
}

void close_gpu(struct device *device, void *buffer)
{
    cuda_memory.release(device, buffer);
    cuda_memory.close(device);
}

struct vf_tally check_on_gpu(struct device *device, const struct region *region, enum tally tally)
{
    struct vf_tally tallies[TALLY_COUNT];
    must(cuda_memory.check(device, region, tally));
    must(cuda_memory.collect(device, tallies));
    for (int i = 0; i < TALLY_COUNT; i++)
        if (i != (int)tally && (tallies[i].wrong || tallies[i].first != VF_TALLY_CLEAN.first))
            must(fail(CODE_FAILED, "a check for tally %d changed tally %d", tally, i));
    return tallies[tally];
}
