#include "modes/replay/workload/workload.h"

#include <stdlib.h>
#include <string.h>

#include "modes/replay/workload/aicb.h"
#include "modes/replay/workload/simai.h"

// Text copied from a web page has no-break spaces.
static void use_plain_spaces(char *text)
{
    for (char *space = text; (space = strstr(space, "\xc2\xa0"));)
        space[0] = space[1] = ' ';
}

struct error *workload_parse(struct workload *workload, char *text, const char *path,
                             const struct workload_params *params)
{
    use_plain_spaces(text);
    bool is_csv = !simai_recognises(text) && aicb_recognises(text);
    *workload = (struct workload){.format = is_csv ? "AICB CSV" : "SimAI text", .text = text};
    struct builder builder = {.workload = workload, .params = params, .path = path, .rest = text};
    TRY(is_csv ? aicb_parse(&builder) : simai_parse(&builder));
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
