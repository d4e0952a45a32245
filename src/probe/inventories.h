// The inventories of a job's hosts, and their description with like hosts together.
#ifndef PROBE_INVENTORIES_H
#define PROBE_INVENTORIES_H

#include "probe/inventory.h"
#include "records/records.h"

struct inventories {
    size_t count;
    const char **names;
    const struct inventory **hosts; // identical hosts may share one
    void *storage;
};

void inventories_free(struct inventories *inventories);

// The run record's `inventory`: an array with an object for each kind of host, commonest first.
json_t *inventories_to_json(const struct inventories *inventories);

#endif
