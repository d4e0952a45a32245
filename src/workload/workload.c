#include "workload/workload.h"

#include <stdlib.h>

#include "workload/simai.h"

struct error *workload_parse(struct workload *workload, char *text, const char *path,
                             const struct workload_terms *terms)
{
    *workload = (struct workload){.format = "SimAI text", .text = text};
    struct builder builder = {.workload = workload, .terms = terms, .path = path, .rest = text};
    TRY(simai_parse(&builder));
    return finish_actions(&builder);
}

void workload_free(struct workload *workload)
{
    for (size_t i = 0; i < workload->note_count; i++)
        free(workload->notes[i]);
    free(workload->notes);
    free(workload->actions);
    free(workload->text);
    *workload = (struct workload){0};
}
