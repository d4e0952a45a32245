// The device, its completion queue and the registered buffers.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "backends/verbs/verbs_comm.h"
#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"

// perftest's depth. Large groups get less, so that their queues stay within a few MiB.
#define WIDEST_WINDOW 128
#define COMPLETION_BUDGET 65536

#define MEMLOCK_REMEDY "raise `ulimit -l` where the launcher starts the ranks"

static size_t memlock_limit(void)
{
    struct rlimit limit;
    bool limited = getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return limited ? limit.rlim_cur : SIZE_MAX;
}

struct error *nic_refusal(const struct mesh *mesh, const char *what)
{
    int cause = errno;
    struct error *error = fail(CODE_UNSUPPORTED, "%s refused %s: %s", port_name(&mesh->port).text,
                               what, strerror(cause));
    if (cause == ENOMEM && memlock_limit() != SIZE_MAX)
        text_append(&error->message, ". The memlock limit allows %s; " MEMLOCK_REMEDY,
                    size_label(memlock_limit()).text);
    return error;
}

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;
    if (!devices)
        return NULL;
    while (*device && strcmp(ibv_get_device_name(*device), name) != 0)
        device++;
    errno = ENODEV;
    struct ibv_context *context = *device ? ibv_open_device(*device) : NULL;
    ibv_free_device_list(devices);
    return context;
}

static struct error *read_card(const struct mesh *mesh, struct card *card)
{
    uint8_t number = (uint8_t)mesh->port.number;
    struct ibv_device_attr device;
    struct ibv_port_attr port;
    if (ibv_query_device(mesh->context, &device) || ibv_query_port(mesh->context, number, &port) ||
        ibv_query_gid(mesh->context, number, mesh->port.gid_index, &card->gid))
        return nic_refusal(mesh, "a query");
    if (port.max_msg_sz == 0)
        return fail(CODE_UNSUPPORTED, "%s takes no messages", port_name(&mesh->port).text);
    card->port = port_name(&mesh->port);
    card->lid = port.lid;
    card->needs_route = mesh->port.ethernet || (port.flags & IBV_QPF_GRH_REQUIRED);
    card->mtu = port.active_mtu;
    card->largest_message = port.max_msg_sz;
    card->most_completions = device.max_cqe;
    card->deepest_queue = device.max_qp_wr;
    return NULL;
}

// Room for both queues of every queue pair, so that the completion queue cannot overrun.
static size_t completions_needed(const struct mesh *mesh)
{
    size_t peers = max_size((size_t)mesh->endpoint->ranks - 1, 1);
    return peers * (size_t)mesh->width * 2 * (size_t)mesh_queue_depth(mesh);
}

static void fit_window(struct mesh *mesh)
{
    mesh->window = WIDEST_WINDOW;
    for (const struct card *card = mesh->cards; card < mesh->cards + mesh->endpoint->ranks; card++)
        while (mesh->window > REFUNDS_PER_WINDOW &&
               (mesh_queue_depth(mesh) > card->deepest_queue ||
                completions_needed(mesh) >
                    min_size((size_t)card->most_completions, COMPLETION_BUDGET)))
            mesh->window /= 2;
}

struct error *nic_open(struct mesh *mesh)
{
    struct card card = {0};
    if (!(mesh->context = open_device(mesh->port.device)))
        return nic_refusal(mesh, "to open");
    TRY(read_card(mesh, &card));
    mesh->cards = group_all_gather(mesh->connection.group, &card, sizeof card);
    fit_window(mesh);
    size_t needed = completions_needed(mesh);
    if (needed > (size_t)card.most_completions)
        return fail(CODE_UNSUPPORTED,
                    "%s holds %d completions, and this run needs %zu; lower --queue-pairs",
                    card.port.text, card.most_completions, needed);
    if (!(mesh->domain = ibv_alloc_pd(mesh->context)))
        return nic_refusal(mesh, "a protection domain");
    if (!(mesh->completions = ibv_create_cq(mesh->context, (int)needed, NULL, NULL, 0)))
        return nic_refusal(mesh, "a completion queue");
    return NULL;
}

static struct error *registration_failure(const struct mesh *mesh, const struct buffer *buffers)
{
    int cause = errno;
    // The queues are locked too; this is generous for mlx5, whose entries are 64 to 256 bytes.
    size_t needed = buffers[0].bytes + buffers[1].bytes + completions_needed(mesh) * 512;
    needed = (needed / MIB + 1) * MIB;
    if ((cause == ENOMEM || cause == EPERM) && needed > memlock_limit())
        return fail(
            CODE_UNSUPPORTED,
            "RDMA needs %s of locked memory, but the memlock limit allows %s; " MEMLOCK_REMEDY
            ", or lower -e",
            size_label(needed).text, size_label(memlock_limit()).text);
    if (mesh->endpoint->device->memory == &host_memory)
        return nic_refusal(mesh, "to register the buffers");
    struct error *error = nic_refusal(mesh, "to register GPU memory");
    text_append(&error->message,
                ". GPUDirect RDMA needs the nvidia-peermem module and room in the GPU's BAR1; "
                "or use --buffers host");
    return error;
}

// Relaxed ordering is safe, since only completions tell that data has come.
struct error *nic_register(struct mesh *mesh, const struct buffer *buffers)
{
    const struct device *device = mesh->endpoint->device;
    TRY(device->memory->select(device));
    for (int i = 0; i < BUFFER_COUNT; i++) {
        mesh->regions[i] = ibv_reg_mr(mesh->domain, buffers[i].base, buffers[i].bytes,
                                      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                          IBV_ACCESS_RELAXED_ORDERING);
        if (!mesh->regions[i])
            return registration_failure(mesh, buffers);
    }
    return NULL;
}

void nic_close(struct mesh *mesh)
{
    for (int i = 0; i < BUFFER_COUNT; i++)
        if (mesh->regions[i])
            ibv_dereg_mr(mesh->regions[i]);
    ibv_destroy_cq(mesh->completions);
    ibv_dealloc_pd(mesh->domain);
    ibv_close_device(mesh->context);
    free(mesh->cards);
}
