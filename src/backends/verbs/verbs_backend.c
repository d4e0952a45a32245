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
    struct port_choice choice;
    struct error *error = port_choice_make(&choice, "", &settings->rdma);
    free(choice.ports);
    return error;
}

static const char *unsupported(const struct endpoint *endpoint, enum primitive primitive,
                               enum vf_type type, enum vf_op op)
{
    (void)endpoint, (void)primitive, (void)type;
    return op == VF_COPY ? NULL : "the verbs back end only moves data, and has no reductions";
}

// With one rank per process, every call here comes from the main thread, and may use the group.
static struct error *connect_endpoints(const struct endpoints *endpoints,
                                       const struct connection *connection)
{
    struct endpoint *endpoint = endpoints->each;
    int asked = connection->settings.rdma.queue_pairs;
    struct verbs_comm *verbs = endpoint->state = NEW(struct verbs_comm, 1);
    *verbs = (struct verbs_comm){
        .endpoint = endpoint, .connection = *connection, .width = asked > 0 ? asked : 1};
    verbs->pairs = NEW(struct queue_pair, verbs_pair_count(verbs));
    TRY(port_choice_pick(connection, endpoint->device->bus_id, &verbs->port));
    snprintf(endpoint->port, sizeof endpoint->port, "%s", port_name(&verbs->port).text);
    return nic_open(verbs);
}

static struct error *attach(const struct endpoints *endpoints, const struct connection *connection,
                            const struct buffer *buffers)
{
    (void)connection;
    return nic_register(endpoints->each->state, buffers);
}

// A return of credits that met a closed queue pair would show in a healthy port's error counters.
static struct error *disconnect(const struct endpoints *endpoints)
{
    struct verbs_comm *verbs = endpoints->each->state;
    TRY(writes_settle(verbs));
    group_barrier(verbs->connection.group);
    stages_free(verbs);
    queue_pairs_close(verbs);
    nic_close(verbs);
    free(verbs->pairs);
    free(verbs);
    return NULL;
}

static struct error *prepare(const struct endpoints *endpoints)
{
    TRY(queue_pairs_connect(endpoints->each->state));
    return stages_build(endpoints->each->state);
}

static struct error *launch(const struct endpoints *endpoints, size_t slot)
{
    return writes_launch(endpoints->each->state, slot);
}

static struct error *poll_endpoints(const struct endpoints *endpoints, bool *idle)
{
    return writes_poll(endpoints->each->state, idle);
}

const struct backend verbs_backend = {
    .name = "verbs",
    .takes_rdma_settings = true,
    .load = load,
    .unsupported = unsupported,
    .in_place = in_place_without_copy,
    .rendezvous = port_choice_compare,
    .connect = connect_endpoints,
    .attach = attach,
    .disconnect = disconnect,
    .prepare = prepare,
    .launch = launch,
    .poll = poll_endpoints,
};
