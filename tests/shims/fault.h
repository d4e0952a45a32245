// Faults for tests to inject beneath the product, through the MPI shim or the NCCL stand-in.
//
//   TEST_FAULT=KIND[,KEY=VALUE]...    for example: low_bit,call=alltoall,bytes=65536,nth=10,rank=1
//
// Keys that choose the calls; one left out matches all:
//   call=NAME  all_reduce reduce reduce_scatter broadcast all_gather gather scatter alltoall
//              alltoallv sendrecv (MPI), send recv (NCCL). Only if named: finalize, init (NCCL)
//              MPI's nonblocking calls are start_all_reduce, start_reduce_scatter, start_all_gather
//   bytes=N    the call's size as the table prints it
//   rank=N     the rank in MPI_COMM_WORLD, or in the NCCL communicator
//   nth=N      of the rank's calls that match so far, only the Nth, counting from 1
//   every=N    only every Nth
//   from=N     the Nth and all later ones: `drop,from=2` drops all but the first
//   to=N       none after the Nth
// Keys that shape the fault:
//   block=N    the block of the output, which is its sender's rank in a gather (default 0)
//   us=N       the length of a delay (default 2000)
//
//   TEST_TRACE=FILE    appends a line for each call: RANK NAME BYTES in|out KIND|-
//                      and lines that start with "# " for whatever else a stand-in notes
//   TEST_MEMBERS=1     MPI: notes RANK NAME BYTES and the communicator's ranks for each call
#ifndef TESTS_SHIMS_FAULT_H
#define TESTS_SHIMS_FAULT_H

#include <stdbool.h>
#include <stddef.h>

// KIND is the name after FAULT_, in lower case.
enum fault_kind {
    FAULT_NONE,
    // In the chosen rank's buffers, after the call:
    FAULT_LOW_BIT,     // in the middle of `block`
    FAULT_HIGH_BIT,    // likewise
    FAULT_LAST_BLOCK,  // a high bit in the last block
    FAULT_NAN,         // in the middle of `block`
    FAULT_SWAP_BLOCKS, // `block` and the next; the two halves of an output that is one block
    FAULT_SWAP_CHUNKS, // the first two 4 KiB chunks of `block`
    FAULT_OVERRUN,     // the byte after the output
    FAULT_WRITE_INPUT, // a bit of the send buffer
    FAULT_DROP,        // the output keeps what it held before the call
    // In what the chosen rank sends, leaving its buffer alone:
    FAULT_MISROUTE, // its first two blocks go to each other's receiver
    FAULT_LOSE,     // its contribution to a sum is left out
    FAULT_DOUBLE,   // or counted twice
    // In the call itself:
    FAULT_DELAY,
    FAULT_SLEEP, // never returns
    FAULT_SPIN,  // never returns, and keeps a core busy
    FAULT_ERROR, // returns an error without taking part
    // NCCL only; the stream never ends:
    FAULT_STALL,
    FAULT_ASYNC_ERROR,
    FAULT_KIND_COUNT
};

struct fault_call {
    const char *name;
    int rank;
    size_t bytes;
    bool in_place;
};

// Host memory that holds `blocks` equal blocks; `bytes` is 0 where a rank has no such buffer.
struct fault_buffer {
    char *data;
    size_t bytes;
    size_t element;
    int blocks;
};

// Traces the call and returns its fault, after any delay. `matches` is the rank's own counter.
enum fault_kind fault_enter(const struct fault_call *call, unsigned long *matches);

void trace_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Each does nothing for kinds that are not its own.
void fault_corrupt_message(enum fault_kind kind, const struct fault_buffer *copy_of_input);
void fault_corrupt_buffers(enum fault_kind kind, const struct fault_buffer *input,
                           const struct fault_buffer *output);

#endif
