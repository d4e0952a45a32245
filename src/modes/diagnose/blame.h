// From measurements to findings. A pure function: no I/O, no clock, no MPI.
#ifndef MODES_DIAGNOSE_BLAME_H
#define MODES_DIAGNOSE_BLAME_H

#include "modes/diagnose/evidence.h"
#include "records/records.h"

struct diagnosis {
    struct finding *findings; // they point into the cluster
    size_t count;
    bool cpu_contended_latency, cpu_contended_intra_host; // and therefore not judged
    bool *bad_hosts;                                      // those to keep out of jobs
    double bandwidth, latency_us, noise;                  // of a usual pair, on the slowest rail
    double watched_seconds;
    double longest_stall; // of any message, in seconds
    size_t pairs_tried;   // of hosts, each by itself
};

struct diagnosis blame(const struct cluster *cluster, const struct trials *trials);
size_t diagnosis_count(const struct diagnosis *diagnosis, enum severity severity);
void diagnosis_free(struct diagnosis *diagnosis);

// Shared by blame's files.
void diagnosis_add(struct diagnosis *diagnosis, struct finding finding);
// Ends the message with how slow, against what, and in how many trials, and stores the same.
void add_shortfall(struct finding *finding, double seen, double expected, const char *against,
                   int trials);
// The chosen hosts as ranges, cut after `limit` of them unless that is 0. Free it.
char *name_hosts(const struct cluster *cluster, const bool *chosen, size_t limit);

struct finding about_port(const struct cluster *cluster, enum finding_kind kind, int host, int port,
                          bool whole_host);

// Turns blame that waits for a CPU could explain into a doubt, and ends its message.
void doubt_for_cpu(struct finding *finding);
// Advice that the running command can follow.
const char *advice_for_noise(const struct cluster *cluster);

// `excused` hosts lie behind a switch that is blamed.
void blame_unsteady_parts(struct diagnosis *diagnosis, const struct cluster *cluster,
                          const struct trials *trials, const bool *excused);
void blame_corruption(struct diagnosis *diagnosis, const struct cluster *cluster,
                      const struct trials *trials, const struct port_evidence *ports);
// Returns which hosts lie behind a switch that is blamed. Free it.
bool *blame_fabric(struct diagnosis *diagnosis, const struct cluster *cluster,
                   const struct trials *trials, const struct port_evidence *ports);

#endif
