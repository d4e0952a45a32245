// Times UCC's collectives, each from its creation to its release, as ucc_perftest does.
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/ucc/library.h"
#include "base/alloc.h"

// MPI may bring an older UCX of the same name. Whichever is loaded first serves both, and only the
// newer one suits both. `load` reports any failure.
static void before_mpi(void)
{
    struct ucc_functions ucc;
    error_free(ucc_find(&ucc));
}

static struct error *load(const struct memory *memory, struct backend_settings *settings,
                          struct library *library)
{
    (void)memory, (void)settings;
    struct ucc_functions ucc;
    TRY(ucc_find(&ucc));
    snprintf(library->version, sizeof library->version, "%s", ucc.get_version_string());
    snprintf(library->banner, sizeof library->banner, "ucc-library=%.100s", library->version);
    return NULL;
}

// UCC's start-up traffic. It has ended when this returns, so there is no request to test or free.
static ucc_status_t exchange(void *mine, void *all, size_t bytes, void *context, void **request)
{
    const struct group *group = context;
    void *gathered = group_all_gather(group, mine, bytes);
    memcpy(all, gathered, bytes * (size_t)group->size);
    free(gathered);
    *request = context;
    return UCC_OK;
}

static ucc_status_t has_ended(void *request)
{
    (void)request;
    return UCC_OK;
}

static struct error *open_context(struct ucc_member *member, ucc_oob_coll_t control)
{
    const struct ucc_functions *ucc = &member->ucc;
    ucc_lib_config_h library_config;
    TRY(ucc_error(member, "ucc_lib_config_read",
                  ucc->lib_config_read(NULL, NULL, &library_config)));
    ucc_lib_params_t library = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                                .thread_mode = UCC_THREAD_SINGLE};
    ucc_status_t status =
        ucc->init_version(UCC_API_MAJOR, UCC_API_MINOR, &library, library_config, &member->library);
    ucc->lib_config_release(library_config);
    TRY(ucc_error(member, "ucc_init", status));

    ucc_context_config_h context_config;
    TRY(ucc_error(member, "ucc_context_config_read",
                  ucc->context_config_read(member->library, NULL, &context_config)));
    ucc_context_params_t context = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = control};
    status = ucc->context_create(member->library, &context, context_config, &member->context);
    ucc->context_config_release(context_config);
    return ucc_error(member, "ucc_context_create", status);
}

static struct error *connect_endpoints(const struct endpoints *endpoints,
                                       const struct connection *connection)
{
    struct endpoint *endpoint = endpoints->each;
    struct ucc_member *member = endpoint->state = NEW(struct ucc_member, 1);
    ucc_oob_coll_t control = {.allgather = exchange,
                              .req_test = has_ended,
                              .req_free = has_ended,
                              .coll_info = (void *)connection->group,
                              .n_oob_eps = (uint32_t)endpoint->ranks,
                              .oob_ep = (uint32_t)endpoint->rank};
    TRY(ucc_find(&member->ucc));
    TRY(endpoint->device->memory->select(endpoint->device));
    TRY(open_context(member, control));

    ucc_team_params_t team = {.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                      UCC_TEAM_PARAM_FIELD_OOB,
                              .ep = (uint64_t)endpoint->rank,
                              .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
                              .oob = control};
    ucc_status_t status = member->ucc.team_create_post(&member->context, 1, &team, &member->team);
    TRY(ucc_error(member, "ucc_team_create_post", status));
    while ((status = member->ucc.team_create_test(member->team)) == UCC_INPROGRESS) {
        member->ucc.context_progress(member->context);
        sched_yield();
    }
    return ucc_error(member, "ucc_team_create_test", status);
}

static struct error *disconnect(const struct endpoints *endpoints)
{
    struct ucc_member *member = endpoints->each->state;
    ucc_status_t status;
    do
        status = member->ucc.team_destroy(member->team);
    while (status == UCC_INPROGRESS);
    TRY(ucc_error(member, "ucc_team_destroy", status));
    TRY(ucc_error(member, "ucc_context_destroy", member->ucc.context_destroy(member->context)));
    TRY(ucc_error(member, "ucc_finalize", member->ucc.finalize(member->library)));
    free(member->table);
    free(member->requests);
    free(member);
    return NULL;
}

const struct backend ucc_backend = {
    .name = "ucc",
    .before_mpi = before_mpi,
    .load = load,
    .unsupported = ucc_unsupported,
    .in_place = ucc_in_place,
    .connect = connect_endpoints,
    .disconnect = disconnect,
    .prepare = ucc_prepare,
    .launch = ucc_launch,
    .start = ucc_start,
    .test = ucc_test,
};
