#include "backends/verbs/port_choice.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "probe/locality.h"

// Only ports of one kind can talk to each other.
enum kind { KIND_INFINIBAND, KIND_IPV4, KIND_IPV6, KIND_LINK_LOCAL, KIND_NONE };

static const char *const kind_names[] = {"InfiniBand", "RoCE v2 over IPv4", "RoCE v2 over IPv6",
                                         "RoCE v2 over link-local IPv6"};

static enum kind kind_of(const struct port *port)
{
    if (!port->ethernet)
        return KIND_INFINIBAND;
    if (strchr(port->gid, '.'))
        return KIND_IPV4;
    return strncmp(port->gid, "fe80:", 5) == 0 ? KIND_LINK_LOCAL : KIND_IPV6;
}

// Also gives the port the GID that was asked for.
static struct error *check_port(struct port *port, const char *root, int gid_index)
{
    const char *device = port->device;
    if (port->closed)
        return fail(CODE_UNSUPPORTED,
                    "libibverbs cannot open %s:%d (check /dev/infiniband and the provider library)",
                    device, port->number);
    if (!port->active)
        return fail(CODE_UNSUPPORTED, "%s:%d is %s (%s)", device, port->number, port->state,
                    port->physical_state);
    if (gid_index >= 0 && !port_take_gid(port, root, gid_index))
        return fail(CODE_USAGE, "--gid-index: %s:%d has no %sGID at index %d", device, port->number,
                    port->ethernet ? "RoCE v2 " : "", gid_index);
    if (port->gid_index < 0)
        return fail(CODE_UNSUPPORTED, "%s:%d has no RoCE v2 GID (give its interface an IP address)",
                    device, port->number);
    return NULL;
}

// A device without a number stands for its first active port.
static struct port *find_named(const struct port_choice *all, const char *name)
{
    struct port *found = NULL;
    for (struct port *port = all->ports; port < all->ports + all->count; port++) {
        bool whole_device = strcmp(name, port->device) == 0;
        if (strcmp(name, port_name(port).text) == 0 ||
            (whole_device && (!found || (port->active && !found->active))))
            found = port;
    }
    return found;
}

static struct error *no_such_port(const struct port_choice *all, const char *name)
{
    struct error *error = fail(CODE_USAGE, "--rdma-port: there is no port \"%s\"; there is", name);
    for (size_t i = 0; i < all->count; i++)
        text_append(&error->message, "%s %s", i ? "," : "", port_name(&all->ports[i]).text);
    return error;
}

static struct error *take_named(struct port_choice *choice, const struct port_choice *all,
                                const char *root, const struct rdma_settings *settings)
{
    char *names = text_format("%s", settings->ports), *rest = names;
    struct error *error = NULL;
    for (char *name; !error && (name = strsep(&rest, ","));) {
        struct port *port = find_named(all, name);
        error = port ? check_port(port, root, settings->gid_index) : no_such_port(all, name);
        if (port)
            APPEND(choice->ports, choice->count, *port);
    }
    free(names);
    return error;
}

// Hosts often have a port of another kind for storage or management.
static void keep_fastest_kind(struct port_choice *choice)
{
    struct port best = choice->ports[0];
    for (const struct port *port = choice->ports; port < choice->ports + choice->count; port++)
        if (port->gbps > best.gbps || (port->gbps == best.gbps && kind_of(port) < kind_of(&best)))
            best = *port;
    size_t kept = 0;
    for (size_t i = 0; i < choice->count; i++)
        if (kind_of(&choice->ports[i]) == kind_of(&best))
            choice->ports[kept++] = choice->ports[i];
    choice->count = kept;
}

static struct error *take_usable(struct port_choice *choice, const struct port_choice *all,
                                 const char *root, const struct rdma_settings *settings)
{
    struct error *reasons = fail(CODE_UNSUPPORTED, "no usable RDMA port:");
    for (size_t i = 0; i < all->count; i++) {
        struct error *error = check_port(&all->ports[i], root, settings->gid_index);
        if (!error) {
            APPEND(choice->ports, choice->count, all->ports[i]);
            continue;
        }
        text_append(&reasons->message, "%s %s", i ? ";" : "", error->message);
        if (error->code == CODE_USAGE)
            reasons->code = CODE_USAGE;
        error_free(error);
    }
    if (choice->count == 0)
        return reasons;
    error_free(reasons);
    keep_fastest_kind(choice);
    return NULL;
}

