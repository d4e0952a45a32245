// A layout's transfers as MPI sends and receives, in pieces that an int can count.
#include "backends/mpi/prepared_call.h"
#include "base/alloc.h"
#include "base/numbers.h"

struct stage {
    struct plan *plan;
    char *send, *recv;
    const struct transfer *first, *end;
};

void plan_use_transfers(struct plan *plan)
{
    size_t pieces = 0;
    for (size_t i = 0; i < plan->layout->transfer_count; i++)
        pieces += plan->layout->transfers[i].bytes / GIB + 1;
    plan->requests = NEW(MPI_Request, pieces);
}

static char *address(const struct stage *stage, const struct transfer *transfer)
{
    return (transfer->direction == SEND_INPUT ? stage->send : stage->recv) + transfer->offset;
}

static int post(const struct stage *stage, const struct transfer *transfer, int *posted)
{
    struct plan *plan = stage->plan;
    int code = MPI_SUCCESS;
    for (size_t done = 0; done < transfer->bytes && code == MPI_SUCCESS; done += GIB) {
        char *start = address(stage, transfer) + done;
        int bytes = (int)min_size(transfer->bytes - done, GIB);
        MPI_Request *request = &plan->requests[(*posted)++];
        code = transfer->direction == RECEIVE
                   ? MPI_Irecv(start, bytes, MPI_BYTE, transfer->peer, 0, plan->comm, request)
                   : MPI_Isend(start, bytes, MPI_BYTE, transfer->peer, 0, plan->comm, request);
    }
    return code;
}

static int run_stage(const struct stage *stage)
{
    struct plan *plan = stage->plan;
    const struct transfer *own[2] = {NULL, NULL};
    int posted = 0, code = MPI_SUCCESS;
    for (const struct transfer *t = stage->first; t < stage->end && code == MPI_SUCCESS; t++) {
        if (t->peer == plan->layout->rank)
            own[t->direction == RECEIVE] = t;
        else
            code = post(stage, t, &posted);
    }
    if (code == MPI_SUCCESS && own[0] && own[1])
        code = plan_copy(plan, address(stage, own[1]), address(stage, own[0]), own[0]->bytes);
    if (code != MPI_SUCCESS || posted == 0)
        return code;
    return MPI_Waitall(posted, plan->requests, MPI_STATUSES_IGNORE);
}

// A plain exchange is one blocking call.
static bool is_exchange(const struct stage *stage)
{
    const struct transfer *out = stage->first, *in = out + 1;
    return stage->end - stage->first == 2 && out->direction != RECEIVE &&
           in->direction == RECEIVE && out->peer != stage->plan->layout->rank &&
           out->bytes <= GIB && in->bytes <= GIB;
}

static int run_exchange(const struct stage *stage)
{
    const struct transfer *out = stage->first, *in = out + 1;
    return MPI_Sendrecv(address(stage, out), (int)out->bytes, MPI_BYTE, out->peer, 0,
                        address(stage, in), (int)in->bytes, MPI_BYTE, in->peer, 0,
                        stage->plan->comm, MPI_STATUS_IGNORE);
}

int run_transfers(struct plan *plan, char *send, char *recv)
{
    const struct layout *layout = plan->layout;
    int code = MPI_SUCCESS;
    for (size_t first = 0, end = 0; end < layout->transfer_count && code == MPI_SUCCESS;
         first = end) {
        const struct transfer *all = layout->transfers;
        while (end < layout->transfer_count && all[end].stage == all[first].stage)
            end++;
        struct stage stage = {plan, send, recv, all + first, all + end};
        code = is_exchange(&stage) ? run_exchange(&stage) : run_stage(&stage);
    }
    return code;
}
