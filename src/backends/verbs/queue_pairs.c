// Reliable-connected queue pairs, made when a step first needs them.
#include <stdlib.h>
#include <string.h>

#include "backends/verbs/verbs_comm.h"
#include "base/alloc.h"

// 4.096 us x 2^18 is a second for each of 7 tries: patient with congestion, yet quicker than the
// watchdog, which could not name the link.
#define ACK_TIMEOUT 18
#define RETRIES 6     // soft-RoCE takes 7 as endless
#define RNR_TIMER 12  // 0.64 ms
#define RNR_RETRIES 6 // 7 would be endless
#define HOP_LIMIT 255

struct error *links_name_ends(const struct mesh *mesh, int peer, struct error *error)
{
    const struct connection *connection = &mesh->connection;
    int rank = mesh->endpoint->rank;
    int here = connection->processes[rank], there = connection->processes[peer];
    return error_context(error, "between rank %d (host %s, port %s) and rank %d (host %s, port %s)",
                         here, job_host_of_rank(connection->job, here), mesh->cards[rank].port.text,
                         there, job_host_of_rank(connection->job, there),
                         mesh->cards[peer].port.text);
}

struct error *links_post_receive(const struct mesh *mesh, const struct queue_pair *pair)
{
    struct ibv_recv_wr request = {.wr_id = (uintptr_t)pair}, *refused;
    int cause = ibv_post_recv(pair->qp, &request, &refused);
    if (!cause)
        return NULL;
    return links_name_ends(mesh, pair->peer,
                           fail(CODE_COMMUNICATION, "ibv_post_recv: %s", strerror(cause)));
}

static struct error *modify(const struct mesh *mesh, const struct queue_pair *pair,
                            struct ibv_qp_attr *attributes, int mask, const char *aim)
{
    int cause = ibv_modify_qp(pair->qp, attributes, IBV_QP_STATE | mask);
    if (!cause)
        return NULL;
    return links_name_ends(mesh, pair->peer,
                           fail(CODE_COMMUNICATION, "cannot %s: %s", aim, strerror(cause)));
}

static struct error *create(struct mesh *mesh, struct queue_pair *pair, int peer)
{
    uint32_t depth = (uint32_t)mesh_queue_depth(mesh);
    struct ibv_qp_init_attr wanted = {
        .send_cq = mesh->completions,
        .recv_cq = mesh->completions,
        .cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1};
    *pair = (struct queue_pair){
        .qp = ibv_create_qp(mesh->domain, &wanted), .peer = peer, .credits = mesh->window};
    if (!pair->qp)
        return nic_refusal(mesh, "a reliable-connected queue pair");
    struct ibv_qp_attr initial = {.qp_state = IBV_QPS_INIT,
                                  .port_num = (uint8_t)mesh->port.number,
                                  .qp_access_flags = IBV_ACCESS_REMOTE_WRITE};
    TRY(modify(mesh, pair, &initial, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
               "initialise a queue pair"));
    for (uint32_t i = 0; i < depth; i++)
        TRY(links_post_receive(mesh, pair));
    return NULL;
}

static uint8_t or_zero(int setting)
{
    return (uint8_t)(setting < 0 ? 0 : setting);
}

static struct error *join(const struct mesh *mesh, const struct queue_pair *pair, uint32_t number)
{
    const struct rdma_settings *settings = &mesh->connection.settings.rdma;
    const struct card *here = &mesh->cards[mesh->endpoint->rank], *there = &mesh->cards[pair->peer];
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = here->mtu < there->mtu ? here->mtu : there->mtu,
        .dest_qp_num = number,
        .max_dest_rd_atomic = 1,
        .min_rnr_timer = RNR_TIMER,
        .ah_attr = {.dlid = there->lid,
                    .sl = or_zero(settings->service_level),
                    .port_num = (uint8_t)mesh->port.number,
                    .is_global = here->needs_route || there->needs_route,
                    .grh = {.dgid = there->gid,
                            .sgid_index = (uint8_t)mesh->port.gid_index,
                            .hop_limit = HOP_LIMIT,
                            .traffic_class = or_zero(settings->traffic_class)}}};
    TRY(modify(mesh, pair, &receiving,
               IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
               "set up a path to the peer's address"));
    // Credits rule out a receiver that is not ready, so that is an error rather than a quiet delay.
    struct ibv_qp_attr sending = {.qp_state = IBV_QPS_RTS,
                                  .timeout = ACK_TIMEOUT,
                                  .retry_cnt = RETRIES,
                                  .rnr_retry = RNR_RETRIES,
                                  .max_rd_atomic = 1};
    return modify(mesh, pair, &sending,
                  IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                      IBV_QP_MAX_QP_RD_ATOMIC,
                  "start a queue pair");
}

// Fills in the new queue pairs' numbers, which are never 0.
static struct error *create_missing(struct mesh *mesh, uint32_t *numbers, bool *any)
{
    const struct layout *layout = mesh->endpoint->call.layout;
    for (size_t i = 0; i < layout->transfer_count; i++) {
        int peer = layout->transfers[i].peer;
        struct queue_pair *pairs = mesh_pairs_to(mesh, peer);
        if (peer == layout->rank || pairs->qp)
            continue;
        *any = true;
        for (struct queue_pair *pair = pairs; pair < pairs + mesh->width; pair++) {
            TRY(create(mesh, pair, peer));
            numbers[pair - mesh->pairs] = pair->qp->qp_num;
        }
    }
    return NULL;
}

static struct error *join_new(const struct mesh *mesh, const uint32_t *mine)
{
    const struct group *group = mesh->connection.group;
    uint32_t *theirs = group_exchange(group, mine, (size_t)mesh->width * sizeof *mine);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < mesh_pair_count(mesh); i++) {
        if (!mine[i] != !theirs[i])
            error = fail(CODE_INTERNAL, "two ranks disagree on whether they exchange data");
        else if (mine[i])
            error = join(mesh, &mesh->pairs[i], theirs[i]);
    }
    free(theirs);
    // No write may meet a queue pair that is not ready.
    if (!error)
        group_barrier(group);
    return error;
}

struct error *links_connect(struct mesh *mesh)
{
    uint32_t *numbers = NEW(uint32_t, mesh_pair_count(mesh));
    bool any = false;
    struct error *error = create_missing(mesh, numbers, &any);
    if (!error && group_combine_integer(mesh->connection.group, COMBINE_MAX, any))
        error = join_new(mesh, numbers);
    free(numbers);
    return error;
}

void links_close(struct mesh *mesh)
{
    for (size_t i = 0; i < mesh_pair_count(mesh); i++)
        if (mesh->pairs[i].qp)
            ibv_destroy_qp(mesh->pairs[i].qp);
}
