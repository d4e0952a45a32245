// A training step, from a SimAI or AICB file, as a list of actions. No I/O and no MPI.
#ifndef MODES_REPLAY_WORKLOAD_WORKLOAD_H
#define MODES_REPLAY_WORKLOAD_WORKLOAD_H

#include "base/numbers.h"
#include "collectives/collective.h"
#include "records/records.h"

#define WORKLOAD_MAX_FILE (64 * MIB)
enum { WORKLOAD_MAX_ACTIONS = 1000000 };

enum group_kind {
    GROUP_TP,
    GROUP_DP,
    GROUP_EP,
    GROUP_DP_EP,
    GROUP_PP,
    GROUP_EP_TP,
    GROUP_EMBEDDING, // the first and the last stage
    GROUP_ALL,
    GROUP_KIND_COUNT
};
extern const char *const group_kind_names[]; // "TP", "DP_EP", ...

// Ranks in Megatron's order: t + tp * (e + ep * (d + dp / ep * p)).
struct grid {
    int ranks, tp, ep, dp, pp;
};

int grid_group_size(const struct grid *grid, enum group_kind kind);
int grid_group_count(const struct grid *grid, enum group_kind kind);
// From 0, in the order of the groups' first ranks; NOBODY for a rank that is in none.
int grid_group_of(const struct grid *grid, enum group_kind kind, int rank);
int grid_stage_of(const struct grid *grid, int rank);

enum { EVERY_STAGE = -1 };

// Some computing, and then perhaps a collective. All ranks walk the same list, and each does the
// actions that are its own, so the order is one in which no stage waits for a later action.
struct action {
    int line;          // in the file
    const char *name;  // the row's
    const char *phase; // "forward", "input gradient", "weight gradient"; "" in a CSV
    int stage;         // that does it, or EVERY_STAGE; of a transfer, the sender's
    double compute_seconds;

    const struct collective *collective; // or NULL; `stage_transfer` between stages
    enum group_kind group;               // has more than one rank
    size_t bytes;  // the whole buffer of one rank, after scaling; above 0, and not yet rounded
    int root;      // in the group; 0 where there is none
    int direction; // of a transfer: 1 to the next stage, -1 to the one before. It never wraps
    bool overlaps; // with the actions after it; such ones run in order among themselves
};

// What the user chose. The sizes are 0 where they were not given.
struct workload_params {
    int ranks;
    int tp, ep, pp; // for files that do not state them
    bool rescale, pipeline;
    double size_scale;
};

struct workload {
    const char *format; // "SimAI text", "AICB CSV"
    struct grid grid;
    int stated_ranks; // before --rescale; 0 if the file does not say
    struct action *actions;
    size_t count;
    size_t rows;
    size_t skipped; // collectives that would move nothing
    char **notes;   // what was skipped, assumed, rescaled or scaled: how many, and why
    size_t note_count;
    char *text; // which the names point into
};

// Takes over `text`. An error is CODE_USAGE and starts with "PATH:LINE: ". Call workload_free after
// one too. A workload has at least one collective.
struct error *workload_parse(struct workload *workload, char *text, const char *path,
                             const struct workload_params *params);
void workload_free(struct workload *workload);

#endif
