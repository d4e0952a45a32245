#include "probe/port_events.h"

struct port_events *port_events_open(const char *root, const struct nic *nic)
{
    (void)root, (void)nic;
    return NULL;
}

struct port_event_counts port_events_take(struct port_events *events)
{
    (void)events;
    return (struct port_event_counts){0};
}

void port_events_close(struct port_events *events)
{
    (void)events;
}
