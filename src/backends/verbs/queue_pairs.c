// Reliable-connected queue pairs, made when a test case first needs them.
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

struct error *queue_pairs_name_ends(const struct verbs_comm *verbs, int peer, struct error *error)
{
    const struct connection *connection = &verbs->connection;
    int rank = verbs->endpoint->rank;
    int here = connection->processes[rank], there = connection->processes[peer];
    return error_context(
        error, "between rank %d (host %s, port %s) and rank %d (host %s, port %s)", here,
        job_host_of_rank(connection->job, here), verbs->port_infos[rank].port.text, there,
        job_host_of_rank(connection->job, there), verbs->port_infos[peer].port.text);
}

struct error *queue_pairs_post_receive(const struct verbs_comm *verbs,
                                       const struct queue_pair *pair)
{
    struct ibv_recv_wr request = {.wr_id = (uintptr_t)pair}, *refused;
    int cause = ibv_post_recv(pair->qp, &request, &refused);
    if (!cause)
        return NULL;
    return queue_pairs_name_ends(verbs, pair->peer,
                                 fail(CODE_COMMUNICATION, "ibv_post_recv: %s", strerror(cause)));
}

static struct error *modify(const struct verbs_comm *verbs, const struct queue_pair *pair,
                            struct ibv_qp_attr *attributes, int mask, const char *aim)
{
    int cause = ibv_modify_qp(pair->qp, attributes, IBV_QP_STATE | mask);
    if (!cause)
        return NULL;
    return queue_pairs_name_ends(verbs, pair->peer,
                                 fail(CODE_COMMUNICATION, "cannot %s: %s", aim, strerror(cause)));
}

static struct error *create(struct verbs_comm *verbs, struct queue_pair *pair, int peer)
{
    uint32_t depth = (uint32_t)verbs_queue_depth(verbs);
    struct ibv_qp_init_attr wanted = {
        .send_cq = verbs->completions,
        .recv_cq = verbs->completions,
        .cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1};
    *pair = (struct queue_pair){
        .qp = ibv_create_qp(verbs->domain, &wanted), .peer = peer, .credits = verbs->window};
    if (!pair->qp)
        return nic_refusal(verbs, "a reliable-connected queue pair");
    struct ibv_qp_attr initial = {.qp_state = IBV_QPS_INIT,
                                  .port_num = (uint8_t)verbs->port.number,
                                  .qp_access_flags = IBV_ACCESS_REMOTE_WRITE};
    TRY(modify(verbs, pair, &initial, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
               "initialise a queue pair"));
    for (uint32_t i = 0; i < depth; i++)
        TRY(queue_pairs_post_receive(verbs, pair));
    return NULL;
}

static uint8_t or_zero(int setting)
{
    return (uint8_t)(setting < 0 ? 0 : setting);
}

static struct error *join(const struct verbs_comm *verbs, const struct queue_pair *pair,
                          uint32_t number)
{
    const struct rdma_settings *settings = &verbs->connection.settings.rdma;
    const struct port_info *here = &verbs->port_infos[verbs->endpoint->rank],
                           *there = &verbs->port_infos[pair->peer];
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = here->mtu < there->mtu ? here->mtu : there->mtu,
        .dest_qp_num = number,
        .max_dest_rd_atomic = 1,
        .min_rnr_timer = RNR_TIMER,
        .ah_attr = {.dlid = there->lid,
                    .sl = or_zero(settings->service_level),
                    .port_num = (uint8_t)verbs->port.number,
                    .is_global = here->needs_route || there->needs_route,
                    .grh = {.dgid = there->gid,
                            .sgid_index = (uint8_t)verbs->port.gid_index,
                            .hop_limit = HOP_LIMIT,
                            .traffic_class = or_zero(settings->traffic_class)}}};
    TRY(modify(verbs, pair, &receiving,
               IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
               "set up a path to the peer's address"));
    // Credits rule out a receiver that is not ready, so that is an error rather than a quiet delay.
    struct ibv_qp_attr sending = {.qp_state = IBV_QPS_RTS,
                                  .timeout = ACK_TIMEOUT,
                                  .retry_cnt = RETRIES,
                                  .rnr_retry = RNR_RETRIES,
                                  .max_rd_atomic = 1};
    return modify(verbs, pair, &sending,
                  IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                      IBV_QP_MAX_QP_RD_ATOMIC,
                  "start a queue pair");
}

// Fills in the new queue pairs' numbers, which are never 0.
static struct error *create_missing(struct verbs_comm *verbs, uint32_t *numbers, bool *any)
{
    const struct layout *layout = verbs->endpoint->call.layout;
    for (size_t i = 0; i < layout->transfer_count; i++) {
        int peer = layout->transfers[i].peer;
        struct queue_pair *pairs = verbs_pairs_to(verbs, peer);
        if (peer == layout->rank || pairs->qp)
            continue;
        *any = true;
        for (struct queue_pair *pair = pairs; pair < pairs + verbs->width; pair++) {
            TRY(create(verbs, pair, peer));
            numbers[pair - verbs->pairs] = pair->qp->qp_num;
        }
    }
    return NULL;
}

static struct error *join_new(const struct verbs_comm *verbs, const uint32_t *mine)
{
    const struct group *group = verbs->connection.group;
    uint32_t *theirs = group_exchange(group, mine, (size_t)verbs->width * sizeof *mine);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < verbs_pair_count(verbs); i++) {
        if (!mine[i] != !theirs[i])
            error = fail(CODE_INTERNAL, "two ranks disagree on whether they exchange data");
        else if (mine[i])
            error = join(verbs, &verbs->pairs[i], theirs[i]);
    }
    free(theirs);
    // No write may meet a queue pair that is not ready.
    if (!error)
        group_barrier(group);
    return error;
}

struct error *queue_pairs_connect(struct verbs_comm *verbs)
{
    uint32_t *numbers = NEW(uint32_t, verbs_pair_count(verbs));
    bool any = false;
    struct error *error = create_missing(verbs, numbers, &any);
    if (!error && group_combine_integer(verbs->connection.group, COMBINE_MAX, any))
        error = join_new(verbs, numbers);
    free(numbers);
    return error;
}

void queue_pairs_close(struct verbs_comm *verbs)
{
    for (size_t i = 0; i < verbs_pair_count(verbs); i++)
        if (verbs->pairs[i].qp)
            ibv_destroy_qp(verbs->pairs[i].qp);
}
