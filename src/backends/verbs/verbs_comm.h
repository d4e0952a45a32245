// One rank's port, its queue pairs to the other ranks, and the operation that runs over them.
#ifndef BACKENDS_VERBS_VERBS_COMM_H
#define BACKENDS_VERBS_VERBS_COMM_H

#include <infiniband/verbs.h>

#include "backends/backend.h"
#include "probe/ports.h"

// Each write uses up a receive at the other end, so a sender spends a credit on it. The receiver
// posts the receive again, and returns the window's credits in this many empty messages.
#define REFUNDS_PER_WINDOW 4

#define BUFFER_COUNT 2

// What the other ranks must know of a port.
struct card {
    struct port_name port;
    union ibv_gid gid;
    uint16_t lid;
    bool needs_route; // a global route header, as RoCE always does
    enum ibv_mtu mtu;
    uint32_t largest_message;
    int most_completions, deepest_queue;
};

struct queue_pair {
    struct ibv_qp *qp;
    int peer;
    int credits;    // writes that the peer has receives for
    int unrefunded; // arrivals whose credits the peer has yet to get back
    int posted;     // entries in the send queue
    int64_t due;    // writes awaited; negative while the sender is ahead of this rank
};

// Addresses are those of slot 0.
struct span {
    uint64_t address, stride;
    uint32_t key;
};

// A part of a transfer that fits one message. Only sends have `from` and `to`.
struct piece {
    struct queue_pair *pair;
    uint32_t bytes;
    struct span from, to;
};

struct stage {
    struct piece *sends, *receives;
    size_t send_count, receive_count;
    struct span own_from, own_to; // the rank's own block, which is copied
    size_t own_bytes;
};

struct mesh {
    struct endpoint *endpoint;
    struct connection connection;
    struct port port;
    struct card *cards; // by rank

    struct ibv_context *context;
    struct ibv_pd *domain;
    struct ibv_cq *completions;
    struct ibv_mr *regions[BUFFER_COUNT];

    int width;                // queue pairs for each peer
    int window;               // writes under way on a queue pair; the same for all ranks
    struct queue_pair *pairs; // `width` for each rank, without `qp` until a step needs them

    struct stage *stages;
    int stage_count;

    int64_t writes, notes; // posted, and not yet completed; notes carry no data
    double quiet_since;    // since when a wait has seen no completion; or 0
    int64_t due;           // the sum of the queue pairs' positive `due`
    bool copying;          // the device may have an own block still to copy
};

static inline struct queue_pair *mesh_pairs_to(const struct mesh *mesh, int peer)
{
    return mesh->pairs + (ptrdiff_t)peer * mesh->width;
}

static inline size_t mesh_pair_count(const struct mesh *mesh)
{
    return (size_t)mesh->endpoint->ranks * (size_t)mesh->width;
}

static inline int mesh_queue_depth(const struct mesh *mesh)
{
    return mesh->window + REFUNDS_PER_WINDOW;
}

// nic.c. Opening is collective over the group, and needs `endpoint`, `connection` and `port`.
struct error *nic_open(struct mesh *mesh);
struct error *nic_register(struct mesh *mesh, const struct buffer *buffers);
void nic_close(struct mesh *mesh);
// For a call that set errno and left the rank without `what`.
struct error *nic_refusal(const struct mesh *mesh, const char *what);

// queue_pairs.c. Connecting is collective, and adds the queue pairs that the endpoint's call lacks.
struct error *links_connect(struct mesh *mesh);
struct error *links_post_receive(const struct mesh *mesh, const struct queue_pair *pair);
void links_close(struct mesh *mesh);
// Puts both ends' ranks, hosts and ports before the message.
struct error *links_name_ends(const struct mesh *mesh, int peer, struct error *error);

// stages.c. Building is collective, and turns the endpoint's call into pieces.
struct error *stages_build(struct mesh *mesh);
void stages_free(struct mesh *mesh);

// rdma_writes.c: the timed path.
struct error *flow_launch(struct mesh *mesh, size_t slot);
struct error *flow_poll(struct mesh *mesh, bool *idle);
// Waits until the send queues are empty.
struct error *flow_settle(struct mesh *mesh);

#endif
