// Posts writes and counts completions. Every write carries an immediate value, so the receiver gets
// a completion once its data is in memory. A queue pair keeps order, so counting them for each
// queue pair tells which operations have ended, however far ahead a sender is.
#include <sched.h>
#include <string.h>

#include "backends/verbs/verbs_comm.h"
#include "base/clock.h"

#define COMPLETIONS_PER_POLL 32
#define PROBE_AFTER_SECONDS 1.0

// A request's id is its queue pair's address, with this added for a control message: a return of
// credits, or a probe.
#define CONTROL_MARK ((uint64_t)1)

static struct queue_pair *pair_of(const struct ibv_wc *completion)
{
    return (struct queue_pair *)(uintptr_t)(completion->wr_id & ~CONTROL_MARK);
}

static bool tells_a_cause(const struct ibv_wc *completion)
{
    return completion->status != IBV_WC_SUCCESS && completion->status != IBV_WC_WR_FLUSH_ERR;
}

static const char *likely_cause(enum ibv_wc_status status)
{
    if (status == IBV_WC_RETRY_EXC_ERR)
        return ". The peer has ended, or either port or the path between them passes no traffic";
    if (status == IBV_WC_WR_FLUSH_ERR)
        return ". The queue pair has failed; see the peer's error, and dmesg on both hosts";
    return "";
}

// A failed queue pair flushes its receives too, and those may come before the request at fault.
static struct error *failure(const struct verbs_comm *verbs, const struct ibv_wc *rest, int count)
{
    struct ibv_wc worst = rest[0], next;
    for (int i = 1; i < count && !tells_a_cause(&worst); i++)
        if (tells_a_cause(&rest[i]))
            worst = rest[i];
    for (double end = clock_now() + 0.2; !tells_a_cause(&worst) && clock_now() < end;)
        if (ibv_poll_cq(verbs->completions, 1, &next) == 1 && tells_a_cause(&next))
            worst = next;
    return queue_pairs_name_ends(verbs, pair_of(&worst)->peer,
                                 fail(CODE_COMMUNICATION,
                                      "failed completion: %s (status %d, vendor %#x)%s",
                                      ibv_wc_status_str(worst.status), (int)worst.status,
                                      worst.vendor_err, likely_cause(worst.status)));
}

static struct error *post(const struct verbs_comm *verbs, struct queue_pair *pair,
                          struct ibv_send_wr *request)
{
    struct ibv_send_wr *refused;
    int cause = ibv_post_send(pair->qp, request, &refused);
    pair->posted++;
    if (!cause)
        return NULL;
    // Some drivers refuse requests once the queue pair has failed, and a completion tells why.
    struct ibv_wc completion;
    while (ibv_poll_cq(verbs->completions, 1, &completion) == 1)
        if (completion.status != IBV_WC_SUCCESS)
            return failure(verbs, &completion, 1);
    return queue_pairs_name_ends(verbs, pair->peer,
                                 fail(CODE_COMMUNICATION, "ibv_post_send: %s", strerror(cause)));
}

static int credit_batch(const struct verbs_comm *verbs)
{
    return verbs->window / CREDIT_RETURNS_PER_WINDOW;
}

static struct error *post_control(struct verbs_comm *verbs, struct queue_pair *pair,
                                  enum ibv_wr_opcode opcode)
{
    verbs->controls++;
    return post(verbs, pair,
                &(struct ibv_send_wr){.wr_id = (uintptr_t)pair | CONTROL_MARK, .opcode = opcode});
}

static struct error *return_credits(struct verbs_comm *verbs, struct queue_pair *pair)
{
    while (pair->unreturned >= credit_batch(verbs) && pair->posted < verbs_queue_depth(verbs)) {
        pair->unreturned -= credit_batch(verbs);
        TRY(post_control(verbs, pair, IBV_WR_SEND));
    }
    return NULL;
}

// A rank that only waits would never learn of a dead peer or path. An empty write finds out, and
// needs nothing of the peer but its NIC.
static struct error *probe_if_quiet(struct verbs_comm *verbs)
{
    double now = clock_now();
    if (verbs->quiet_since == 0)
        verbs->quiet_since = now;
    if (now - verbs->quiet_since < PROBE_AFTER_SECONDS)
        return NULL;
    verbs->quiet_since = now;
    for (size_t i = 0; i < verbs_pair_count(verbs); i++) {
        struct queue_pair *pair = &verbs->pairs[i];
        if (pair->qp && pair->posted == 0 && (pair->due > 0 || pair->credits == 0))
            TRY(post_control(verbs, pair, IBV_WR_RDMA_WRITE));
    }
    return NULL;
}

