#include "probe/port_events.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "probe/verbs/library.h"

enum { MAX_AT_ONCE = 1024 };

struct port_events {
    struct ibv_context *context;
    int port;
};

struct port_events *port_events_open(const char *root, const struct nic *nic)
{
    struct ibv_context *context = *root ? NULL : verbs_open_device(nic->device);
    if (!context)
        return NULL;
    if (fcntl(context->async_fd, F_SETFL, fcntl(context->async_fd, F_GETFL) | O_NONBLOCK) != 0) {
        ibv_close_device(context);
        return NULL;
    }
    struct port_events *events = NEW(struct port_events, 1);
    *events = (struct port_events){.context = context, .port = nic->port};
    return events;
}

static void count(struct port_event_counts *counts, const struct ibv_async_event *event, int port)
{
    switch (event->event_type) {
    case IBV_EVENT_DEVICE_FATAL:
        counts->fatal++;
        break;
    case IBV_EVENT_PORT_ERR:
        counts->downs += event->element.port_num == port;
        break;
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_GID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
    case IBV_EVENT_SM_CHANGE:
    case IBV_EVENT_CLIENT_REREGISTER:
        counts->changes += event->element.port_num == port;
        break;
    default:
        break;
    }
}

struct port_event_counts port_events_take(struct port_events *events)
{
    struct port_event_counts counts = {0};
    struct ibv_async_event event;
    for (int i = 0; i < MAX_AT_ONCE && ibv_get_async_event(events->context, &event) == 0; i++) {
        count(&counts, &event, events->port);
        ibv_ack_async_event(&event);
    }
    return counts;
}

void port_events_close(struct port_events *events)
{
    ibv_close_device(events->context);
    free(events);
}
