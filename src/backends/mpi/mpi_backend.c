// Times the MPI library's own blocking collectives.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/mpi/prepared_call.h"
#include "base/alloc.h"
#include "job/mpi/channel.h"
#include "job/world.h"

static struct error *mpi_error(const char *call, int code)
{
    if (code == MPI_SUCCESS)
        return NULL;
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    return fail(CODE_COMMUNICATION, "%s: %s", call, text);
}

// Open MPI and MPICH both answer to this name, which no standard header declares.
static bool takes_cuda_buffers(void)
{
    int (*query)(void);
    *(void **)&query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query && query();
}

static struct error *load(const struct memory *memory, struct backend_settings *settings,
                          struct library *library)
{
    (void)settings;
    world_library(library->version, sizeof library->version);
    snprintf(library->banner, sizeof library->banner, "mpi-library=\"%.100s\"", library->version);
    if (memory != &host_memory && !takes_cuda_buffers())
        return fail(CODE_UNSUPPORTED,
                    "%s does not say that it takes CUDA buffers; use a CUDA-aware MPI, or "
                    "--buffers host",
                    library->version);
    return NULL;
}

static const char *lacks(const struct endpoint *endpoint, enum primitive primitive,
                         enum vf_type type, enum vf_op op)
{
    (void)endpoint, (void)primitive;
    if (op == VF_COPY)
        return NULL;
    if (mpi_op(op) == MPI_OP_NULL)
        return "MPI has no avg or mulsum";
    if (mpi_reduced_type(type) == MPI_DATATYPE_NULL)
        return "MPI reduces no 8-bit or 16-bit floats";
    return NULL;
}

// MPI_IN_PLACE needs every rank to send as much to a peer as it receives from it.
static enum in_place in_place(enum primitive primitive)
{
    return primitive == PRIMITIVE_ALLTOALLV ? IN_PLACE_STAGED : IN_PLACE_DEFINED;
}

static struct error *connect_lane(const struct lane *lane, const struct connection *connection)
{
    struct plan *plan = NEW(struct plan, 1);
    plan->endpoint = lane->endpoints;
    lane->endpoints->state = plan;
    MPI_Comm control = comm_of(connection->group);
    TRY(mpi_error("MPI_Comm_dup", MPI_Comm_dup(control, &plan->comm)));
    return mpi_error("MPI_Comm_set_errhandler",
                     MPI_Comm_set_errhandler(plan->comm, MPI_ERRORS_RETURN));
}

static struct error *disconnect(const struct lane *lane)
{
    struct plan *plan = lane->endpoints->state;
    plan_clear(plan);
    int code = MPI_Comm_free(&plan->comm);
    free(plan);
    return mpi_error("MPI_Comm_free", code);
}

static struct error *prepare(const struct lane *lane)
{
    return mpi_error("MPI_Type_commit", plan_prepare(lane->endpoints->state));
}

static struct error *launch(const struct lane *lane, size_t slot)
{
    const struct call *call = &lane->endpoints->call;
    struct plan *plan = lane->endpoints->state;
    int code = plan->run(plan, call->send + slot * call->send_stride,
                         call->recv + slot * call->recv_stride);
    if (code == MPI_SUCCESS)
        return NULL;
    return plan->failure ? plan->failure : mpi_error(plan->call_name, code);
}

static struct error *start(const struct lane *lane)
{
    struct plan *plan = lane->endpoints->state;
    int code = plan_start(plan, lane->endpoints->call.send, lane->endpoints->call.recv);
    return plan->failure ? plan->failure : mpi_error(plan->call_name, code);
}

static struct error *test(const struct lane *lane, bool *ended)
{
    struct plan *plan = lane->endpoints->state;
    int flag = 0, code = MPI_Test(&plan->started, &flag, MPI_STATUS_IGNORE);
    *ended = flag;
    return mpi_error(plan->call_name, code);
}

const struct backend mpi_backend = {
    .name = "mpi",
    .load = load,
    .lacks = lacks,
    .in_place = in_place,
    .connect = connect_lane,
    .disconnect = disconnect,
    .prepare = prepare,
    .launch = launch,
    .start = start,
    .test = test,
};
