// The device, its completion queue and the registered buffers.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "backends/verbs/verbs_comm.h"
#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"
#include "probe/verbs/library.h"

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

struct error *nic_refusal(const struct verbs_comm *verbs, const char *what)
{
    int cause = errno;
    struct error *error = fail(CODE_UNSUPPORTED, "%s refused %s: %s", port_name(&verbs->port).text,
                               what, strerror(cause));
    if (cause == ENOMEM && memlock_limit() != SIZE_MAX)
        text_append(&error->message, ". The memlock limit allows %s; " MEMLOCK_REMEDY,
                    size_label(memlock_limit()).text);
    return error;
}

static struct error *read_port_info(const struct verbs_comm *verbs, struct port_info *port_info)
{
    uint8_t number = (uint8_t)verbs->port.number;
    struct ibv_device_attr device;
    struct ibv_port_attr port;
    if (ibv_query_device(verbs->context, &device) ||
        ibv_query_port(verbs->context, number, &port) ||
        ibv_query_gid(verbs->context, number, verbs->port.gid_index, &port_info->gid))
        return nic_refusal(verbs, "a query");
    if (port.max_msg_sz == 0)
        return fail(CODE_UNSUPPORTED, "%s takes no messages", port_name(&verbs->port).text);
    port_info->port = port_name(&verbs->port);
    port_info->lid = port.lid;
    port_info->needs_route = verbs->port.ethernet || (port.flags & IBV_QPF_GRH_REQUIRED);
    port_info->mtu = port.active_mtu;
    port_info->largest_message = port.max_msg_sz;
    port_info->max_completions = device.max_cqe;
    port_info->deepest_queue = device.max_qp_wr;
    return NULL;
}

// Room for both queues of every queue pair, so that the completion queue cannot overrun.
static size_t completions_needed(const struct verbs_comm *verbs)
{
    size_t peers = max_size((size_t)verbs->endpoint->ranks - 1, 1);
    return peers * (size_t)verbs->width * 2 * (size_t)verbs_queue_depth(verbs);
}

static void fit_window(struct verbs_comm *verbs)
{
    verbs->window = WIDEST_WINDOW;
    for (const struct port_info *port_info = verbs->port_infos;
         port_info < verbs->port_infos + verbs->endpoint->ranks; port_info++)
        while (verbs->window > CREDIT_RETURNS_PER_WINDOW &&
               (verbs_queue_depth(verbs) > port_info->deepest_queue ||
                completions_needed(verbs) >
                    min_size((size_t)port_info->max_completions, COMPLETION_BUDGET)))
            verbs->window /= 2;
}

struct error *nic_open(struct verbs_comm *verbs)
{
    struct port_info port_info = {0};
    if (!(verbs->context = verbs_open_device(verbs->port.device)))
        return nic_refusal(verbs, "to open");
    TRY(read_port_info(verbs, &port_info));
    verbs->port_infos = group_all_gather(verbs->connection.group, &port_info, sizeof port_info);
    fit_window(verbs);
    size_t needed = completions_needed(verbs);
    if (needed > (size_t)port_info.max_completions)
        return fail(CODE_UNSUPPORTED,
                    "%s holds %d completions, and this run needs %zu; lower --queue-pairs",
                    port_info.port.text, port_info.max_completions, needed);
    if (!(verbs->domain = ibv_alloc_pd(verbs->context)))
        return nic_refusal(verbs, "a protection domain");
    if (!(verbs->completions = ibv_create_cq(verbs->context, (int)needed, NULL, NULL, 0)))
        return nic_refusal(verbs, "a completion queue");
    return NULL;
}

static struct error *registration_failure(const struct verbs_comm *verbs,
                                          const struct buffer *buffers)
{
    int cause = errno;
    // The queues are locked too; this is generous for mlx5, whose entries are 64 to 256 bytes.
    size_t needed = buffers[0].bytes + buffers[1].bytes + completions_needed(verbs) * 512;
    needed = (needed / MIB + 1) * MIB;
    if ((cause == ENOMEM || cause == EPERM) && needed > memlock_limit())
        return fail(
            CODE_UNSUPPORTED,
            "RDMA needs %s of locked memory, but the memlock limit allows %s; " MEMLOCK_REMEDY
            ", or lower -e",
            size_label(needed).text, size_label(memlock_limit()).text);
    if (!verbs->endpoint->device->memory->on_gpu)
        return nic_refusal(verbs, "to register the buffers");
    struct error *error = nic_refusal(verbs, "to register GPU memory");
    text_append(&error->message,
                ". GPUDirect RDMA needs the nvidia-peermem module and room in the GPU's BAR1; "
                "or use --buffers host");
    return error;
}

// Relaxed ordering is safe, since only completions tell that data has come.
struct error *nic_register(struct verbs_comm *verbs, const struct buffer *buffers)
{
    const struct device *device = verbs->endpoint->device;
    TRY(device->memory->select(device));
    for (int i = 0; i < BUFFER_COUNT; i++) {
        verbs->regions[i] = ibv_reg_mr(verbs->domain, buffers[i].base, buffers[i].bytes,
                                       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                           IBV_ACCESS_RELAXED_ORDERING);
        if (!verbs->regions[i])
            return registration_failure(verbs, buffers);
    }
    return NULL;
}

void nic_close(struct verbs_comm *verbs)
{
    for (int i = 0; i < BUFFER_COUNT; i++)
        if (verbs->regions[i])
            ibv_dereg_mr(verbs->regions[i]);
    ibv_destroy_cq(verbs->completions);
    ibv_dealloc_pd(verbs->domain);
    ibv_close_device(verbs->context);
    free(verbs->port_infos);
}
