// Posts writes and counts completions. Every write carries an immediate value, so the receiver gets
// a completion once its data is in memory. A queue pair keeps order, so counting them for each
// queue pair tells which operations have ended, however far ahead a sender is.
#include <sched.h>
#include <string.h>

#include "backends/verbs/verbs_comm.h"
#include "base/clock.h"

#define COMPLETIONS_PER_POLL 32
#define KNOCK_AFTER_SECONDS 1.0

// A request's id is its queue pair's address, with this added for a note: a refund or a knock.
#define NOTE_MARK ((uint64_t)1)

static struct queue_pair *pair_of(const struct ibv_wc *completion)
{
    return (struct queue_pair *)(uintptr_t)(completion->wr_id & ~NOTE_MARK);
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
static struct error *failure(const struct mesh *mesh, const struct ibv_wc *rest, int count)
{
    struct ibv_wc worst = rest[0], next;
    for (int i = 1; i < count && !tells_a_cause(&worst); i++)
        if (tells_a_cause(&rest[i]))
            worst = rest[i];
    for (double end = clock_now() + 0.2; !tells_a_cause(&worst) && clock_now() < end;)
        if (ibv_poll_cq(mesh->completions, 1, &next) == 1 && tells_a_cause(&next))
            worst = next;
    return links_name_ends(mesh, pair_of(&worst)->peer,
                           fail(CODE_COMMUNICATION,
                                "failed completion: %s (status %d, vendor %#x)%s",
                                ibv_wc_status_str(worst.status), (int)worst.status,
                                worst.vendor_err, likely_cause(worst.status)));
}

static struct error *post(const struct mesh *mesh, struct queue_pair *pair,
                          struct ibv_send_wr *request)
{
    struct ibv_send_wr *refused;
    int cause = ibv_post_send(pair->qp, request, &refused);
    pair->posted++;
    if (!cause)
        return NULL;
    // Some drivers refuse requests once the queue pair has failed, and a completion tells why.
    struct ibv_wc completion;
    while (ibv_poll_cq(mesh->completions, 1, &completion) == 1)
        if (completion.status != IBV_WC_SUCCESS)
            return failure(mesh, &completion, 1);
    return links_name_ends(mesh, pair->peer,
                           fail(CODE_COMMUNICATION, "ibv_post_send: %s", strerror(cause)));
}

static int refund_size(const struct mesh *mesh)
{
    return mesh->window / REFUNDS_PER_WINDOW;
}

static struct error *post_note(struct mesh *mesh, struct queue_pair *pair,
                               enum ibv_wr_opcode opcode)
{
    mesh->notes++;
    return post(mesh, pair,
                &(struct ibv_send_wr){.wr_id = (uintptr_t)pair | NOTE_MARK, .opcode = opcode});
}

static struct error *refund(struct mesh *mesh, struct queue_pair *pair)
{
    while (pair->unrefunded >= refund_size(mesh) && pair->posted < mesh_queue_depth(mesh)) {
        pair->unrefunded -= refund_size(mesh);
        TRY(post_note(mesh, pair, IBV_WR_SEND));
    }
    return NULL;
}

// A rank that only waits would never learn of a dead peer or path. An empty write finds out, and
// needs nothing of the peer but its NIC.
static struct error *knock_if_quiet(struct mesh *mesh)
{
    double now = clock_now();
    if (mesh->quiet_since == 0)
        mesh->quiet_since = now;
    if (now - mesh->quiet_since < KNOCK_AFTER_SECONDS)
        return NULL;
    mesh->quiet_since = now;
    for (size_t i = 0; i < mesh_pair_count(mesh); i++) {
        struct queue_pair *pair = &mesh->pairs[i];
        if (pair->qp && pair->posted == 0 && (pair->due > 0 || pair->credits == 0))
            TRY(post_note(mesh, pair, IBV_WR_RDMA_WRITE));
    }
    return NULL;
}

static struct error *complete(struct mesh *mesh, const struct ibv_wc *completion)
{
    struct queue_pair *pair = pair_of(completion);
    if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        mesh->due -= pair->due-- > 0;
        pair->unrefunded++;
    } else if (completion->opcode == IBV_WC_RECV) {
        pair->credits += refund_size(mesh);
    } else {
        pair->posted--;
        --*(completion->wr_id & NOTE_MARK ? &mesh->notes : &mesh->writes);
    }
    if (completion->opcode & IBV_WC_RECV)
        TRY(links_post_receive(mesh, pair));
    return refund(mesh, pair);
}

