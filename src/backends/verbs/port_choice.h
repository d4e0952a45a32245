// Which RDMA port a rank uses.
#ifndef BACKENDS_VERBS_PORT_CHOICE_H
#define BACKENDS_VERBS_PORT_CHOICE_H

#include "backends/backend.h"
#include "probe/ports.h"

// The ports that the settings name, in their order, or else the host's usable ones that are of the
// same kind as its fastest. Never empty without an error.
struct port_choice {
    struct port *ports; // the caller frees them, also after an error
    size_t count;
};

// `root` is "" for this host.
struct error *port_choice_make(struct port_choice *choice, const char *root,
                               const struct rdma_settings *settings);

// Collective over the group: refuses ports that cannot talk to each other.
struct error *port_choice_compare(struct connection *connection);

// Collective over the host. `bus_id` is the rank's GPU, or empty.
struct error *port_choice_pick(const struct connection *connection, const char *bus_id,
                               struct port *port);

#endif
