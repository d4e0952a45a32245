// A device's PCIe link. `root` goes before /sys, and is "" for this host.
#ifndef PROBE_PCIE_H
#define PROBE_PCIE_H

// "Best" is what both ends can do, so a card in a narrower slot is at its best. 0 is unknown.
struct pcie_link {
    int width, best_width;
    double speed, best_speed; // GT/s for each lane
};

// The device's own link; but the width of a narrowed link further up, if that leaves it less.
struct pcie_link probe_pcie_link(const char *root, const char *bus_id);

#endif
