// AICB's CSV: aicb_read.c reads a file, aicb_step.c finds its grid and its step, and aicb_stages.c
// interleaves the sections of a pipeline into one list.
#ifndef MODES_REPLAY_WORKLOAD_AICB_H
#define MODES_REPLAY_WORKLOAD_AICB_H

#include "modes/replay/workload/builder.h"

enum { AICB_MAX_STAGES = 1024 };

enum aicb_kind { AICB_COLLECTIVE, AICB_SEND, AICB_RECEIVE, AICB_COMPUTATION, AICB_EPOCH_END };

struct aicb_row {
    enum aicb_kind kind;
    struct action action; // a receive has the direction of the message, as its send does
};

// The rows of one pipeline stage, or of the whole file.
struct aicb_section {
    struct aicb_row *rows;
    size_t count;
};

struct aicb_file {
    struct aicb_section *sections;
    int section_count;
    bool has_stages;
    // By comm_group_size, and for GROUP_ALL by the banners too; 0 where the file does not say.
    struct aicb_size {
        int ranks, line;
    } sizes[GROUP_KIND_COUNT];
};

bool aicb_recognises(const char *text);
// The caller frees the sections and their rows, after an error too.
struct error *aicb_read(struct builder *builder, struct aicb_file *file);
struct error *aicb_interleave_stages(struct builder *builder, const struct aicb_file *file);
struct error *aicb_parse(struct builder *builder);

#endif
