#include "probe/interfaces.h"

#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "probe/directory.h"
#include "probe/pcie.h"

static long number(const char *folder, const char *name)
{
    return (long)file_peek_number(folder, name, "", 10, 0);
}

static bool is_stacked(const char *folder)
{
    struct directory files = directory_read(folder, ".");
    bool stacked = false;
    for (int i = 0; i < files.count; i++)
        stacked |= strncmp(files.entries[i]->d_name, "lower_", strlen("lower_")) == 0;
    directory_free(&files);
    return stacked;
}

static bool read_interface(struct interface *interface, const char *folder)
{
    if (number(folder, "type") != ARPHRD_ETHER || is_stacked(folder))
        return false;
    bool on_bus = probe_bus_id(folder, interface->bus_id);
    interface->up = number(folder, "carrier") == 1;
    interface->mtu = (int)number(folder, "mtu");
    long mbps = on_bus && interface->up ? number(folder, "speed") : 0;
    interface->gbps = mbps > 0 && mbps < 100000000 ? (double)mbps / 1000 : 0;
    return on_bus || interface->up;
}

struct interface *probe_interfaces(const char *root, size_t *count)
{
    struct interface *interfaces = NULL;
    struct directory names = directory_read(root, "sys/class/net");
    *count = 0;
    for (int i = 0; i < names.count; i++) {
        struct interface interface = {0};
        snprintf(interface.name, sizeof interface.name, "%.15s", names.entries[i]->d_name);
        char *folder = text_format("%s/sys/class/net/%s", root, interface.name);
        if (read_interface(&interface, folder))
            APPEND(interfaces, *count, interface);
        free(folder);
    }
    directory_free(&names);
    return interfaces;
}