static struct error *progress(struct mesh *mesh, int *found)
{
    struct ibv_wc completions[COMPLETIONS_PER_POLL];
    int count = *found = ibv_poll_cq(mesh->completions, COMPLETIONS_PER_POLL, completions);
    if (count < 0)
        return fail(CODE_COMMUNICATION, "cannot poll %s", port_name(&mesh->port).text);
    if (count == 0)
        return knock_if_quiet(mesh);
    mesh->quiet_since = 0;
    for (int i = 0; i < count; i++)
        if (completions[i].status != IBV_WC_SUCCESS)
            return failure(mesh, completions + i, count - i);
    for (int i = 0; i < count; i++)
        TRY(complete(mesh, &completions[i]));
    return NULL;
}

// One turn of a wait. The rank that it waits for may need this core.
static struct error *wait_turn(struct mesh *mesh)
{
    int found;
    TRY(progress(mesh, &found));
    if (found == 0)
        sched_yield();
    return NULL;
}

static uint64_t in_slot(const struct span *span, size_t slot)
{
    return span->address + slot * span->stride;
}

static struct error *write_piece(struct mesh *mesh, const struct piece *piece, size_t slot)
{
    struct queue_pair *pair = piece->pair;
    while (pair->credits == 0 || pair->posted >= mesh->window)
        TRY(wait_turn(mesh));
    pair->credits--;
    mesh->writes++;
    struct ibv_sge source = {in_slot(&piece->from, slot), piece->bytes, piece->from.key};
    return post(mesh, pair,
                &(struct ibv_send_wr){.wr_id = (uintptr_t)pair,
                                      .sg_list = &source,
                                      .num_sge = 1,
                                      .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                                      .wr.rdma = {in_slot(&piece->to, slot), piece->to.key}});
}

// A rank that only receives is held back too, so that the watchdog sees how far it has come.
static struct error *expect_piece(struct mesh *mesh, const struct piece *piece)
{
    mesh->due += ++piece->pair->due > 0;
    while (piece->pair->due > mesh->window)
        TRY(wait_turn(mesh));
    return NULL;
}

static struct error *start_stage(struct mesh *mesh, const struct stage *stage, size_t slot)
{
    struct device *device = mesh->endpoint->device;
    for (size_t i = 0; i < stage->send_count; i++)
        TRY(write_piece(mesh, &stage->sends[i], slot));
    if (stage->own_bytes) {
        mesh->copying = true;
        TRY(device->memory->copy(device, (void *)(uintptr_t)in_slot(&stage->own_to, slot),
                                 (void *)(uintptr_t)in_slot(&stage->own_from, slot),
                                 stage->own_bytes));
    }
    for (size_t i = 0; i < stage->receive_count; i++)
        TRY(expect_piece(mesh, &stage->receives[i]));
    return NULL;
}

static struct error *finish_copies(struct mesh *mesh)
{
    struct device *device = mesh->endpoint->device;
    bool copying = mesh->copying;
    mesh->copying = false;
    return copying ? device->memory->finish(device) : NULL;
}

// A later stage passes on what the earlier ones brought. The first waits for no earlier operation.
struct error *flow_launch(struct mesh *mesh, size_t slot)
{
    TRY(start_stage(mesh, mesh->stages, slot));
    for (int i = 1; i < mesh->stage_count; i++) {
        while (mesh->due > 0)
            TRY(wait_turn(mesh));
        TRY(finish_copies(mesh));
        TRY(start_stage(mesh, &mesh->stages[i], slot));
    }
    return NULL;
}

struct error *flow_poll(struct mesh *mesh, bool *idle)
{
    int found;
    do
        TRY(progress(mesh, &found));
    while (found == COMPLETIONS_PER_POLL);
    *idle = mesh->writes == 0 && mesh->due == 0;
    if (!*idle)
        return NULL;
    mesh->quiet_since = 0;
    return finish_copies(mesh);
}

struct error *flow_settle(struct mesh *mesh)
{
    while (mesh->writes + mesh->notes > 0)
        TRY(wait_turn(mesh));
    return NULL;
}