struct error *port_choice_make(struct port_choice *choice, const char *root,
                               const struct rdma_settings *settings)
{
    struct port_choice all;
    *choice = (struct port_choice){0};
    all.ports = probe_ports(root, &all.count);
    if (all.count == 0)
        return fail(CODE_UNSUPPORTED,
                    "no RDMA device: /sys/class/infiniband lists none. Load the NIC's driver, or "
                    "use --backend mpi");
    struct error *error =
        (settings->ports ? take_named : take_usable)(choice, &all, root, settings);
    free(all.ports);
    return error;
}

static struct port port_in_turn(const struct port_choice *choice, size_t turn)
{
    return choice->count ? choice->ports[turn % choice->count] : (struct port){0};
}

struct port_offer {
    enum kind kind;
    struct port_name port;
};

static struct error *disagreement(const struct connection *connection,
                                  const struct port_offer *offers, int other)
{
    struct error *error = fail(CODE_UNSUPPORTED, "these ports cannot talk to each other:");
    for (int i = 0; i <= other; i += other) {
        char *who = job_name_processes(connection->job, &connection->processes[i], 1);
        text_append(&error->message, " %s has %s on %s%s", who, kind_names[offers[i].kind],
                    offers[i].port.text, i ? "." : ", but");
        free(who);
    }
    text_append(&error->message, " Choose with --rdma-port and --gid-index");
    return error;
}

struct error *port_choice_compare(struct connection *connection)
{
    const struct rdma_settings *settings = &connection->settings.rdma;
    struct port_choice choice;
    struct port_offer mine = {.kind = KIND_NONE};
    struct error *error = port_choice_make(&choice, "", settings);
    if (!error) {
        struct port port = port_in_turn(&choice, (size_t)connection->job->host.index);
        mine = (struct port_offer){kind_of(&port), port_name(&port)};
    }
    free(choice.ports);
    struct port_offer *offers = group_all_gather(connection->group, &mine, sizeof mine);
    for (int i = 1; !error && offers[0].kind != KIND_NONE && i < connection->group->size; i++)
        if (offers[i].kind != offers[0].kind && offers[i].kind != KIND_NONE)
            error = disagreement(connection, offers, i);
    free(offers);
    if (!error && mine.kind == KIND_INFINIBAND && settings->traffic_class > 0)
        return fail(CODE_USAGE, "--traffic-class is for RoCE; on InfiniBand use --service-level");
    return error;
}

static void keep_nearest(struct port_choice *choice, const char *bus_id)
{
    struct locality *locality = choice->count > 1 ? locality_load("") : NULL;
    enum nearness best = NEAR_OTHER_NUMA_NODE;
    size_t kept = 0;
    for (size_t i = 0; i < choice->count; i++) {
        enum nearness nearness = locality_between(locality, bus_id, choice->ports[i].bus_id);
        if (nearness < best) {
            best = nearness;
            kept = 0;
        }
        if (nearness == best)
            choice->ports[kept++] = choice->ports[i];
    }
    choice->count = kept;
    locality_free(locality);
}

// How many of the host's earlier ranks choose among the same ports.
static size_t sharers_before(const struct port_choice *choice, const struct group *host)
{
    uint64_t mine = 0;
    for (size_t i = 0; i < choice->count; i++)
        mine = hash_text(mine, port_name(&choice->ports[i]).text);
    uint64_t *all = group_all_gather(host, &mine, sizeof mine);
    size_t sharers = 0;
    for (int i = 0; i < host->index; i++)
        sharers += all[i] == mine;
    free(all);
    return sharers;
}

struct error *port_choice_pick(const struct connection *connection, const char *bus_id,
                               struct port *port)
{
    const struct rdma_settings *settings = &connection->settings.rdma;
    struct port_choice choice;
    struct error *error = port_choice_make(&choice, "", settings);
    if (!error && !settings->ports)
        keep_nearest(&choice, bus_id);
    const struct group *host = &connection->job->host;
    size_t sharers = sharers_before(&choice, host);
    *port = port_in_turn(&choice, settings->ports ? (size_t)host->index : sharers);
    free(choice.ports);
    return error;
}
