// The stages take turns, a row each, so the list is roughly in time order. Sends and receives that
// follow one another are posted together and may complete in any order: in 1F1B one stage sends
// and then receives while its neighbour does the same.
#include <stdlib.h>

#include "base/alloc.h"
#include "modes/replay/workload/aicb.h"

enum { CHANNEL_COUNT = 4 }; // sending and receiving, in each direction

struct pipeline_stage {
    const struct aicb_section *section;
    size_t at;                    // the first row that is not done
    size_t posted_end;            // of the run of transfers that `at` is in
    size_t oldest[CHANNEL_COUNT]; // each channel's first row that is not done
};

struct pipeline {
    struct builder *builder;
    struct pipeline_stage *stages;
    int count;
    int dropped; // stages at the front, for a smaller --pp: the rest are a shorter 1F1B schedule
    bool moved;
    struct skip_tally peerless;
};

static int channel_of(enum aicb_kind kind, int direction)
{
    return 2 * (kind == AICB_SEND) + (direction > 0);
}

// -1 for a row that is no transfer.
static int channel_at(const struct pipeline_stage *stage, size_t index)
{
    const struct aicb_row *row = &stage->section->rows[index];
    return row->action.direction ? channel_of(row->kind, row->action.direction) : -1;
}

static void seek_channel(struct pipeline_stage *stage, int channel, size_t from)
{
    while (from < stage->section->count && channel_at(stage, from) != channel)
        from++;
    stage->oldest[channel] = from;
}

// Passes the transfers that are done, and posts the run that follows.
static void catch_up(struct pipeline_stage *stage)
{
    size_t count = stage->section->count;
    while (stage->at < count && channel_at(stage, stage->at) >= 0 &&
           stage->at < stage->oldest[channel_at(stage, stage->at)])
        stage->at++;
    stage->posted_end = max_size(stage->posted_end, stage->at);
    while (stage->posted_end < count && channel_at(stage, stage->posted_end) >= 0)
        stage->posted_end++;
}

static const struct action *current(const struct pipeline_stage *stage)
{
    return stage->at < stage->section->count ? &stage->section->rows[stage->at].action : NULL;
}

static const struct action *posted(const struct pipeline_stage *stage, int channel)
{
    size_t index = stage->oldest[channel];
    return index < stage->posted_end ? &stage->section->rows[index].action : NULL;
}

static void finish_row(struct pipeline *pipeline, struct pipeline_stage *stage)
{
    stage->at++;
    catch_up(stage);
    pipeline->moved = true;
}

static void finish_transfer(struct pipeline *pipeline, struct pipeline_stage *stage, int channel)
{
    seek_channel(stage, channel, stage->oldest[channel] + 1);
    catch_up(stage);
    pipeline->moved = true;
}

static struct error *add_for_stage(struct pipeline *pipeline, struct action action, int stage)
{
    action.stage = stage - pipeline->dropped;
    if (action.stage < 0 || action.stage + action.direction < 0)
        return NULL;
    return add_action(pipeline->builder, action);
}

static struct error *check_same_size(const struct pipeline *pipeline, const struct action *action,
                                     const struct action *other)
{
    if (action->bytes == other->bytes)
        return NULL;
    return refuse(pipeline->builder, action->line,
                  "msg_size is %zu, but its counterpart on line %d has %zu; make them agree",
                  action->bytes, other->line, other->bytes);
}

// Completes the oldest transfer of this kind, if the neighbour has posted the other end.
static struct error *try_transfer(struct pipeline *pipeline, int index, enum aicb_kind kind,
                                  int direction)
{
    int channel = channel_of(kind, direction);
    const struct action *own = posted(&pipeline->stages[index], channel);
    if (!own)
        return NULL;
    bool sends = kind == AICB_SEND;
    int peer = sends ? index + direction : index - direction;
    if (peer < 0 || peer >= pipeline->count) {
        tally_add(&pipeline->peerless, own->line);
        finish_transfer(pipeline, &pipeline->stages[index], channel);
        return NULL;
    }
    int peer_channel = channel_of(AICB_RECEIVE, direction);
    const struct action *receive = sends ? posted(&pipeline->stages[peer], peer_channel) : NULL;
    if (!receive)
        return NULL;
    TRY(check_same_size(pipeline, own, receive));
    finish_transfer(pipeline, &pipeline->stages[index], channel);
    finish_transfer(pipeline, &pipeline->stages[peer], peer_channel);
    return add_for_stage(pipeline, *own, index);
}

