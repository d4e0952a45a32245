// A rank's two buffers: how large its role needs them, and where a test case's data lies in them.
#ifndef HARNESS_BUFFERS_H
#define HARNESS_BUFFERS_H

#include "harness/measure/test_case.h"
#include "harness/session.h"

// This many bytes before and after the data must come through every operation unchanged.
#define GUARD_BYTES ((size_t)256)

// What shapes the buffers, beside the test case.
struct buffer_options {
    bool symmetric;  // equal sizes and offsets for all ranks, for windows
    bool registered; // by -R or a graph: every rank needs the buffers of a root
    bool staged;     // IN_PLACE_STAGED
    size_t unalign;  // elements
};

struct buffer_options buffer_options_for(const struct session *session,
                                         const struct collective *collective);

// The bytes of one slot in each buffer.
struct slot_sizes {
    size_t bytes[ROLE_COUNT];
    enum role shared; // the buffer that holds input and output in place
};

// `size` is the row's.
struct slot_sizes slot_sizes_of(const struct layout *layout, size_t size, bool in_place,
                                const struct buffer_options *buffer_options);

// What to allocate for `slots` slots of `bytes`, guards and alignment included.
size_t buffer_bytes(size_t bytes, size_t slots, const struct buffer_options *buffer_options);

// Data and what the guards around it enclose.
struct area {
    char *start;
    size_t stride;
};

// Where `layout` lies in the rank's buffers. In place, both areas are the same.
struct call call_for(const struct rank *rank, const struct layout *layout,
                     const struct slot_sizes *sizes, bool in_place,
                     const struct buffer_options *buffer_options, struct area areas[ROLE_COUNT]);

// `needs` has ROLE_COUNT sizes for each rank. Errors are agreed.
struct error *buffers_allocate(struct session *session, const size_t *needs);
void buffers_release(struct session *session);

#endif
