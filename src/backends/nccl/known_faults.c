#include "backends/nccl/known_faults.h"

#include "backends/nccl/library.h"
#include "base/numbers.h"

enum { PACK_BYTES = 16, BYTES_PER_BLOCK = 16 << 10, MAX_BLOCKS = 32 }; // device/onerank.cu

static bool may_use_copy_engines(const struct backend_settings *settings)
{
    return nccl.version >= SINCE_ZERO_CTA && settings->registration == REGISTER_WINDOWS &&
           (settings->cta_policy == CTA_POLICY_ZERO || nccl.has_zero_cta_variable);
}

// ncclCeScatter adds the receiver's block to a pointer that already holds the root's, and so writes
// to the wrong block or past the buffer. No release up to 2.30.7 mends it.
const char *nccl_workaround(const struct backend_settings *settings, enum primitive primitive,
                            int root, bool in_place)
{
    if (primitive != PRIMITIVE_SCATTER || root == 0 || !in_place || !may_use_copy_engines(settings))
        return NULL;
    return "NCCL's copy engines misplace an in-place scatter from a root other than 0: running it "
           "as sends and receives";
}

// The kernel that scales for one rank rounds its blocks' share down, and then up to whole packs.
static size_t bytes_scaled(const struct layout *layout)
{
    size_t element = vf_type_size(layout->type), bytes = layout->count * element;
    size_t blocks = min_size((bytes + BYTES_PER_BLOCK - 1) / BYTES_PER_BLOCK, MAX_BLOCKS);
    size_t share = layout->count / max_size(blocks, 1) * element;
    return blocks * ((share + PACK_BYTES - 1) / PACK_BYTES * PACK_BYTES);
}

const char *nccl_known_fault(const struct layout *layout, size_t offset)
{
    bool affected =
        nccl.version >= NCCL_VERSION(2, 19, 0) && nccl.version <= NCCL_VERSION(2, 29, 3);
    bool scales = layout->op == VF_MULSUM || (layout->op == VF_AVG && layout->type >= VF_HALF);
    if (!affected || layout->ranks > 1 || !scales || offset < bytes_scaled(layout))
        return NULL;
    return "this is a known fault of NCCL 2.19 to 2.29.3, which 2.29.7 mends: with one rank, avg "
           "and mulsum leave the last elements of some counts unwritten";
}
