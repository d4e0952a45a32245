// What the readers of both formats share: refusals, notes, numbers, the grid and the action list.
#ifndef MODES_REPLAY_WORKLOAD_BUILDER_H
#define MODES_REPLAY_WORKLOAD_BUILDER_H

#include "modes/replay/workload/workload.h"

// For ranks and group sizes: a product of three still fits 64 bits.
enum { LARGEST_COUNT = 1 << 20 };

struct skip_tally {
    size_t count;
    int first_line;
};

struct builder {
    struct workload *workload;
    const struct workload_params *params;
    const char *path;
    char *rest; // of the text
    int line;   // the last one read

    struct action computing; // time that the next action will take over
    struct skip_tally alone[GROUP_KIND_COUNT], empty;
    size_t largest; // size, before scaling
};

// What a file says about its ranks; 0 for what it leaves open.
struct stated_grid {
    int line;
    int ranks, tp, ep, pp;
    bool all_tensor_parallel; // where tp is open, it takes every rank
};

// The next line that is not blank, or NULL.
char *builder_next_line(struct builder *builder);

struct error *refuse(const struct builder *builder, int line, const char *format, ...)
    PRINTF_LIKE(3) __attribute__((returns_nonnull, warn_unused_result));
void add_note(struct builder *builder, const char *format, ...) PRINTF_LIKE(2);

void tally_add(struct skip_tally *tally, int line);
// "3 rows (first on line 7) REST", unless there were none.
void note_tally(struct builder *builder, struct skip_tally tally, const char *noun,
                const char *rest);

// Whole numbers on the current line; `what` names the field in a refusal.
struct error *read_amount(const struct builder *builder, const char *what, const char *text,
                          size_t *amount);
struct error *read_count(const struct builder *builder, const char *what, const char *text,
                         int lowest, int *count);

// Settles the workload's grid from the file's and the user's values. It comes before any action.
struct error *fit_grid(struct builder *builder, const struct stated_grid *stated);

// Scales the action and adds it. If it would move nothing, only its compute time is kept.
struct error *add_action(struct builder *builder, struct action action);
struct error *finish_actions(struct builder *builder);

#endif
