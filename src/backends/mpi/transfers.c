// A layout's transfers as MPI sends and receives, in pieces that an int can count.
#include "backends/mpi/prepared_call.h"
#include "base/alloc.h"
#include "base/numbers.h"

struct mpi_stage {
    struct prepared_call *prepared;
    char *send, *recv;
    const struct layout_transfer *first, *end;
};

void prepared_call_use_transfers(struct prepared_call *prepared)
{
    size_t pieces = 0;
    for (size_t i = 0; i < prepared->layout->transfer_count; i++)
        pieces += prepared->layout->transfers[i].bytes / GIB + 1;
    prepared->requests = NEW(MPI_Request, pieces);
}

static char *address(const struct mpi_stage *stage, const struct layout_transfer *transfer)
{
    return (transfer->direction == SEND_INPUT ? stage->send : stage->recv) + transfer->offset;
}

static int post(const struct mpi_stage *stage, const struct layout_transfer *transfer, int *posted)
{
    struct prepared_call *prepared = stage->prepared;
    int code = MPI_SUCCESS;
    for (size_t done = 0; done < transfer->bytes && code == MPI_SUCCESS; done += GIB) {
        char *start = address(stage, transfer) + done;
        int bytes = (int)min_size(transfer->bytes - done, GIB);
        MPI_Request *request = &prepared->requests[(*posted)++];
        code = transfer->direction == RECEIVE
                   ? MPI_Irecv(start, bytes, MPI_BYTE, transfer->peer, 0, prepared->comm, request)
                   : MPI_Isend(start, bytes, MPI_BYTE, transfer->peer, 0, prepared->comm, request);
    }
    return code;
}

static int run_stage(const struct mpi_stage *stage)
{
    struct prepared_call *prepared = stage->prepared;
    const struct layout_transfer *own[2] = {NULL, NULL};
    int posted = 0, code = MPI_SUCCESS;
    for (const struct layout_transfer *t = stage->first; t < stage->end && code == MPI_SUCCESS;
         t++) {
        if (t->peer == prepared->layout->rank)
            own[t->direction == RECEIVE] = t;
        else
            code = post(stage, t, &posted);
    }
    if (code == MPI_SUCCESS && own[0] && own[1])
        code = prepared_call_copy(prepared, address(stage, own[1]), address(stage, own[0]),
                                  own[0]->bytes);
    if (code != MPI_SUCCESS || posted == 0)
        return code;
    return MPI_Waitall(posted, prepared->requests, MPI_STATUSES_IGNORE);
}

// A plain exchange is one blocking call.
static bool is_exchange(const struct mpi_stage *stage)
{
    const struct layout_transfer *out = stage->first, *in = out + 1;
    return stage->end - stage->first == 2 && out->direction != RECEIVE &&
           in->direction == RECEIVE && out->peer != stage->prepared->layout->rank &&
           out->bytes <= GIB && in->bytes <= GIB;
}

static int run_exchange(const struct mpi_stage *stage)
{
    const struct layout_transfer *out = stage->first, *in = out + 1;
    return MPI_Sendrecv(address(stage, out), (int)out->bytes, MPI_BYTE, out->peer, 0,
                        address(stage, in), (int)in->bytes, MPI_BYTE, in->peer, 0,
                        stage->prepared->comm, MPI_STATUS_IGNORE);
}

int run_transfers(struct prepared_call *prepared, char *send, char *recv)
{
    const struct layout *layout = prepared->layout;
    int code = MPI_SUCCESS;
    for (size_t first = 0, end = 0; end < layout->transfer_count && code == MPI_SUCCESS;
         first = end) {
        const struct layout_transfer *all = layout->transfers;
        while (end < layout->transfer_count && all[end].stage == all[first].stage)
            end++;
        struct mpi_stage stage = {prepared, send, recv, all + first, all + end};
        code = is_exchange(&stage) ? run_exchange(&stage) : run_stage(&stage);
    }
    return code;
}