static struct error *complete(struct verbs_comm *verbs, const struct ibv_wc *completion)
{
    struct queue_pair *pair = pair_of(completion);
    if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        verbs->due -= pair->due-- > 0;
        pair->unreturned++;
    } else if (completion->opcode == IBV_WC_RECV) {
        pair->credits += credit_batch(verbs);
    } else {
        pair->posted--;
        --*(completion->wr_id & CONTROL_MARK ? &verbs->controls : &verbs->writes);
    }
    if (completion->opcode & IBV_WC_RECV)
        TRY(queue_pairs_post_receive(verbs, pair));
    return return_credits(verbs, pair);
}

static struct error *progress(struct verbs_comm *verbs, int *found)
{
    struct ibv_wc completions[COMPLETIONS_PER_POLL];
    int count = *found = ibv_poll_cq(verbs->completions, COMPLETIONS_PER_POLL, completions);
    if (count < 0)
        return fail(CODE_COMMUNICATION, "cannot poll %s", port_name(&verbs->port).text);
    if (count == 0)
        return probe_if_quiet(verbs);
    verbs->quiet_since = 0;
    for (int i = 0; i < count; i++)
        if (completions[i].status != IBV_WC_SUCCESS)
            return failure(verbs, completions + i, count - i);
    for (int i = 0; i < count; i++)
        TRY(complete(verbs, &completions[i]));
    return NULL;
}

// One turn of a wait. The rank that it waits for may need this core.
static struct error *wait_turn(struct verbs_comm *verbs)
{
    int found;
    TRY(progress(verbs, &found));
    if (found == 0)
        sched_yield();
    return NULL;
}

static uint64_t in_slot(const struct span *span, size_t slot)
{
    return span->address + slot * span->stride;
}

static struct error *write_piece(struct verbs_comm *verbs, const struct rdma_message *piece,
                                 size_t slot)
{
    struct queue_pair *pair = piece->pair;
    while (pair->credits == 0 || pair->posted >= verbs->window)
        TRY(wait_turn(verbs));
    pair->credits--;
    verbs->writes++;
    struct ibv_sge source = {in_slot(&piece->from, slot), piece->bytes, piece->from.key};
    return post(verbs, pair,
                &(struct ibv_send_wr){.wr_id = (uintptr_t)pair,
                                      .sg_list = &source,
                                      .num_sge = 1,
                                      .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                                      .wr.rdma = {in_slot(&piece->to, slot), piece->to.key}});
}

// A rank that only receives is held back too, so that the watchdog sees how far it has come.
static struct error *expect_piece(struct verbs_comm *verbs, const struct rdma_message *piece)
{
    verbs->due += ++piece->pair->due > 0;
    while (piece->pair->due > verbs->window)
        TRY(wait_turn(verbs));
    return NULL;
}

static struct error *start_stage(struct verbs_comm *verbs, const struct verbs_stage *stage,
                                 size_t slot)
{
    struct device *device = verbs->endpoint->device;
    for (size_t i = 0; i < stage->send_count; i++)
        TRY(write_piece(verbs, &stage->sends[i], slot));
    if (stage->own_bytes) {
        verbs->copying = true;
        TRY(device->memory->copy(device, (void *)(uintptr_t)in_slot(&stage->own_to, slot),
                                 (void *)(uintptr_t)in_slot(&stage->own_from, slot),
                                 stage->own_bytes));
    }
    for (size_t i = 0; i < stage->receive_count; i++)
        TRY(expect_piece(verbs, &stage->receives[i]));
    return NULL;
}

static struct error *finish_copies(struct verbs_comm *verbs)
{
    struct device *device = verbs->endpoint->device;
    bool copying = verbs->copying;
    verbs->copying = false;
    return copying ? device->memory->finish(device) : NULL;
}

// A later stage passes on what the earlier ones brought. The first waits for no earlier operation.
struct error *writes_launch(struct verbs_comm *verbs, size_t slot)
{
    TRY(start_stage(verbs, verbs->stages, slot));
    for (int i = 1; i < verbs->stage_count; i++) {
        while (verbs->due > 0)
            TRY(wait_turn(verbs));
        TRY(finish_copies(verbs));
        TRY(start_stage(verbs, &verbs->stages[i], slot));
    }
    return NULL;
}

struct error *writes_poll(struct verbs_comm *verbs, bool *idle)
{
    int found;
    do
        TRY(progress(verbs, &found));
    while (found == COMPLETIONS_PER_POLL);
    *idle = verbs->writes == 0 && verbs->due == 0;
    if (!*idle)
        return NULL;
    verbs->quiet_since = 0;
    return finish_copies(verbs);
}

struct error *writes_settle(struct verbs_comm *verbs)
{
    while (verbs->writes + verbs->controls > 0)
        TRY(wait_turn(verbs));
    return NULL;
}
