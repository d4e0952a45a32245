#include "report/import/host_messages.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"

#define DIGITS "0123456789"
enum { RANGES_SHOWN = 6, MAX_HOSTS = 1 << 17 };

static bool differ_only_in_numbers(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

void host_messages_add(struct host_messages *messages, const char *host, char *text)
{
    struct host_message *message = messages->each, *end = message + messages->count;
    while (message < end && !differ_only_in_numbers(message->text, text))
        message++;
    if (message < messages->each + MAX_HOST_MESSAGES) {
        if (message == end) {
            *message = (struct host_message){text_copy(text), json_object(), false};
            messages->count++;
        }
        message->varies |= strcmp(message->text, text) != 0;
        if (host && json_object_size(message->hosts) < MAX_HOSTS)
            json_object_set_new_nocheck(message->hosts, host, json_true());
    }
    free(text);
}

static struct finding finding_of(const struct host_message *message, enum finding_kind kind)
{
    const char *host, **hosts = NEW(const char *, json_object_size(message->hosts));
    size_t count = 0;
    json_t *unused;
    json_object_foreach (message->hosts, host, unused)
        hosts[count++] = host;
    char *names = count ? host_ranges(hosts, count, RANGES_SHOWN) : NULL;
    struct finding finding =
        finding_new(kind, "%s%s%s%s", names ? names : "", names ? ": " : "", message->text,
                    message->varies ? " (also with other numbers)" : "");
    finding.host = count == 1 ? hosts[0] : NULL;
    free(names);
    free(hosts);
    return finding;
}

void host_messages_report(const struct host_messages *messages, enum finding_kind kind,
                          struct partial_run *partial)
{
    for (size_t i = 0; i < messages->count; i++)
        partial_run_add_finding(partial, finding_of(&messages->each[i], kind));
}

void host_messages_free(struct host_messages *messages)
{
    for (size_t i = 0; i < messages->count; i++) {
        free(messages->each[i].text);
        json_decref(messages->each[i].hosts);
    }
}
