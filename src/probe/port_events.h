// An RDMA port's asynchronous events. They reach every process that has the device open, so this
// works beside any library; events of a queue reach only its owner.
#ifndef PROBE_PORT_EVENTS_H
#define PROBE_PORT_EVENTS_H

#include "probe/nics.h"

struct port_events;

struct port_event_counts {
    uint64_t downs, fatal;
    uint64_t changes; // of its addresses, partitions or subnet manager
};

// NULL without libibverbs, if the device cannot be opened, and under any root but "".
struct port_events *port_events_open(const char *root, const struct nic *nic);
// Those since the last call. Does not wait.
struct port_event_counts port_events_take(struct port_events *events);
void port_events_close(struct port_events *events);

#endif
