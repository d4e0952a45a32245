// UCC, loaded at run time, and a rank's place in a UCC team.
#ifndef BACKENDS_UCC_LIBRARY_H
#define BACKENDS_UCC_LIBRARY_H

#include <ucc/api/ucc.h>

#include "backends/backend.h"

// clang-format off
#define UCC_FUNCTIONS(X) \
    X(get_version_string) X(status_string) X(lib_config_read) X(lib_config_release) \
    X(init_version) X(finalize) X(context_config_read) X(context_config_release) \
    X(context_create) X(context_progress) X(context_destroy) X(team_create_post) \
    X(team_create_test) X(team_destroy) X(collective_init) X(collective_post) \
    X(collective_finalize)
// clang-format on

#define UCC_POINTER(name) __typeof__(ucc_##name) *(name);
struct ucc_functions {
    UCC_FUNCTIONS(UCC_POINTER)
};

struct ucc_member {
    struct ucc_functions ucc;
    ucc_lib_h library;
    ucc_context_h context;
    ucc_team_h team;

    ucc_coll_args_t arguments; // of the prepared operation, less its buffers
    uint64_t *table;           // counts and displacements, where the operation has them
    ucc_coll_req_h *requests;  // for a stage of transfers
    bool is_started;           // by ucc_start, and the first request is still open
};

struct error *ucc_find(struct ucc_functions *ucc);

// NULL for UCC_OK.
struct error *ucc_error(const struct ucc_member *member, const char *call, ucc_status_t status);

const char *ucc_unsupported(const struct endpoint *endpoint, enum primitive primitive,
                            enum vf_type type, enum vf_op op);
enum in_place ucc_in_place(enum primitive primitive);
struct error *ucc_prepare(const struct endpoints *endpoints);
struct error *ucc_launch(const struct endpoints *endpoints, size_t slot);
struct error *ucc_start(const struct endpoints *endpoints);
struct error *ucc_test(const struct endpoints *endpoints, bool *ended);

#endif
