// Shared by the files of the NCCL stand-in. A call becomes an operation; the end of a group turns
// each communicator's operations into one batch; a batch runs as messages between pairs of ranks.
//
// Settings, beside those in standin.h:
//   STANDIN_CHANNELS=16     of a communicator. With 2, a peer on another host gets two channels up
//                           to 4 ranks (8 from 2.29), and then one. Hosts differ in their name,
//                           NCCL_HOSTID or STANDIN_HOST. NCCL_NCHANNELS_PER_NET_PEER,
//                           NCCL_P2P_MAX_PEERS and their fields in the config work as in NCCL.
//   STANDIN_CHANNEL_MBPS=0  what a channel carries to a peer in send, recv, alltoall, gather and
//                           scatter; 0 is no limit
//   STANDIN_CONNECT_MS=0    how long the caller sleeps at the end of a group that uses anything for
//                           the first time in its communicator. A group's collectives that are
//                           alike add up, and take LL up to 8 KiB, LL128 up to 256 KiB, and then
//                           Simple; Tree or PAT up to 64 KiB, if they have it, and then Ring.
//   STANDIN_NCCL_WARNING    text that init leaves behind for ncclGetLastError, though it succeeds
//
// Two faults of NCCL's are copied: see copy_engines.c, and written_bytes in reduce.c.
//
// Notes in the trace:
//   channels RANK of RANKS per_peer CHANNELS
//   connect RANK of RANKS COLLECTIVE root ROOT ALGORITHM PROTOCOL
//   connect RANK of RANKS send|recv peer PEER
//   copy_engine COLLECTIVE
#ifndef TESTS_STANDIN_NCCL_LIBRARY_H
#define TESTS_STANDIN_NCCL_LIBRARY_H

#include "tests/shims/fault.h"
#include "tests/standin/standin.h"

#include <nccl.h>
#include <pthread.h>
#include <stdint.h>

#if NCCL_VERSION_CODE < 22800
#error "The NCCL stand-in needs the header of NCCL 2.28 or later"
#endif

enum { MAX_RANKS = 64, MAX_OPERATORS = 64, PROTOCOL_COUNT = 3 };

