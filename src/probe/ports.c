#include "probe/ports.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "probe/directory.h"
#include "probe/pcie.h"

#define DEVICES "sys/class/infiniband"
#define BEST_MERIT 4

// From a file like "4: ACTIVE".
static void read_state(char *state, size_t size, const char *folder, const char *name)
{
    char text[64];
    file_peek(text, sizeof text, "%s/%s", folder, name);
    const char *word = text + strspn(text, "0123456789: ");
    snprintf(state, size, "%.*s", (int)size - 1, word);
}

// Before EDR, InfiniBand's rates include the line code. Ethernet only borrows their names.
static double payload_share(const char *speed)
{
    if (strcmp(speed, "FDR") == 0)
        return 14.0625 / 14 * 64 / 66;
    bool coded_8b10b = !*speed || strcmp(speed, "SDR") == 0 || strcmp(speed, "DDR") == 0 ||
                       strcmp(speed, "QDR") == 0;
    return coded_8b10b ? 0.8 : 1;
}

// From a file like "400 Gb/sec (4X NDR)". Old kernels leave out the name SDR.
static void read_rate(struct port *port, const char *folder)
{
    char text[64], speed[16] = "";
    file_peek(text, sizeof text, "%s/rate", folder);
    double gbps = strtod(text, NULL);
    const char *detail = strchr(text, '(');
    if (!detail || !(gbps > 0 && gbps < 1e6))
        return;
    char *rest;
    port->lanes = (int)strtol(detail + 1, &rest, 10);
    sscanf(rest, "X %15[A-Z0-9]", speed);
    port->gbps = port->ethernet ? gbps : gbps * payload_share(speed);
}

// Higher is better, and 0 is an empty slot. A link-local address crosses no router.
static int gid_merit(const struct in6_addr *gid)
{
    if (gid->s6_addr32[2] == 0 && gid->s6_addr32[3] == 0)
        return 0;
    if (IN6_IS_ADDR_V4MAPPED(gid))
        return gid->s6_addr[12] == 169 && gid->s6_addr[13] == 254 ? 2 : BEST_MERIT;
    return IN6_IS_ADDR_LINKLOCAL(gid) ? 1 : 3;
}

// Returns the GID's merit, or 0 and leaves the port as it is.
static int take_gid(struct port *port, const char *folder, int index)
{
    char text[64];
    struct in6_addr gid;
    if (port->ethernet && !(file_peek(text, sizeof text, "%s/gid_attrs/types/%d", folder, index) &&
                            strcmp(text, "RoCE v2") == 0))
        return 0;
    if (!file_peek(text, sizeof text, "%s/gids/%d", folder, index) ||
        inet_pton(AF_INET6, text, &gid) != 1 || gid_merit(&gid) == 0)
        return 0;
    port->gid_index = index;
    inet_ntop(AF_INET6, &gid, port->gid, sizeof port->gid);
    file_peek(port->netdev, sizeof port->netdev, "%s/gid_attrs/ndevs/%d", folder, index);
    return gid_merit(&gid);
}

static void choose_roce_gid(struct port *port, const char *folder)
{
    struct directory slots = directory_read(folder, "gids");
    port->gid_index = -1;
    file_peek(port->netdev, sizeof port->netdev, "%s/gid_attrs/ndevs/0", folder);
    for (int i = 0, best = 0; i < slots.count && best < BEST_MERIT; i++) {
        struct port trial = *port;
        int merit = take_gid(&trial, folder, (int)strtol(slots.entries[i]->d_name, NULL, 10));
        if (merit > best) {
            best = merit;
            *port = trial;
        }
    }
    directory_free(&slots);
}

static char *folder_of(const struct port *port, const char *root)
{
    return text_format("%s/" DEVICES "/%s/ports/%d", root, port->device, port->number);
}

bool port_take_gid(struct port *port, const char *root, int index)
{
    char *folder = folder_of(port, root);
    // An address vector has 8 bits for the index.
    bool taken = index <= UINT8_MAX && take_gid(port, folder, index) > 0;
    free(folder);
    return taken;
}

struct port_name port_name(const struct port *port)
{
    struct port_name name;
    snprintf(name.text, sizeof name.text, "%.31s:%d", port->device, (uint8_t)port->number);
    return name;
}

static void read_port(struct port *port, const char *folder)
{
    char layer[32];
    read_state(port->state, sizeof port->state, folder, "state");
    read_state(port->physical_state, sizeof port->physical_state, folder, "phys_state");
    port->active = strcmp(port->state, "ACTIVE") == 0;
    file_peek(layer, sizeof layer, "%s/link_layer", folder);
    port->ethernet = strcmp(layer, "Ethernet") == 0;
    read_rate(port, folder);
    if (port->ethernet)
        choose_roce_gid(port, folder);
    else
        take_gid(port, folder, 0);
}

// Soft-RoCE has a `parent` file, and on old kernels poses as that interface's PCI device.
static void read_bus_id(struct port *port, const char *folder)
{
    char text[32];
    if (!file_peek(text, sizeof text, "%s/parent", folder))
        probe_bus_id(folder, port->bus_id);
}

static void add_device(struct port **ports, size_t *count, const char *root, const char *name)
{
    char *folder = text_format("%s/" DEVICES "/%s", root, name);
    struct port device = {0};
    snprintf(device.device, sizeof device.device, "%.31s", name);
    file_peek(device.firmware, sizeof device.firmware, "%s/fw_ver", folder);
    read_bus_id(&device, folder);
    struct directory numbers = directory_read(folder, "ports");
    for (int i = 0; i < numbers.count; i++) {
        struct port port = device;
        port.number = (int)strtol(numbers.entries[i]->d_name, NULL, 10);
        char *port_folder = folder_of(&port, root);
        read_port(&port, port_folder);
        APPEND(*ports, *count, port);
        free(port_folder);
    }
    directory_free(&numbers);
    free(folder);
}

struct port *probe_ports(const char *root, size_t *count)
{
    struct port *ports = NULL;
    struct directory devices = directory_read(root, DEVICES);
    *count = 0;
    for (int i = 0; i < devices.count; i++)
        add_device(&ports, count, root, devices.entries[i]->d_name);
    directory_free(&devices);
    if (*count > 0 && !*root)
        ports_ask_library(ports, *count);
    return ports;
}
