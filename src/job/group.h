// Control traffic among a set of processes. Every member makes the same calls in the same order,
// from the main thread. These calls do not return if the control channel fails.
#ifndef JOB_GROUP_H
#define JOB_GROUP_H

#include <stddef.h>
#include <stdint.h>

struct group {
    int index, size;
    void *channel; // points to an MPI_Comm; NULL in a process that runs without MPI
};

enum combine { COMBINE_SUM, COMBINE_MIN, COMBINE_MAX };

// Members that give the same colour (0 or more) form a group, in their present order.
struct group group_split(const struct group *group, int colour);
void group_free(struct group *group);

void group_barrier(const struct group *group);
void group_broadcast(const struct group *group, int from, void *data, size_t bytes);
void group_combine(const struct group *group, enum combine how, double *values, size_t count);
uint64_t group_combine_integer(const struct group *group, enum combine how, uint64_t value);

// These return each member's `bytes`, in order, for the caller to free. group_gather returns them
// to member 0 only, and NULL to the others.
void *group_gather(const struct group *group, const void *mine, size_t bytes);
void *group_all_gather(const struct group *group, const void *mine, size_t bytes);

// As group_gather, for pieces of unequal length (under 2 GiB in all); `*total` is their sum.
void *group_gather_pieces(const struct group *group, const void *mine, size_t bytes, size_t *total);

// Sends piece i of `mine` to member i, and returns the pieces that came.
void *group_exchange(const struct group *group, const void *mine, size_t piece_bytes);

#endif
