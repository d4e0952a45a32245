// A device's PCIe link. `root` goes before /sys, and is "" for this host.
#ifndef PROBE_PCIE_H
#define PROBE_PCIE_H

#include "records/run_record.h"

// The device's own link; but the width of a narrowed link further up, if that leaves it less.
struct pcie_link probe_pcie_link(const char *root, const char *bus_id);

// Of the device behind a NIC's `folder` in /sys/class. False if it is not on the PCI bus.
bool probe_bus_id(const char *folder, char bus_id[static 16]);

#endif
