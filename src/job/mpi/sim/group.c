// Simulated ranks share one address space, and read each other's control data directly. As
// messages, it would cost SimGrid many times what the measured traffic does.
#include <math.h>
#include <simgrid/barrier.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "job/mpi/channel.h"

struct contribution {
    const char *data;
    size_t bytes;
};

// One for the whole group.
struct shared_state {
    sg_bar_t barrier;
    struct contribution *contributions; // by member
    int users;
};

struct channel {
    MPI_Comm comm;
    struct shared_state *shared;
};

static struct shared_state *shared_of(const struct group *group)
{
    return ((struct channel *)group->channel)->shared;
}

void channel_open(struct group *group, MPI_Comm comm)
{
    struct channel *channel = group->channel = NEW(struct channel, 1);
    channel->comm = comm;
    if (group->index == 0) {
        channel->shared = NEW(struct shared_state, 1);
        *channel->shared =
            (struct shared_state){sg_barrier_init((unsigned)group->size),
                                  NEW(struct contribution, group->size), group->size};
    }
    PMPI_Bcast(&channel->shared, sizeof channel->shared, MPI_BYTE, 0, comm);
}

void channel_close(struct group *group)
{
    struct shared_state *shared = shared_of(group);
    if (--shared->users == 0) {
        sg_barrier_destroy(shared->barrier);
        free(shared->contributions);
        free(shared);
    }
    free(group->channel);
}

void group_barrier(const struct group *group)
{
    sg_barrier_wait(shared_of(group)->barrier);
}

// Returns all members' contributions, which hold until the barrier that must follow.
static const struct contribution *share(const struct group *group, const void *mine, size_t bytes)
{
    struct contribution *contributions = shared_of(group)->contributions;
    contributions[group->index] = (struct contribution){mine, bytes};
    group_barrier(group);
    return contributions;
}

// In the members that want them: all contributions, joined, each from `start` on.
static void *collect(const struct group *group, bool wanted, struct contribution mine, size_t start,
                     size_t *total)
{
    const struct contribution *contributions = share(group, mine.data, mine.bytes);
    *total = 0;
    for (int i = 0; wanted && i < group->size; i++)
        *total += contributions[i].bytes;
    char *all = wanted ? allocate(*total, 1) : NULL, *end = all;
    for (int i = 0; wanted && i < group->size; i++)
        if (contributions[i].bytes > 0)
            end = mempcpy(end, contributions[i].data + start, contributions[i].bytes);
    group_barrier(group);
    return all;
}

void group_broadcast(const struct group *group, int from, void *data, size_t bytes)
{
    const struct contribution *contributions = share(group, data, bytes);
    if (group->index != from && bytes > 0)
        memcpy(data, contributions[from].data, bytes);
    group_barrier(group);
}

void group_combine(const struct group *group, enum combine how, double *values, size_t count)
{
    double *all = group_gather(group, values, count * sizeof *values);
    for (size_t i = count; all && i < count * (size_t)group->size; i++) {
        double *value = &values[i % count];
        *value = how == COMBINE_SUM   ? *value + all[i]
                 : how == COMBINE_MIN ? fmin(*value, all[i])
                                      : fmax(*value, all[i]);
    }
    free(all);
    group_broadcast(group, 0, values, count * sizeof *values);
}

uint64_t group_combine_integer(const struct group *group, enum combine how, uint64_t value)
{
    uint64_t *all = group_gather(group, &value, sizeof value);
    for (int i = 1; all && i < group->size; i++) {
        if (how == COMBINE_SUM)
            value += all[i];
        else if (how == COMBINE_MIN ? all[i] < value : all[i] > value)
            value = all[i];
    }
    free(all);
    group_broadcast(group, 0, &value, sizeof value);
    return value;
}

void *group_gather(const struct group *group, const void *mine, size_t bytes)
{
    return group_gather_pieces(group, mine, bytes, &(size_t){0});
}

void *group_all_gather(const struct group *group, const void *mine, size_t bytes)
{
    return collect(group, true, (struct contribution){mine, bytes}, 0, &(size_t){0});
}

void *group_gather_pieces(const struct group *group, const void *mine, size_t bytes, size_t *total)
{
    return collect(group, group->index == 0, (struct contribution){mine, bytes}, 0, total);
}

void *group_exchange(const struct group *group, const void *mine, size_t piece_bytes)
{
    return collect(group, true, (struct contribution){mine, piece_bytes},
                   (size_t)group->index * piece_bytes, &(size_t){0});
}