static bool takes_part(const struct pipeline *pipeline, enum group_kind group, int index)
{
    return group != GROUP_EMBEDDING || index == 0 || index == pipeline->count - 1;
}

// Runs the first stage's collective across stages, once every member has reached it.
static struct error *try_across_stages(struct pipeline *pipeline, const struct action *action)
{
    for (int i = 1; i < pipeline->count; i++) {
        if (!takes_part(pipeline, action->group, i))
            continue;
        const struct action *other = current(&pipeline->stages[i]);
        if (!other || other->collective != action->collective || other->group != action->group)
            return NULL;
        TRY(check_same_size(pipeline, action, other));
    }
    for (int i = 0; i < pipeline->count; i++)
        if (takes_part(pipeline, action->group, i))
            finish_row(pipeline, &pipeline->stages[i]);
    return add_action(pipeline->builder, *action);
}

static struct error *take_turn(struct pipeline *pipeline, int index)
{
    const struct action *action = current(&pipeline->stages[index]);
    if (!action)
        return NULL;
    if (action->direction) {
        for (int direction = 1; direction >= -1; direction -= 2) {
            TRY(try_transfer(pipeline, index, AICB_RECEIVE, direction));
            TRY(try_transfer(pipeline, index, AICB_SEND, direction));
        }
        return NULL;
    }
    enum group_kind group = action->group;
    bool spans = group == GROUP_PP || group == GROUP_EMBEDDING || group == GROUP_ALL;
    if (spans && takes_part(pipeline, group, index))
        return index == 0 ? try_across_stages(pipeline, action) : NULL;
    finish_row(pipeline, &pipeline->stages[index]);
    return spans ? NULL : add_for_stage(pipeline, *action, index);
}

static struct error *check_all_done(const struct pipeline *pipeline)
{
    const struct action *stuck = NULL;
    int index = 0;
    // A transfer that waits is more likely the cause than a collective that waits for its stage.
    for (int i = 0; i < pipeline->count; i++) {
        const struct action *action = current(&pipeline->stages[i]);
        if (action && (!stuck || (action->direction && !stuck->direction))) {
            stuck = action;
            index = i;
        }
    }
    if (!stuck)
        return NULL;
    return refuse(pipeline->builder, stuck->line,
                  "the schedule cannot complete: stage %d waits here for ever; %s", index,
                  stuck->direction
                      ? "give each isend its irecv in the neighbouring stage, in the same order"
                      : "put this collective in every stage of its group, in the same order");
}

static struct error *run_stages(struct pipeline *pipeline)
{
    do {
        pipeline->moved = false;
        for (int i = 0; i < pipeline->count; i++)
            TRY(take_turn(pipeline, i));
    } while (pipeline->moved);
    return check_all_done(pipeline);
}

struct error *aicb_interleave_stages(struct builder *builder, const struct aicb_file *file)
{
    struct pipeline pipeline = {.builder = builder,
                                .stages = NEW(struct pipeline_stage, file->section_count),
                                .count = file->section_count,
                                .dropped = file->section_count - builder->workload->grid.pp};
    for (int i = 0; i < pipeline.count; i++) {
        pipeline.stages[i].section = &file->sections[i];
        for (int channel = 0; channel < CHANNEL_COUNT; channel++)
            seek_channel(&pipeline.stages[i], channel, 0);
        catch_up(&pipeline.stages[i]);
    }
    struct error *error = run_stages(&pipeline);
    free(pipeline.stages);
    if (pipeline.dropped)
        add_note(builder, "the first %d of the file's %d stages are left out", pipeline.dropped,
                 pipeline.count);
    builder->workload->skipped += pipeline.peerless.count;
    note_tally(builder, pipeline.peerless, "transfer", "skipped: there is no stage on that side");
    return error;
}
