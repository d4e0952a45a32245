// The `pair` record: one direction of one rail, in a round of diagnose.
#ifndef RECORDS_PAIR_H
#define RECORDS_PAIR_H

#include "records/fields.h"

struct pair_record {
    int round, rail, rank, peer_rank;
    const char *purpose, *host, *peer_host;
    size_t size;
    double bandwidth, latency_us; // the latency is 0 under load
    double stall_us;              // by which the worst message was later than the usual one
    bool wrong;
};

extern const struct record_type pair_type;

#endif
