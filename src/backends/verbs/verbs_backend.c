// Runs the collectives that only move data as RDMA writes, with no library in between.
#include <stdio.h>
#include <stdlib.h>

#include "backends/verbs/port_choice.h"
#include "backends/verbs/verbs_comm.h"
#include "base/alloc.h"
#include "probe/verbs/library.h"

static struct error *load(const struct memory *memory, struct backend_settings *settings,
                          struct library *library)
{
    (void)memory;
    TRY(load_verbs());
    // libibverbs does not tell its version.
    snprintf(library->version, sizeof library->version, "libibverbs");
    snprintf(library->banner, sizeof library->banner, "rdma-library=libibverbs");
    struct choice choice;
    struct error *error = choice_make(&choice, "", &settings->rdma);
    free(choice.ports);
    return error;
}

static const char *lacks(const struct endpoint *endpoint, enum primitive primitive,
                         enum vf_type type, enum vf_op op)
{
    (void)endpoint, (void)primitive, (void)type;
    return op == VF_COPY ? NULL : "the verbs back end only moves data, and has no reductions";
}

// Where a rank's input is also its output, a peer's write may land before the input has left.
static enum in_place in_place(enum primitive primitive)
{
    bool overwrites = primitive == PRIMITIVE_ALLTOALL || primitive == PRIMITIVE_ALLTOALLV ||
                      primitive == PRIMITIVE_SENDRECV;
    return overwrites ? IN_PLACE_UNDEFINED : IN_PLACE_DEFINED;
}

static struct error *rendezvous(struct connection *connection)
{
    return choice_compare(connection);
}

// With one rank per process, every call here comes from the main thread, and may use the group.
static struct error *connect_lane(const struct lane *lane, const struct connection *connection)
{
    struct endpoint *endpoint = lane->endpoints;
    int asked = connection->settings.rdma.queue_pairs;
    struct mesh *mesh = endpoint->state = NEW(struct mesh, 1);
    *mesh = (struct mesh){
        .endpoint = endpoint, .connection = *connection, .width = asked > 0 ? asked : 1};
    mesh->pairs = NEW(struct queue_pair, mesh_pair_count(mesh));
    TRY(choice_pick(connection, endpoint->device->bus_id, &mesh->port));
    snprintf(endpoint->port, sizeof endpoint->port, "%s", port_name(&mesh->port).text);
    return nic_open(mesh);
}

static struct error *attach(const struct lane *lane, const struct connection *connection,
                            const struct buffer *buffers)
{
    (void)connection;
    return nic_register(lane->endpoints->state, buffers);
}

// A refund that met a closed queue pair would show in a healthy port's error counters.
static struct error *disconnect(const struct lane *lane)
{
    struct mesh *mesh = lane->endpoints->state;
    TRY(flow_settle(mesh));
    group_barrier(mesh->connection.group);
    stages_free(mesh);
    links_close(mesh);
    nic_close(mesh);
    free(mesh->pairs);
    free(mesh);
    return NULL;
}

static struct error *prepare(const struct lane *lane)
{
    TRY(links_connect(lane->endpoints->state));
    return stages_build(lane->endpoints->state);
}

static struct error *launch(const struct lane *lane, size_t slot)
{
    return flow_launch(lane->endpoints->state, slot);
}

static struct error *poll_lane(const struct lane *lane, bool *idle)
{
    return flow_poll(lane->endpoints->state, idle);
}

const struct backend verbs_backend = {
    .name = "verbs",
    .load = load,
    .lacks = lacks,
    .in_place = in_place,
    .rendezvous = rendezvous,
    .connect = connect_lane,
    .attach = attach,
    .disconnect = disconnect,
    .prepare = prepare,
    .launch = launch,
    .poll = poll_lane,
};
