#include <stdlib.h>

#include "base/alloc.h"
#include "job/gather_unique.h"
#include "job/job.h"

static char *describe(const struct job *job, const struct unique_texts *unique, enum code code)
{
    enum { MESSAGES_SHOWN = 8 };
    char *text = text_format("%s", "");
    for (size_t i = 0; i < unique->count && i < MESSAGES_SHOWN; i++) {
        const struct unique_text *entry = &unique->entries[i];
        // A mistake or a verdict that all processes share is not any host's.
        if (entry->count == (size_t)job->world.size &&
            (code == CODE_USAGE || code >= CODE_FAILED)) {
            text_append(&text, "%s", entry->text);
            continue;
        }
        char *who = job_name_processes(job, entry->processes, entry->count);
        text_append(&text, "%s%s: %s", i ? "\n" : "", who, entry->text);
        free(who);
    }
    if (unique->count > MESSAGES_SHOWN)
        text_append(&text, "\nand %zu other errors", unique->count - MESSAGES_SHOWN);
    return text;
}

struct error *job_agree(const struct job *job, struct error *mine)
{
    if (mine && mine->agreed)
        return mine;
    enum code code =
        (enum code)group_combine_integer(&job->world, COMBINE_MAX, mine ? mine->code : 0);
    if (code == CODE_PASSED)
        return mine;
    const char *message = mine ? mine->message : NULL;
    struct unique_texts unique = gather_unique(&job->world, &message, mine ? 1 : 0);
    char *text = describe(job, &unique, code);
    struct error *error = error_agreed(fail(code, "%s", text));
    free(text);
    unique_texts_free(&unique);
    error_free(mine);
    return error;
}
