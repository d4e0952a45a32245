// A cluster drawn from a seed, with a clock. It knows cables and messages, and nothing of how
// collbench judges them.
#ifndef TESTS_SCORECARD_FABRIC_H
#define TESTS_SCORECARD_FABRIC_H

#include <stdint.h>

#include "modes/diagnose/trials.h"

enum part { PART_HOST, PART_DEVICE, PART_LINK, PART_UPLINK, PART_RAIL, PART_COUNT };
enum timing { TIMING_STEADY, TIMING_FLAPPING, TIMING_LATE, TIMING_COUNT };
extern const char *const part_labels[], *const timing_labels[];

struct planted_fault {
    enum part part;
    int host, peer, rail, leaf; // those that the part has
    double loss;                // of its rate, while the fault is in force; 1 is an outage
    enum timing timing;
    double start;          // seconds; a flapping fault may have begun before 0
    double period, length; // of a flapping one
};

enum { MAX_FAULTS = 3 };

struct fabric {
    struct cluster cluster; // what the user tells collbench, which may lack the topology
    struct topology topology;
    int rails, leaves, hosts_per_leaf;
    int cables;           // of a leaf's uplink, on each rail
    int leaves_per_group; // of a dragonfly; all of them in a fat tree
    int global_cables;    // between two groups, on each rail
    bool hashed;          // a flow keeps to one cable; otherwise flows share all cables evenly
    double wire;          // GB/s of payload on a healthy cable
    double hop;           // seconds
    double jitter;        // the relative deviation of a message's time
    double hiccups;       // the share of messages with a delay from a heavy tail
    double *port_speeds;  // by port: healthy parts differ a little
    double *busy;         // by host: the chance that a message waits for its CPU
    struct planted_fault faults[MAX_FAULTS];
    int fault_count;
    double now; // seconds; the caller advances it
    uint64_t seed, random;
};

// A healthy fabric of 3 to `max_hosts` hosts. It points into itself, so it cannot be moved.
void fabric_draw(struct fabric *fabric, uint64_t seed, int max_hosts);
// Plants one to three faults with a loss of 20% or more. Late ones begin by `latest_start`.
void fabric_draw_faults(struct fabric *fabric, double latest_start);
// One line. Free it.
char *fabric_describe(const struct fabric *fabric);
void fabric_free(struct fabric *fabric);

// Port p is rail p % rails of host p / rails.
struct transfer {
    int from_port, to_port;
    // From fabric_route:
    double rate, latency;      // GB/s and seconds, without faults
    double limits[MAX_FAULTS]; // GB/s while each fault is in force; 0 if it is not on the way
    // From fabric_send:
    double seconds, cpu_waits[2]; // the waits are the sender's and the receiver's
};

// Shares out the cables among transfers that run at the same time.
void fabric_route(const struct fabric *fabric, struct transfer *transfers, size_t count);
// Sends one message on each, starting now, and returns the longest time.
double fabric_send(struct fabric *fabric, struct transfer *transfers, size_t count, double bytes);

bool fault_is_in_force(const struct planted_fault *fault, double time);

#endif
