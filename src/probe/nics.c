#include "probe/nics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "probe/ports.h"

static void from_port(struct nic *nic, const struct port *port)
{
    snprintf(nic->device, sizeof nic->device, "%s", port->device);
    snprintf(nic->state, sizeof nic->state, port->active ? "%s" : "%s/%s", port->state,
             port->physical_state);
    snprintf(nic->firmware, sizeof nic->firmware, "%s", port->firmware);
    snprintf(nic->bus_id, sizeof nic->bus_id, "%s", port->bus_id);
    nic->port = port->number;
    nic->kind = port->ethernet ? NIC_ROCE : NIC_INFINIBAND;
    nic->active = port->active;
    nic->gid_index = port->ethernet ? port->gid_index : -1;
    nic->mtu = port->active ? port->mtu : 0;
    if (port->active && *port->bus_id) {
        nic->gbps = port->gbps;
        nic->lanes = port->ethernet ? 0 : port->lanes;
    }
}

void nic_from_interface(struct nic *nic, const struct interface *interface)
{
    snprintf(nic->device, sizeof nic->device, "%s", interface->name);
    snprintf(nic->state, sizeof nic->state, "%s", interface->up ? "UP" : "DOWN");
    snprintf(nic->bus_id, sizeof nic->bus_id, "%s", interface->bus_id);
    nic->kind = NIC_ETHERNET;
    nic->active = interface->up;
    nic->gbps = interface->gbps;
    nic->mtu = interface->up ? interface->mtu : 0;
    nic->gid_index = -1;
}

static bool belongs_to_port(const struct interface *interface, const struct port *ports,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ports[i].ethernet && *ports[i].bus_id &&
            strcmp(ports[i].bus_id, interface->bus_id) == 0)
            return true;
    return false;
}

struct nic *probe_nics(const char *root, bool thorough, size_t *count)
{
    size_t port_count, interface_count;
    // Under any root but "", probe_ports keeps to sysfs.
    struct port *ports = probe_ports(thorough || *root ? root : "/", &port_count);
    struct interface *interfaces = probe_interfaces(root, &interface_count);
    struct nic *nics = NEW(struct nic, port_count + interface_count);
    *count = 0;
    for (size_t i = 0; i < port_count; i++)
        from_port(&nics[(*count)++], &ports[i]);
    // Virtual interfaces come and go with containers, so they count only where nothing else does.
    bool has_hardware = false;
    for (size_t i = 0; i < interface_count; i++)
        has_hardware |= interfaces[i].up && *interfaces[i].bus_id;
    for (size_t i = 0; i < interface_count; i++)
        if (*interfaces[i].bus_id ? !belongs_to_port(&interfaces[i], ports, port_count)
                                  : !has_hardware)
            nic_from_interface(&nics[(*count)++], &interfaces[i]);
    free(interfaces);
    free(ports);
    return nics;
}

struct nic_name nic_name(const struct nic *nic)
{
    struct nic_name name;
    snprintf(name.text, sizeof name.text, nic->port > 1 ? "%s:%d" : "%s", nic->device, nic->port);
    return name;
}
