#include "probe/link_monitor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"
#include "probe/inventory.h"
#include "probe/nic_counters.h"
#include "probe/port_events.h"
#include "probe/ports.h"

// An interface with less than this part of the busiest link's traffic serves something else.
enum { IDLE_PART = 50 };

// A RoCE port has counters in both places.
enum source { OWN, NETDEV, SOURCE_COUNT };

struct link {
    struct nic nic;
    char netdev[16];
    struct nic_counters counters[SOURCE_COUNT];
    struct port_events *events; // or NULL
    uint64_t bytes;             // this and the rest since the start
    uint64_t downs[SOURCE_COUNT], down_events, flaps;
};

// A host's end of a container's veth.
static bool is_bridged_veth(const char *root, const struct nic *nic)
{
    char text[16];
    return !*nic->bus_id &&
           file_peek(text, sizeof text, "%s/sys/class/net/%s/brport/state", root, nic->device) &&
           !file_peek(text, sizeof text, "%s/sys/class/net/%s/device/uevent", root, nic->device);
}

static bool may_be_fabric(const char *root, const struct fabric_nics *fabric, const struct nic *nic)
{
    if (!nic->active)
        return false;
    if (fabric->nics == 0)
        return !is_bridged_veth(root, nic);
    // A port in software has no rate, and runs on the interfaces.
    return fabric_has(fabric, nic) || (nic_is_rdma(nic) && !fabric->rdma);
}

static bool is_under_a_port(const struct link_monitor *monitor, const struct nic *nic)
{
    for (size_t i = 0; i < monitor->count; i++)
        if (strcmp(monitor->links[i].netdev, nic->device) == 0)
            return true;
    return false;
}

static void open_netdev(struct link *link, const char *root, const struct port *port)
{
    struct nic interface = {.kind = NIC_ETHERNET};
    snprintf(link->netdev, sizeof link->netdev, "%s", port->netdev);
    snprintf(interface.device, sizeof interface.device, "%s", port->netdev);
    link->counters[NETDEV] = counters_open(root, &interface, COUNTER_ALL);
}

static struct link open_link(const char *root, const struct nic *nic, const struct port *ports,
                             size_t port_count)
{
    struct link link = {.nic = *nic,
                        .counters[OWN] = counters_open(root, nic, COUNTER_ALL),
                        .events = nic_is_rdma(nic) ? port_events_open(root, nic) : NULL};
    for (size_t i = 0; i < port_count; i++)
        if (ports[i].ethernet && *ports[i].netdev && ports[i].number == nic->port &&
            strcmp(ports[i].device, nic->device) == 0)
            open_netdev(&link, root, &ports[i]);
    return link;
}

static void note_saturated(char **text, const struct link *link)
{
    const struct nic_counters *counters = &link->counters[OWN];
    for (size_t i = 0; i < counters->count; i++)
        if (counters->each[i].state == COUNTER_SATURATED &&
            !(counters->each[i].kind & (COUNTER_SENT | COUNTER_RECEIVED)))
            text_append(text, "%s%s of %s", *text ? ", " : "", counters->each[i].name,
                        nic_name(&link->nic).text);
}

struct link_monitor link_monitor_open(const char *root, bool alone)
{
    struct link_monitor monitor = {0};
    struct inventory *host = probe_inventory(root, false);
    struct fabric_nics fabric = inventory_fabric(host);
    size_t port_count;
    struct port *ports = probe_ports(*root ? root : "/", &port_count);
    for (const struct nic *nic = host->nics; nic < host->nics + host->nic_count; nic++) {
        if (!may_be_fabric(root, &fabric, nic) ||
            (!nic_is_rdma(nic) && (alone || is_under_a_port(&monitor, nic))))
            continue;
        APPEND(monitor.links, monitor.count, open_link(root, nic, ports, port_count));
        note_saturated(&monitor.saturated, &monitor.links[monitor.count - 1]);
    }
    free(ports);
    free(host);
    return monitor;
}

static void read_counters(struct link *link)
{
    uint64_t bytes = 0;
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        struct nic_counters *counters = &link->counters[source];
        counters_sample(counters);
        link->downs[source] += counters_sum(counters, COUNTER_LINK_DOWN).change;
        bytes = max_size(bytes, counters_sum(counters, COUNTER_SENT).change +
                                    counters_sum(counters, COUNTER_RECEIVED).change);
    }
    link->bytes += bytes;
}

static void report_counter(const struct counter *counter, struct readings *readings)
{
    bool downs = counter->kind == COUNTER_LINK_DOWN;
    enum health_counter which = downs ? HEALTH_FLAP : health_counter_of_file(counter->name);
    if (which == HEALTH_COUNT)
        return;
    readings_add(readings, which, downs ? 0 : counter->change);
    if (counter->state == COUNTER_RESET || counter->state == COUNTER_SATURATED)
        readings->of[which].state = READING_AT_LEAST;
}

static void report(struct link *link, struct readings *readings)
{
    if (link->events) {
        struct port_event_counts events = port_events_take(link->events);
        link->down_events += events.downs;
        readings_add(readings, HEALTH_DEVICE_FATAL, events.fatal);
        readings_add(readings, HEALTH_FABRIC_CHANGE, events.changes);
        readings_add(readings, HEALTH_FLAP, 0);
    }
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        for (size_t i = 0; i < link->counters[source].count; i++)
            report_counter(&link->counters[source].each[i], readings);
    // The sources of one flap may show it in different samples, so compare their totals.
    uint64_t flaps = max_size(link->down_events, max_size(link->downs[OWN], link->downs[NETDEV]));
    readings->of[HEALTH_FLAP].change = flaps - link->flaps;
    link->flaps = flaps;
}

void link_monitor_sample(struct link_monitor *monitor, struct readings *readings)
{
    uint64_t busiest = 0;
    for (size_t i = 0; i < monitor->count; i++) {
        read_counters(&monitor->links[i]);
        busiest = max_size(busiest, monitor->links[i].bytes);
    }
    for (size_t i = 0; i < monitor->count; i++) {
        struct link *link = &monitor->links[i];
        snprintf(readings[i].device, sizeof readings[i].device, "%s", nic_name(&link->nic).text);
        if (nic_is_rdma(&link->nic) || link->bytes >= busiest / IDLE_PART)
            report(link, &readings[i]);
    }
}

void link_monitor_close(struct link_monitor *monitor)
{
    for (size_t i = 0; i < monitor->count; i++) {
        struct link *link = &monitor->links[i];
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            counters_close(&link->counters[source]);
        if (link->events)
            port_events_close(link->events);
    }
    free(monitor->links);
    free(monitor->saturated);
}
