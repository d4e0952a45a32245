// SimAI's text format: simai_read.c reads a file, and simai_step.c puts its rows in order.
#ifndef MODES_REPLAY_WORKLOAD_SIMAI_H
#define MODES_REPLAY_WORKLOAD_SIMAI_H

#include "modes/replay/workload/builder.h"

enum training_phase { PHASE_FORWARD, PHASE_INPUT_GRADIENT, PHASE_WEIGHT_GRADIENT, PHASE_COUNT };

enum simai_order {
    ORDER_TRAINING,
    ORDER_INFERENCE, // the forward pass alone
    ORDER_MICRO      // row by row, on all ranks
};

struct simai_row {
    struct action phases[PHASE_COUNT];
    double delay_seconds;
    bool is_checkpoint, recomputes;
    size_t recompute_from;
};

struct simai_file {
    enum simai_order order;
    struct stated_grid grid;
    int microbatches;
    size_t pipeline_bytes;
    struct simai_row *rows;
    size_t row_count;
};

// Whether the text starts with one of SimAI's policies.
bool simai_recognises(const char *text);
// The caller frees `file->rows`, after an error too.
struct error *simai_read(struct builder *builder, struct simai_file *file);
struct error *simai_parse(struct builder *builder);

#endif
