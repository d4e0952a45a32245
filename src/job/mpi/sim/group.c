// Simulated ranks share one address space, and read each other's control data directly. As
// messages, it would cost SimGrid many times what the measured traffic does.
#include <math.h>
#include <simgrid/barrier.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "job/mpi/channel.h"

struct offer {
    const char *data;
    size_t bytes;
};

// One for the whole group.
struct board {
    sg_bar_t barrier;
    struct offer *offers; // by member
    int users;
};

struct channel {
    MPI_Comm comm;
    struct board *board;
};

static struct board *board_of(const struct group *group)
{
    return ((struct channel *)group->channel)->board;
}

void channel_open(struct group *group, MPI_Comm comm)
{
    struct channel *channel = group->channel = NEW(struct channel, 1);
    channel->comm = comm;
    if (group->index == 0) {
        channel->board = NEW(struct board, 1);
        *channel->board = (struct board){sg_barrier_init((unsigned)group->size),
                                         NEW(struct offer, group->size), group->size};
    }
    PMPI_Bcast(&channel->board, sizeof channel->board, MPI_BYTE, 0, comm);
}

void channel_close(struct group *group)
{
    struct board *board = board_of(group);
    if (--board->users == 0) {
        sg_barrier_destroy(board->barrier);
        free(board->offers);
        free(board);
    }
    free(group->channel);
}

void group_barrier(const struct group *group)
{
    sg_barrier_wait(board_of(group)->barrier);
}

// Returns all members' offers, which hold until the barrier that must follow.
static const struct offer *share(const struct group *group, const void *mine, size_t bytes)
{
    struct offer *offers = board_of(group)->offers;
    offers[group->index] = (struct offer){mine, bytes};
    group_barrier(group);
    return offers;
}

// In the members that want them: all offers, joined, each from `start` on.
static void *collect(const struct group *group, bool wanted, struct offer mine, size_t start,
                     size_t *total)
{
    const struct offer *offers = share(group, mine.data, mine.bytes);
    *total = 0;
    for (int i = 0; wanted && i < group->size; i++)
        *total += offers[i].bytes;
    char *all = wanted ? allocate(*total, 1) : NULL, *end = all;
    for (int i = 0; wanted && i < group->size; i++)
        if (offers[i].bytes > 0)
            end = mempcpy(end, offers[i].data + start, offers[i].bytes);
    group_barrier(group);
    return all;
}

void group_broadcast(const struct group *group, int from, void *data, size_t bytes)
{
    const struct offer *offers = share(group, data, bytes);
    if (group->index != from && bytes > 0)
        memcpy(data, offers[from].data, bytes);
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
    return collect(group, true, (struct offer){mine, bytes}, 0, &(size_t){0});
}

void *group_gather_pieces(const struct group *group, const void *mine, size_t bytes, size_t *total)
{
    return collect(group, group->index == 0, (struct offer){mine, bytes}, 0, total);
}

void *group_exchange(const struct group *group, const void *mine, size_t piece_bytes)
{
    return collect(group, true, (struct offer){mine, piece_bytes},
                   (size_t)group->index * piece_bytes, &(size_t){0});
}
