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
    if (memory->on_gpu && !takes_cuda_buffers())
        return fail(CODE_UNSUPPORTED,
                    "%s does not say that it takes CUDA buffers; use a CUDA-aware MPI, or "
                    "--buffers host",
                    library->version);
    return NULL;
}

static const char *unsupported(const struct endpoint *endpoint, enum primitive primitive,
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

static struct error *connect_endpoints(const struct endpoints *endpoints,
                                       const struct connection *connection)
{
    struct prepared_call *prepared = NEW(struct prepared_call, 1);
    prepared->endpoint = endpoints->each;
    endpoints->each->state = prepared;
    MPI_Comm control = comm_of(connection->group);
    TRY(mpi_error("MPI_Comm_dup", MPI_Comm_dup(control, &prepared->comm)));
    return mpi_error("MPI_Comm_set_errhandler",
                     MPI_Comm_set_errhandler(prepared->comm, MPI_ERRORS_RETURN));
}

static struct error *disconnect(const struct endpoints *endpoints)
{
    struct prepared_call *prepared = endpoints->each->state;
    prepared_call_clear(prepared);
    int code = MPI_Comm_free(&prepared->comm);
    free(prepared);
    return mpi_error("MPI_Comm_free", code);
}

static struct error *prepare(const struct endpoints *endpoints)
{
    return mpi_error("MPI_Type_commit", prepared_call_build(endpoints->each->state));
}

static struct error *launch(const struct endpoints *endpoints, size_t slot)
{
    const struct call *call = &endpoints->each->call;
    struct prepared_call *prepared = endpoints->each->state;
    int code = prepared->run(prepared, call->send + slot * call->send_stride,
                             call->recv + slot * call->recv_stride);
    if (code == MPI_SUCCESS)
        return NULL;
    return prepared->failure ? prepared->failure : mpi_error(prepared->call_name, code);
}

static struct error *start(const struct endpoints *endpoints)
{
    struct prepared_call *prepared = endpoints->each->state;
    int code =
        prepared_call_start(prepared, endpoints->each->call.send, endpoints->each->call.recv);
    return prepared->failure ? prepared->failure : mpi_error(prepared->call_name, code);
}

static struct error *test(const struct endpoints *endpoints, bool *ended)
{
    struct prepared_call *prepared = endpoints->each->state;
    int flag = 0, code = MPI_Test(&prepared->started, &flag, MPI_STATUS_IGNORE);
    *ended = flag;
    return mpi_error(prepared->call_name, code);
}

const struct backend mpi_backend = {
    .name = "mpi",
    .needs_mpi = true,
    .load = load,
    .unsupported = unsupported,
    .in_place = in_place,
    .connect = connect_endpoints,
    .disconnect = disconnect,
    .prepare = prepare,
    .launch = launch,
    .start = start,
    .test = test,
};
