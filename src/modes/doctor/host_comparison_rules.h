// The respects in which doctor compares hosts.
#ifndef MODES_DOCTOR_HOST_COMPARISON_RULES_H
#define MODES_DOCTOR_HOST_COMPARISON_RULES_H

#include "probe/inventory.h"
#include "records/host_findings.h"

#define NO_PART (-1)

struct host_attribute {
    const char *name;
    const char *unit; // of a figure; NULL where only the number of parts matters

    // Either a figure for each part, where more is better, or NO_PART...
    double (*of_nic)(const struct inventory *host, const struct nic *nic);
    double (*of_gpu)(const struct inventory *host, const struct gpu *gpu);
    // ... or a text to free, which is NULL where the host has no say.
    char *(*of_host)(const struct inventory *host);

    struct finding_spec lower; // also for another text
    struct finding_spec fewer; // without it, only a host's lowest figure is compared
    struct finding_spec down;  // for fewer, where the NIC is there but inactive
    bool minor_beside_rdma;
};

extern const struct host_attribute host_attributes[];
extern const size_t host_attribute_count;

// The most active NVLinks that any of the host's GPUs has.
int max_nvlinks(const struct inventory *host);

#endif
