// A sweep as the hosts' NICs see it: each result's ceiling, and the bytes that must have crossed.
#ifndef HARNESS_NETWORK_NETWORK_H
#define HARNESS_NETWORK_NETWORK_H

#include "harness/measure/measure.h"
#include "harness/network/ceiling.h"
#include "harness/network/nic_traffic.h"

struct network {
    struct path_watch watch;
    struct network_group *groups; // by colour; in process 0 of a job with several hosts
    size_t group_count;

    // Of the collective under way: the largest size, and there the group furthest from its ceiling.
    struct result shown;
    struct host_share limit;
    bool uneven; // that group's hosts differ in their NICs
};

// All processes call it, once they have their ranks described.
struct network network_start(const struct session *session);
void network_free(struct network *network);

// Gives the measurement's results their ceilings.
void network_add(struct network *network, const struct session *session,
                 const struct test_case *test, struct measurement *measurement);

// In process 0: the ceiling for an operation of one second, in the group of hosts that it lets take
// longest. `colours` has each host's group.
struct ceiling network_ceiling(const struct session *session, const int *colours,
                               const struct test_case *test);

// NCCL runs a ring through each NIC; other libraries may leave a host through one rank.
bool network_fills_nics(const struct session *session, const struct collective *collective);

// The lines on the ceiling of the collective that has just ended, to free; or NULL.
char *network_summary(struct network *network);

#endif
