// One rank's port, its queue pairs to the other ranks, and the operation that runs over them.
#ifndef BACKENDS_VERBS_VERBS_COMM_H
#define BACKENDS_VERBS_VERBS_COMM_H

#include <infiniband/verbs.h>

#include "backends/backend.h"
#include "probe/ports.h"

// Each write uses up a receive at the other end, so a sender spends a credit on it. The receiver
// posts the receive again, and returns the window's credits in this many empty messages.
#define CREDIT_RETURNS_PER_WINDOW 4

#define BUFFER_COUNT 2

// What the other ranks must know of a port.
struct port_info {
    struct port_name port;
    union ibv_gid gid;
    uint16_t lid;
    bool needs_route; // a global route header, as RoCE always does
    enum ibv_mtu mtu;
    uint32_t largest_message;
    int max_completions, deepest_queue;
};

struct queue_pair {
    struct ibv_qp *qp;
    int peer;
    int credits;    // writes that the peer has receives for
    int unreturned; // arrivals whose credits the peer has yet to get back
    int posted;     // entries in the send queue
    int64_t due;    // writes awaited; negative while the sender is ahead of this rank
};

// Addresses are those of slot 0.
struct span {
    uint64_t address, stride;
    uint32_t key;
};

// A part of a transfer that fits one message. Only sends have `from` and `to`.
struct rdma_message {
    struct queue_pair *pair;
    uint32_t bytes;
    struct span from, to;
};

struct verbs_stage {
    struct rdma_message *sends, *receives;
    size_t send_count, receive_count;
    struct span own_from, own_to; // the rank's own block, which is copied
    size_t own_bytes;
};

struct verbs_comm {
    struct endpoint *endpoint;
    struct connection connection;
    struct port port;
    struct port_info *port_infos; // by rank

    struct ibv_context *context;
    struct ibv_pd *domain;
    struct ibv_cq *completions;
    struct ibv_mr *regions[BUFFER_COUNT];

    int width;                // queue pairs for each peer
    int window;               // writes under way on a queue pair; the same for all ranks
    struct queue_pair *pairs; // `width` for each rank, without `qp` until a test case needs them

    struct verbs_stage *stages;
    int stage_count;

    int64_t writes, controls; // posted, and not yet completed; controls carry no data
    double quiet_since;       // since when a wait has seen no completion; or 0
    int64_t due;              // the sum of the queue pairs' positive `due`
    bool copying;             // the device may have an own block still to copy
};

static inline struct queue_pair *verbs_pairs_to(const struct verbs_comm *verbs, int peer)
{
    return verbs->pairs + (ptrdiff_t)peer * verbs->width;
}

static inline size_t verbs_pair_count(const struct verbs_comm *verbs)
{
    return (size_t)verbs->endpoint->ranks * (size_t)verbs->width;
}

static inline int verbs_queue_depth(const struct verbs_comm *verbs)
{
    return verbs->window + CREDIT_RETURNS_PER_WINDOW;
}

// nic.c. Opening is collective over the group, and needs `endpoint`, `connection` and `port`.
struct error *nic_open(struct verbs_comm *verbs);
struct error *nic_register(struct verbs_comm *verbs, const struct buffer *buffers);
void nic_close(struct verbs_comm *verbs);
// For a call that set errno and left the rank without `what`.
struct error *nic_refusal(const struct verbs_comm *verbs, const char *what);

// queue_pairs.c. Connecting is collective, and adds the queue pairs that the endpoint's call lacks.
struct error *queue_pairs_connect(struct verbs_comm *verbs);
struct error *queue_pairs_post_receive(const struct verbs_comm *verbs,
                                       const struct queue_pair *pair);
void queue_pairs_close(struct verbs_comm *verbs);
// Puts both ends' ranks, hosts and ports before the message.
struct error *queue_pairs_name_ends(const struct verbs_comm *verbs, int peer, struct error *error);

// stages.c. Building is collective, and turns the endpoint's call into pieces.
struct error *stages_build(struct verbs_comm *verbs);
void stages_free(struct verbs_comm *verbs);

// rdma_writes.c: the timed path.
struct error *writes_launch(struct verbs_comm *verbs, size_t slot);
struct error *writes_poll(struct verbs_comm *verbs, bool *idle);
// Waits until the send queues are empty.
struct error *writes_settle(struct verbs_comm *verbs);

#endif
