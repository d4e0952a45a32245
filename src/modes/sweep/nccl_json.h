// nccl-tests' JSON (-J), version 3, written piece by piece as the run goes.
#ifndef MODES_SWEEP_NCCL_JSON_H
#define MODES_SWEEP_NCCL_JSON_H

#include "modes/sweep/nccl_table.h"
#include "records/recorder.h"

struct nccl_json_head {
    char *const *arguments;       // ends in NULL
    const char *const *variables; // "NAME=value"; ends in NULL
    int library_version;
    const struct options *options;
    const struct rank_info *rank_infos;
    size_t rank_info_count;
};

void nccl_json_begin(struct recorder *recorder, const struct nccl_json_head *head);
void nccl_json_row(struct recorder *recorder, const struct options *options, const struct row *row,
                   bool first);
void nccl_json_end(struct recorder *recorder, const struct footer *footer, const char *last_error);

#endif
