// NCCL as a back end: what its version allows, and its allocator. See doc/nccl.md.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/nccl/communicator.h"
#include "backends/nccl/config.h"
#include "backends/nccl/known_faults.h"
#include "backends/nccl/operations.h"

static void add_notice(struct library *library, const char *notice)
{
    size_t used = strlen(library->notices);
    snprintf(library->notices + used, sizeof library->notices - used, "%s\n", notice);
}

static void lower_settings(struct backend_settings *settings, struct library *library)
{
    if (settings->registration != REGISTER_NONE && nccl.version < SINCE_REGISTRATION) {
        settings->registration = REGISTER_NONE;
        add_notice(library, "Buffer registration needs NCCL 2.19: -R is ignored");
    } else if (settings->registration == REGISTER_WINDOWS && nccl.version < SINCE_WINDOWS) {
        settings->registration = REGISTER_BUFFERS;
        add_notice(library, "Symmetric windows need NCCL 2.27: running with -R 1");
    }
    if (settings->cta_policy == CTA_POLICY_ZERO && nccl.version < SINCE_ZERO_CTA) {
        settings->cta_policy = -1;
        add_notice(library, "The zero-CTA policy needs NCCL 2.28: -x is ignored");
    } else if (settings->cta_policy >= 0 && nccl.version < SINCE_CTA_POLICY) {
        settings->cta_policy = -1;
        add_notice(library, "CTA policies need NCCL 2.27: -x is ignored");
    }
}

// NCCL refuses a shared GPU unless one of these variables says that it is meant.
static bool may_share_gpu(const struct variables *variables)
{
    const char *enabled = variables_value(variables, "NCCL_MULTI_RANK_GPU_ENABLE");
    return variables_value(variables, "NCCL_HOSTID") || (enabled && strtoll(enabled, NULL, 0));
}

static struct error *load(const struct memory *memory, struct backend_settings *settings,
                          struct library *library)
{
    if (memory != &cuda_memory)
        return fail(CODE_UNSUPPORTED, "NCCL needs CUDA memory, not %s memory", memory->name);
    TRY(nccl_load());
    struct variables variables = variables_read();
    *library = (struct library){.version_code = nccl.version,
                                .pair_limit = nccl_pair_limit(&variables),
                                .may_share_gpu = may_share_gpu(&variables)};
    const char *policy = variables_value(&variables, "NCCL_CTA_POLICY");
    nccl.has_zero_cta_variable =
        policy && (strtol(policy, NULL, 0) == CTA_POLICY_ZERO || strcasestr(policy, "ZERO"));
    variables_free(&variables);
    nccl_version_text(nccl.version, library->version, sizeof library->version);
    snprintf(library->banner, sizeof library->banner, "nccl-headers=%d nccl-library=%d",
             NCCL_VERSION_CODE, nccl.version);
    lower_settings(settings, library);
    return NULL;
}

// Windows need ncclMemAlloc's memory, and nccl-tests uses it for every run.
static struct error *allocate_buffer(struct device *device, size_t bytes, void **buffer)
{
    if (nccl.version < SINCE_REGISTRATION)
        return cuda_memory.allocate(device, bytes, buffer);
    TRY(cuda_memory.select(device));
    struct error *error = NCCL_CALL(MemAlloc, buffer, bytes ? bytes : 1);
    if (!error)
        return NULL;
    // NCCL has no result for lack of memory. That is the cause if the device still answers.
    size_t free_bytes = 0;
    struct error *broken = cuda_memory.available(device, &free_bytes);
    if (broken)
        return error_first(error, broken);
    error->code = CODE_UNSUPPORTED;
    return error_context(error, "allocating %zu bytes on GPU %d, which has %zu free", bytes,
                         device->index, free_bytes);
}

static void release(struct device *device, void *buffer)
{
    if (nccl.version < SINCE_REGISTRATION) {
        cuda_memory.release(device, buffer);
    } else if (buffer) {
        // Unlike cudaFree, ncclMemFree does not wait for work that still uses the buffer.
        error_free(cuda_memory.finish(device));
        error_free(NCCL_CALL(MemFree, buffer));
    }
}

const struct backend nccl_backend = {
    .name = "nccl",
    .needs_gpu = true,
    .many_ranks_per_process = true,
    .runs_a_ring_on_each_nic = true,
    .divides_channels = true,
    .failure_word = "NCCL",
    .load = load,
    .unsupported = nccl_unsupported,
    .in_place = in_place_without_copy,
    .workaround = nccl_workaround,
    .known_fault = nccl_known_fault,
    .allocate = allocate_buffer,
    .release = release,
    .rendezvous = nccl_rendezvous,
    .connect = nccl_connect,
    .attach = nccl_attach,
    .disconnect = nccl_disconnect,
    .prepare = nccl_prepare,
    .launch = nccl_launch,
    .begin_batch = nccl_begin_batch,
    .end_batch = nccl_end_batch,
    .poll = nccl_poll,
    .last_error = nccl_last_error,
};
