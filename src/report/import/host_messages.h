// Lines that many ranks print alike, each kept once with the hosts that printed it.
#ifndef REPORT_IMPORT_HOST_MESSAGES_H
#define REPORT_IMPORT_HOST_MESSAGES_H

#include "report/import/partial_run.h"

enum { MAX_HOST_MESSAGES = 10 };

// Zeroed is empty.
struct host_messages {
    struct host_message {
        char *text;    // the first
        json_t *hosts; // a set
        bool varies;   // later ones had other numbers
    } each[MAX_HOST_MESSAGES];
    size_t count;
};

// Takes over `text`. `host` may be NULL. The first messages are kept, since the rest follow from
// them.
void host_messages_add(struct host_messages *messages, const char *host, char *text);
// Adds a finding for each to the run.
void host_messages_report(const struct host_messages *messages, enum finding_kind kind,
                          struct partial_run *partial);
void host_messages_free(struct host_messages *messages);

#endif
