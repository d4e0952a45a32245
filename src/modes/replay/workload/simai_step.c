#include <stdlib.h>

#include "base/units.h"
#include "modes/replay/workload/simai.h"

static struct error *add_phase(struct builder *builder, const struct simai_file *file, size_t row,
                               enum training_phase phase)
{
    struct action action = file->rows[row].phases[phase];
    if (file->order == ORDER_MICRO) {
        action.group = GROUP_ALL;
        action.overlaps = false;
    }
    size_t before = builder->workload->count;
    TRY(add_action(builder, action));
    if (builder->workload->count == before)
        return NULL;
    action.collective = NULL;
    action.compute_seconds = file->rows[row].delay_seconds;
    return add_action(builder, action);
}

static bool sends_between_stages(const struct builder *builder, const struct simai_file *file)
{
    return builder->params->pipeline && builder->workload->grid.pp > 1 && file->pipeline_bytes;
}

// The transfers that are due once `done` rows of a pass are over: one for each microbatch in all.
static struct error *add_transfers(struct builder *builder, const struct simai_file *file,
                                   size_t done, enum training_phase phase)
{
    if (!sends_between_stages(builder, file))
        return NULL;
    struct action transfer = {.line = file->grid.line,
                              .name = "pp_comm",
                              .phase = file->rows[0].phases[phase].phase,
                              .stage = EVERY_STAGE,
                              .collective = &stage_transfer,
                              .group = GROUP_PP,
                              .bytes = file->pipeline_bytes,
                              .direction = phase == PHASE_FORWARD ? 1 : -1};
    size_t total = (size_t)file->microbatches, rows = file->row_count;
    for (size_t sent = (done - 1) * total / rows; sent < done * total / rows; sent++)
        TRY(add_action(builder, transfer));
    return NULL;
}

static struct error *add_micro_rows(struct builder *builder, const struct simai_file *file)
{
    for (size_t row = 0; row < file->row_count; row++)
        for (enum training_phase phase = 0; phase < PHASE_COUNT; phase++)
            TRY(add_phase(builder, file, row, phase));
    return NULL;
}

static struct error *add_forward_pass(struct builder *builder, const struct simai_file *file)
{
    for (size_t row = 0; row < file->row_count; row++) {
        TRY(add_phase(builder, file, row, PHASE_FORWARD));
        TRY(add_transfers(builder, file, row + 1, PHASE_FORWARD));
    }
    return NULL;
}

static struct error *add_backward_pass(struct builder *builder, const struct simai_file *file)
{
    struct skip_tally redone = {0};
    for (size_t row = file->row_count; row-- > 0;) {
        if (file->rows[row].recomputes)
            for (size_t again = file->rows[row].recompute_from; again <= row; again++) {
                TRY(add_phase(builder, file, again, PHASE_FORWARD));
                tally_add(&redone, file->rows[again].phases[PHASE_FORWARD].line);
            }
        TRY(add_phase(builder, file, row, PHASE_INPUT_GRADIENT));
        TRY(add_phase(builder, file, row, PHASE_WEIGHT_GRADIENT));
        TRY(add_transfers(builder, file, file->row_count - row, PHASE_INPUT_GRADIENT));
    }
    note_tally(builder, redone, "row", "run forward again from a checkpoint");
    return NULL;
}

static void note_pipeline(struct builder *builder, const struct simai_file *file)
{
    int stages = builder->workload->grid.pp;
    if (sends_between_stages(builder, file))
        add_note(builder, "--pipeline adds %d transfer%s of %s (ga and pp_comm) %s between stages",
                 file->microbatches, plural((size_t)file->microbatches),
                 size_label(file->pipeline_bytes).text,
                 file->order == ORDER_INFERENCE ? "forward" : "each way");
    else if (stages > 1 && file->pipeline_bytes)
        add_note(builder,
                 "messages between the %d pipeline stages are left out; --pipeline adds them",
                 stages);
    else if (stages > 1)
        add_note(builder,
                 "messages between the %d pipeline stages are left out; --pipeline needs a "
                 "pp_comm above 0 in the header",
                 stages);
    else if (builder->params->pipeline || file->pipeline_bytes)
        add_note(builder, "there are no pipeline messages, as pp is 1");
}

static void note_unused_columns(struct builder *builder, const struct simai_file *file)
{
    struct skip_tally sized = {0}, backward = {0};
    for (size_t row = 0; row < file->row_count; row++)
        for (enum training_phase phase = 0; phase < PHASE_COUNT; phase++) {
            const struct action *action = &file->rows[row].phases[phase];
            if (!action->collective && action->bytes)
                tally_add(&sized, action->line);
            if (action->collective && phase != PHASE_FORWARD && file->order == ORDER_INFERENCE)
                tally_add(&backward, action->line);
        }
    note_tally(builder, sized, "size", "ignored: the keyword is NONE");
    note_tally(builder, backward, "gradient collective", "left out: the file is for inference");
}

static struct error *add_step(struct builder *builder, const struct simai_file *file)
{
    builder->workload->rows = file->row_count;
    TRY(fit_grid(builder, &file->grid));
    note_unused_columns(builder, file);
    if (file->order == ORDER_MICRO)
        return add_micro_rows(builder, file);
    note_pipeline(builder, file);
    TRY(add_forward_pass(builder, file));
    return file->order == ORDER_TRAINING ? add_backward_pass(builder, file) : NULL;
}

struct error *simai_parse(struct builder *builder)
{
    struct simai_file file = {0};
    struct error *error = simai_read(builder, &file);
    if (!error)
        error = add_step(builder, &file);
    free(file.rows);
    return error;
}
