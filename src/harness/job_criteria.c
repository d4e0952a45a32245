#include "harness/job_criteria.h"

#include <stdlib.h>

#include "base/alloc.h"

struct error *criteria_share(struct criteria *criteria, const struct session *session)
{
    const char *path = session->options->criteria_path;
    char *text;
    *criteria = (struct criteria){0};
    TRY(session_read_text(session, path, CRITERIA_MAX_FILE, &text));
    struct error *error = text ? criteria_parse(criteria, text) : NULL;
    free(text);
    return session_agree(session, error_context(error, "%s", path ? path : "the criteria"));
}

struct run_facts session_facts(const struct session *session, const struct result *results,
                               size_t result_count)
{
    const struct inventories *inventories = &session->inventories;
    struct run_facts facts = {.backend = session->backend->name,
                              .ranks = (size_t)session_total_ranks(session),
                              .hosts = NEW(struct host_facts, inventories->count),
                              .host_count = inventories->count,
                              .results = results,
                              .result_count = result_count};
    for (size_t i = 0; i < inventories->count; i++) {
        struct fabric_nics fabric = inventory_fabric(inventories->hosts[i]);
        facts.hosts[i] = (struct host_facts){
            inventories->names[i], inventories->hosts[i]->gpu_count, fabric.nics, fabric.gbps};
    }
    return facts;
}
