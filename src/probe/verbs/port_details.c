// What sysfs does not tell about a port.
#include <string.h>

#include "base/library.h"
#include "probe/ports.h"
#include "probe/verbs/library.h"

static void ask_device(struct ibv_device *device, struct port *ports, size_t count)
{
    struct ibv_context *context = ibv_open_device(device);
    if (!context)
        return;
    for (struct port *port = ports; port < ports + count; port++) {
        struct ibv_port_attr attributes;
        if (strcmp(port->device, ibv_get_device_name(device)) != 0 ||
            ibv_query_port(context, (uint8_t)port->number, &attributes) != 0)
            continue;
        port->closed = false;
        if (attributes.active_mtu >= IBV_MTU_256 && attributes.active_mtu <= IBV_MTU_4096)
            port->mtu = 128 << attributes.active_mtu;
    }
    ibv_close_device(context);
}

void ports_ask_library(struct port *ports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ports[i].closed = true;
    struct ibv_device **devices =
        library_is_loaded(load_verbs()) ? ibv_get_device_list(NULL) : NULL;
    if (!devices)
        return;
    for (struct ibv_device **device = devices; *device; device++)
        ask_device(*device, ports, count);
    ibv_free_device_list(devices);
}
