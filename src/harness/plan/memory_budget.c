#include "harness/plan/memory_budget.h"

#include "base/numbers.h"
#include "job/machine.h"
#include "probe/memory.h"

// All ranks share this process, and SimGrid needs as much again for messages under way.
static size_t simulated_budget(const struct group *world)
{
    size_t available = min_size(probe_free_memory(""), probe_free_address_space());
    return group_combine_integer(world, COMBINE_MIN, available) / 2 / (size_t)world->size;
}

// Libraries allocate as they first use a peer or an algorithm, so part of the free memory stays.
struct error *budget_find(const struct session *session, size_t *bytes)
{
    if (machine_is_simulated()) {
        *bytes = simulated_budget(&session->job.world);
        return NULL;
    }
    bool host = !session->memory->on_gpu;
    size_t min = SIZE_MAX;
    for (int i = 0; i < session->rank_count; i++) {
        size_t available;
        TRY(session->memory->available(&session->ranks[i].device, &available));
        min = min_size(min, available);
    }
    min /= (size_t)(host ? session->job.host.size : session->device_sharers);
    if (host)
        min = min_size(min, probe_free_address_space());
    size_t reserve = host ? max_size(min / 20, 64 * MIB) : min_size(min / 4, 5 * GIB);
    *bytes = min - min_size(reserve, min / 2);
    return NULL;
}

// Simulated ranks draw on one memory, so a root can have what the others leave.
size_t budget_charge(const struct session *session, size_t own)
{
    const struct group *world = &session->job.world;
    if (!machine_is_simulated())
        return own;
    return group_combine_integer(world, COMBINE_SUM, own / (size_t)world->size + 1);
}

// Twice the vector to reduce it, a copy to exchange it in place, and up to half to pass blocks on.
size_t host_library_bytes(const struct collective *collective, size_t bytes)
{
    if (collective->primitive == PRIMITIVE_SENDRECV)
        return bytes;
    return collective->reduces ? 2 * bytes : bytes / 2;
}

size_t budget_scratch(const struct session *session, const struct collective *collective,
                      size_t bytes, const size_t needs[ROLE_COUNT])
{
    if (session->memory->on_gpu)
        return 0;
    if (machine_is_simulated())
        bytes = max_size(needs[ROLE_SEND], needs[ROLE_RECV]);
    return host_library_bytes(collective, bytes);
}

struct error *budget_agree(const struct session *session, size_t *bytes)
{
    size_t own = 0;
    TRY(session_agree(session, budget_find(session, &own)));
    *bytes = group_combine_integer(&session->job.world, COMBINE_MIN, own);
    return NULL;
}
