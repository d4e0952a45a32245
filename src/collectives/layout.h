// One rank's part in one operation, derived from a driver's statement of which block goes where.
#ifndef COLLECTIVES_LAYOUT_H
#define COLLECTIVES_LAYOUT_H

#include "verifiable/verifiable.h"

// The library call that does a collective's work. Back ends run PRIMITIVE_TRANSFERS, and any
// primitive that only moves data and that their library lacks, from the layout's transfers.
enum primitive {
    PRIMITIVE_ALL_REDUCE,
    PRIMITIVE_REDUCE,
    PRIMITIVE_REDUCE_SCATTER,
    PRIMITIVE_BROADCAST,
    PRIMITIVE_ALL_GATHER,
    PRIMITIVE_GATHER,
    PRIMITIVE_SCATTER,
    PRIMITIVE_ALLTOALL,
    PRIMITIVE_ALLTOALLV,
    PRIMITIVE_SENDRECV,
    PRIMITIVE_TRANSFERS
};

enum direction {
    SEND_INPUT,  // from the send buffer
    SEND_OUTPUT, // from the receive buffer: passes on what an earlier stage brought
    RECEIVE      // into the receive buffer
};

// One message. A rank's own block is a SEND_INPUT and a RECEIVE whose peer is that rank.
struct layout_transfer {
    int stage;
    int peer;
    enum direction direction;
    size_t offset; // in bytes
    size_t bytes;  // never 0; a multiple of the element size
};

struct layout {
    enum primitive primitive;
    enum vf_type type;
    enum vf_op op; // VF_COPY unless the collective reduces
    int rank, ranks;
    int root;     // -1 unless the collective has one
    size_t count; // the element count that the library call takes; may be 0

    size_t send_bytes, recv_bytes;
    // In place, input and output share one area, at these offsets.
    size_t in_place_input, in_place_output;

    struct vf_block *inputs, *outputs; // in order of offset
    size_t input_count, output_count;

    // Sorted by stage; none for reductions. The transfers of one stage must progress together, and
    // a stage starts when the one before has ended. Messages between two ranks match in order.
    struct layout_transfer *transfers;
    size_t transfer_count;
    int stages; // the same for every rank; a rank may have no transfer in some
};

#endif
