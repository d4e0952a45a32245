// What the harness needs from a communication library. Entries marked optional may be NULL.
#ifndef BACKENDS_BACKEND_H
#define BACKENDS_BACKEND_H

#include "base/error.h"
#include "collectives/layout.h"
#include "job/job.h"
#include "memory/device.h"

struct buffer {
    void *base;
    size_t bytes;
};

// A rank's operation. Its buffers are a row of slots: slot s is at send + s * send_stride and at
// recv + s * recv_stride. Both pointers are valid addresses even where the rank has no data.
struct call {
    const struct layout *layout;
    bool in_place; // the pointers follow NCCL's in-place layout
    char *send, *recv;
    size_t send_stride, recv_stride;
    char *spare; // with IN_PLACE_STAGED: room for a copy of the input
};

// One rank's place in one group.
struct endpoint {
    int rank, ranks;
    struct device *device;
    struct call call;
    char port[40]; // mlx5_0:1, from a back end that picks one in `connect`
    void *state;   // the back end's own
};

// The endpoints that one thread drives together (-g), all of one group.
struct endpoints {
    struct endpoint *each;
    int count;
};

enum registration { REGISTER_NONE, REGISTER_BUFFERS, REGISTER_WINDOWS };

// Negative numbers and NULL leave the choice to the back end.
struct rdma_settings {
    const char *ports; // DEVICE[:PORT], or several with commas for a host's ranks to take in turn
    int gid_index, service_level, traffic_class, queue_pairs;
};

struct backend_settings {
    enum registration registration;
    int cta_policy; // -1 for the library's default
    struct rdma_settings rdma;
};

struct library {
    char version[128]; // for people, and compared across ranks: "2.28.9"
    char banner[128];  // for the header: "nccl-headers=22809 nccl-library=22809"
    int version_code;
    bool may_share_gpu; // the user has told it that ranks are meant to
    double pair_limit;  // GB/s at which its channels may hold two ranks, whatever their link; or 0
    char notices[256];  // settings that this version made us lower; a line each, ending in '\n'
};

// What a communicator will carry.
enum pattern {
    PATTERN_ANY,
    PATTERN_RING, // PRIMITIVE_SENDRECV alone
    PATTERN_PAIR, // transfers that are to fill the link between two hosts
    PATTERN_NONE  // nothing, so that it is never connected
};

struct connection {
    const struct group *group; // the group's processes; only the main thread may use it
    const struct job *job;
    const int *processes; // the group's, by their numbers in the job
    struct backend_settings settings;
    enum pattern pattern;
    char unique_id[128]; // from `rendezvous`
};

enum in_place {
    IN_PLACE_DEFINED,
    IN_PLACE_STAGED,   // defined, by way of call.spare
    IN_PLACE_UNDEFINED // runs on overlapping buffers, as in nccl-tests, and cannot be verified
};

// Whether, in place, a block arrives where the rank's input has yet to leave.
static inline bool overwrites_input(enum primitive primitive)
{
    return primitive == PRIMITIVE_ALLTOALL || primitive == PRIMITIVE_ALLTOALLV ||
           primitive == PRIMITIVE_SENDRECV;
}

// The `in_place` of a library that makes no copy of its input.
static inline enum in_place in_place_without_copy(enum primitive primitive)
{
    return overwrites_input(primitive) ? IN_PLACE_UNDEFINED : IN_PLACE_DEFINED;
}

struct backend {
    const char *name;
    bool needs_gpu; // its work goes into the device's stream; it takes -G, -R and -x
    bool needs_mpi;
    bool takes_rdma_settings;
    bool runs_a_ring_on_each_nic;
    bool many_ranks_per_process; // -g and -t
    // It shares out its channels among a communicator's ranks, so two hosts can fill their links
    // only in a communicator of their own.
    bool divides_channels;

    const char *failure_word; // in "Test NCCL failure", which users search for; optional

    // Optional: called before MPI starts, where the command line names this back end.
    void (*before_mpi)(void);
    // Called once, first. Lowers `settings` to what the library's version has, or refuses them.
    struct error *(*load)(const struct memory *memory, struct backend_settings *settings,
                          struct library *library);
    // Why this cannot run here, as a constant string such as "fp8 reductions need sm_90", or NULL.
    const char *(*unsupported)(const struct endpoint *endpoint, enum primitive primitive,
                               enum vf_type type, enum vf_op op);
    enum in_place (*in_place)(enum primitive primitive);
    // Optional: why this will run without the library's own call, as a constant string; or NULL.
    const char *(*workaround)(const struct backend_settings *settings, enum primitive primitive,
                              int root, bool in_place);
    // Optional: the library's fault that explains wrong output at `offset`, likewise; or NULL.
    const char *(*known_fault)(const struct layout *layout, size_t offset);

    // Optional: the library's own allocator, in place of the device's.
    struct error *(*allocate)(struct device *device, size_t bytes, void **buffer);
    void (*release)(struct device *device, void *buffer);

    // Optional. All of the group's processes call it, in the main thread, before `connect`. It
    // takes part in the group's control traffic even when it fails.
    struct error *(*rendezvous)(struct connection *connection);
    // The endpoints here may be one thread's (-p 1), or all of the process.
    struct error *(*connect)(const struct endpoints *endpoints,
                             const struct connection *connection);
    // Optional. `buffers` holds two for each endpoint, which stay until `disconnect`. With
    // REGISTER_WINDOWS their sizes, and the offsets of calls, are the same for all ranks.
    struct error *(*attach)(const struct endpoints *endpoints, const struct connection *connection,
                            const struct buffer *buffers);
    // Takes all endpoints of the process, after a run without communication errors.
    struct error *(*disconnect)(const struct endpoints *endpoints);

    // Optional: untimed work after the endpoints' calls have changed.
    struct error *(*prepare)(const struct endpoints *endpoints);
    // One operation for each endpoint. This is the timed path.
    struct error *(*launch)(const struct endpoints *endpoints, size_t slot);
    // Optional: the launches between these two are issued as one (-m), where stages allow it.
    struct error *(*begin_batch)(const struct endpoints *endpoints);
    struct error *(*end_batch)(const struct endpoints *endpoints);
    // Whether all work queued for the endpoints has ended; reports asynchronous errors. NULL
    // where `launch` returns only when its operation has ended.
    struct error *(*poll)(const struct endpoints *endpoints, bool *idle);

    // Optional, where there is no `poll`: `launch` for slot 0 that may return before the operation
    // has ended, and then whether it has. An endpoint has one such operation at a time.
    struct error *(*start)(const struct endpoints *endpoints);
    struct error *(*test)(const struct endpoints *endpoints, bool *ended);

    // Optional: error text that the library holds although no call failed, or "".
    const char *(*last_error)(void);
};

#endif
