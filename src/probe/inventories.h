// The inventories of a job's hosts, and their description with like hosts together.
#ifndef PROBE_INVENTORIES_H
#define PROBE_INVENTORIES_H

#include "probe/inventory.h"
#include "records/run_record.h"

struct inventories {
    size_t count;
    const char **names;
    const struct inventory **hosts; // identical hosts may share one
    void *storage;
};

void inventories_free(struct inventories *inventories);

// The run record's `inventory`. Free it as a host_kinds_type.
struct host_kinds inventories_by_kind(const struct inventories *inventories);

#endif
