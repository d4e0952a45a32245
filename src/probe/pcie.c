#include "probe/pcie.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

// From "16" or "32.0 GT/s PCIe". A device that does not answer reads as all ones.
static double figure(const char *folder, const char *name, double highest)
{
    char text[32];
    file_peek(text, sizeof text, "%s/%s", folder, name);
    double value = strtod(text, NULL);
    return value > 0 && value <= highest ? value : 0;
}

// A virtual machine shows no real port above the device, and then the best is unknown: the slot
// may be narrower than the card.
static double best(const char *folder, const char *name, double highest)
{
    char *above = text_format("%s/..", folder);
    double value = fmin(figure(folder, name, highest), figure(above, name, highest));
    free(above);
    return value;
}

static struct pcie_link read_link(const char *folder)
{
    enum { WIDEST = 32, FASTEST = 1024 };
    return (struct pcie_link){.width = (int)figure(folder, "current_link_width", WIDEST),
                              .best_width = (int)best(folder, "max_link_width", WIDEST),
                              .speed = figure(folder, "current_link_speed", FASTEST),
                              .best_speed = best(folder, "max_link_speed", FASTEST)};
}

struct pcie_link probe_pcie_link(const char *root, const char *bus_id)
{
    enum { DEEPEST = 8 };
    if (!*bus_id)
        return (struct pcie_link){0};
    char *folder = text_format("%s/sys/bus/pci/devices/%s", root, bus_id);
    struct pcie_link link = read_link(folder);
    for (int depth = 0; depth < DEEPEST; depth++) {
        text_append(&folder, "/../.."); // past a switch's downstream port, to its upstream port
        struct pcie_link above = read_link(folder);
        if (above.width == 0)
            break;
        if (above.width < above.best_width && above.width < link.width)
            link.width = above.width;
    }
    free(folder);
    return link;
}

bool probe_bus_id(const char *folder, char bus_id[static 16])
{
    char text[1024];
    file_peek(text, sizeof text, "%s/device/uevent", folder);
    const char *line = strstr(text, "PCI_SLOT_NAME=");
    return line && sscanf(line, "PCI_SLOT_NAME=%15s", bus_id) == 1;
}