// errors.c. Both keep the text for ncclGetLastError; `refuse` also reports the caller's mistake.
ncclResult_t failure(ncclResult_t result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define refuse(result, ...) reported(failure(result, __VA_ARGS__))
ncclResult_t reported(ncclResult_t result);
int pretended_version(void);
ncclResult_t needs_version(int version, const char *feature);

#define CHECK(call)                                                                                \
    do {                                                                                           \
        ncclResult_t result_ = (call);                                                             \
        if (result_ != ncclSuccess)                                                                \
            return result_;                                                                        \
    } while (0)

enum primitive {
    ALL_REDUCE,
    REDUCE,
    REDUCE_SCATTER,
    BROADCAST,
    ALL_GATHER,
    GATHER,
    SCATTER,
    ALLTOALL,
    SEND,
    RECV,
    // Meetings of all ranks, which run on the host and carry no data:
    INIT,
    WINDOW
};

// Messages between two ranks match in order within each channel.
enum channel { CHANNEL_COLLECTIVE, CHANNEL_P2P, CHANNEL_MEETING, CHANNEL_COUNT };

enum { OFFSET_UNUSED = -1, OFFSET_NO_WINDOW = -2 };

// A place in a communicator's symmetric windows, which count from 1 in the order of their making.
struct window_place {
    int window; // 0 for none
    long offset;
};

// What an operation says about itself in each of its messages.
struct header {
    enum primitive primitive;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op; // ncclNumOps for any PreMulSum
    int root;
    long send_offset, recv_offset;         // in a symmetric window
    uint64_t scalar;                       // this rank's PreMulSum factor
    bool send_registered, recv_registered; // at the call's full size, whichever rank is the root
    bool by_copy_engine, in_place;
    struct window_place target; // of the receive pointer
    enum fault_kind fault;
    char host[96], bus_id[32]; // INIT
};

// A buffer of equal blocks; 0 blocks where a rank does not use it.
struct span {
    char *data;
    int blocks;
};

struct operation {
    struct header header;
    int peer; // SEND and RECV
    struct span input, output;
    size_t block_bytes;
    bool undefined; // its output overlaps an input in a way that NCCL does not define
    ncclWindow_t window, *window_out;
    // While it runs:
    char *sent, *received; // a copy of the input; a block from each rank
    struct header *peers;  // from each rank
};

struct message {
    struct operation *operation;
    enum channel channel;
    bool outgoing;
    int peer;
    size_t offset, bytes; // in operation->sent or ->received
    size_t moved;
    bool begun, done;
    double arrived; // when the receiver saw its first piece; 0 before
};

struct batch {
    struct work work;
    ncclComm_t comm;
    cudaStream_t stream;
    struct operation *operations;
    struct message *messages;
    size_t operation_count, message_count;
    bool started;
    struct batch *next; // in the open group
};

struct ncclComm {
    struct handle handle;
    ncclUniqueId id;
    int rank, ranks, device;
    bool blocking, initialised, finalized;
    struct wires *wires;
    ncclResult_t async_error;
    int polls_left;         // non-blocking: how often it will still say ncclInProgress
    struct batch *deferred; // non-blocking: launched once those polls are used up
    int batches;            // that exist: queued, deferred or held by a graph
    pthread_t launcher;     // of the last batch
    unsigned long launched[CHANNEL_COUNT][2][MAX_RANKS]; // messages, by `outgoing` and peer
    bool copy_engines;
    int windows; // made so far
    int asked_channels, max_peers;
    double peer_bytes_per_second;                                        // 0 without a limit
    bool used_peers[2][MAX_RANKS];                                       // by `outgoing` and peer
    bool used_collectives[ALL_GATHER + 1][MAX_RANKS][2][PROTOCOL_COUNT]; // by root and is-Ring
    uint64_t shuffles;
    unsigned long fault_matches;
    struct premul {
        bool live;
        ncclDataType_t type;
        uint64_t scalar;
    } operators[MAX_OPERATORS];
};

// comms.c
ncclResult_t check_comm(ncclComm_t comm);
// Traces the call and finds its fault; other threads go on while a fault holds this one up.
enum fault_kind enter_call(ncclComm_t comm, const char *name, size_t bytes, bool in_place);
// A non-blocking communicator answers ncclInProgress, and must then be polled.
ncclResult_t begin_progress(ncclComm_t comm);

// channels.c
ncclResult_t read_channel_settings(ncclComm_t comm, const ncclConfig_t *config);
void choose_channels(ncclComm_t comm, bool spans_hosts);

// connections.c. Other threads go on meanwhile.
void connect_batches(const struct batch *batches);

// copy_engines.c
bool wants_copy_engines(const ncclConfig_t *config);
void choose_copy_engines(ncclComm_t comm, struct header *header, const void *send, const void *recv,
                         bool in_place);
ncclResult_t write_by_copy_engines(const struct operation *operation, ncclComm_t comm);

// groups.c
ncclResult_t submit(ncclComm_t comm, cudaStream_t stream, const struct operation *operation);
// Passes `result` through; a failure inside a group also fails its end.
ncclResult_t note_in_group(ncclResult_t result);
ncclResult_t launch_deferred(ncclComm_t comm);

// batches.c
struct batch *new_batch(ncclComm_t comm, cudaStream_t stream);
void batch_add(struct batch *batch, const struct operation *operation);
ncclResult_t batch_seal(struct batch *batch);
bool is_meeting(const struct batch *batch);

// operations.c
extern const char *const primitive_names[];
bool overlap(const struct operation *writer, const struct operation *reader);
// Fills in up to 2 * ranks messages, and returns how many.
size_t list_messages(struct operation *operation, ncclComm_t comm, struct message *messages);
// Whether NCCL would make a send or receive between two ranks of it.
bool is_peer_transfer(ncclComm_t comm, const struct message *message);
ncclResult_t start_operation(struct operation *operation, ncclComm_t comm);
ncclResult_t check_peer(const struct operation *operation, ncclComm_t comm, int peer);
ncclResult_t finish_operation(struct operation *operation, ncclComm_t comm, uint64_t seed);
void end_operation(struct operation *operation);
ncclResult_t check_buffer(ncclComm_t comm, const void *buffer, size_t bytes);

// wires.c
ncclResult_t open_wires(ncclComm_t comm);
void close_wires(ncclComm_t comm);
// Moves a piece of the message if the peer allows it, and says whether anything happened.
bool move_message(ncclComm_t comm, struct message *message);

// registration.c
// Without a window that holds the whole range, the offset is OFFSET_NO_WINDOW.
struct window_place find_window(ncclComm_t comm, const void *buffer, size_t bytes);
// NULL unless the window holds the whole range.
char *window_address(ncclComm_t comm, struct window_place place, size_t bytes);
// As a buffer or as a window.
bool is_registered(ncclComm_t comm, const void *buffer, size_t bytes);
bool has_registrations(ncclComm_t comm);
void drop_registrations(ncclComm_t comm);

// reduce.c
size_t type_bytes(ncclDataType_t type);
// A number below `limit`.
size_t shuffled(uint64_t *seed, size_t limit);
void reduce(const struct operation *operation, int ranks, uint64_t seed, char *output);

#endif
