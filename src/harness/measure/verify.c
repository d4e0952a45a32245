// Fills a loop's slots, and checks outputs, inputs and guards afterwards.
#include "harness/measure/worker.h"

// Stale data can equal fresh data in a few elements, so small outputs are poisoned first. In a
// large one a lost message cannot hide that way, and the extra pass would only cost time.
#define LARGEST_POISONED (64 * KIB)

struct guards {
    struct vf_block blocks[2];
    struct region region;
};

static struct region slot_region(const struct worker *worker, const struct rank_state *state,
                                 const struct op_loop *loop, size_t slot, enum vf_view view)
{
    const struct layout *layout = &state->layout;
    const struct call *call = state->call;
    struct region region = {
        .pattern = {worker->seed, loop->data + slot, layout->type, layout->op, layout->ranks},
        .view = view,
        .buffer = call->recv + slot * call->recv_stride,
        .blocks = layout->outputs,
        .block_count = layout->output_count};
    if (view == VF_INPUT) {
        region.buffer = call->send + slot * call->send_stride;
        region.blocks = layout->inputs;
        region.block_count = layout->input_count;
    }
    return region;
}

// 0 where the result is the same whatever the ranks send.
static unsigned fresh_bits(const struct rank_state *state)
{
    const struct layout *layout = &state->layout;
    struct vf_pattern pattern = {.type = layout->type, .op = layout->op, .ranks = layout->ranks};
    return vf_strength_of(&pattern).fresh_bits;
}

// In place there is one area, and so one pair of guards.
static int guarded_areas(const struct rank_state *state)
{
    return state->call->in_place ? 1 : ROLE_COUNT;
}

static const struct region *guard_region(const struct worker *worker,
                                         const struct rank_state *state, const struct op_loop *loop,
                                         int role, struct guards *guards)
{
    const struct area *area = &state->areas[role];
    int rank = state->layout.rank;
    guards->blocks[0] = (struct vf_block){0, GUARD_BYTES, rank, 2 * role};
    guards->blocks[1] = (struct vf_block){GUARD_BYTES + loop->slots * area->stride, GUARD_BYTES,
                                          rank, 2 * role + 1};
    guards->region =
        (struct region){.pattern = {~worker->seed, loop->data, VF_UINT8, VF_COPY, VF_MAX_RANKS},
                        .view = VF_INPUT,
                        .buffer = area->start - GUARD_BYTES,
                        .blocks = guards->blocks,
                        .block_count = 2};
    return &guards->region;
}

// An in-place operation may use its input as it likes, unless it has nothing to put there.
static bool keeps_input(const struct rank_state *state)
{
    return !state->call->in_place || state->layout.output_count == 0 ||
           state->layout.primitive == PRIMITIVE_SCATTER;
}

static void begin_work(struct worker *worker, const struct op_loop *loop)
{
    size_t bytes = worker->size * loop->slots * (size_t)worker->endpoints.count;
    heartbeat_advance(worker->heartbeat, ACTIVITY_WORKING, memory_allowance(bytes));
}

static struct error *fill_slots(const struct worker *worker, struct rank_state *state,
                                const struct op_loop *loop, enum vf_view view)
{
    struct device *device = &state->rank->device;
    for (size_t slot = 0; slot < loop->slots; slot++) {
        struct region region = slot_region(worker, state, loop, slot, view);
        if (region.block_count > 0)
            TRY(device->memory->fill(device, &region));
    }
    return NULL;
}

struct error *verify_poison(struct worker *worker, const struct op_loop *loop)
{
    begin_work(worker, loop);
    for (int i = 0; i < worker->endpoints.count; i++)
        TRY(fill_slots(worker, &worker->states[i], loop, VF_POISON));
    return NULL;
}

static bool needs_poison(const struct rank_state *state)
{
    return state->layout.recv_bytes <= LARGEST_POISONED || fresh_bits(state) < 4;
}

struct error *verify_fill(struct worker *worker, const struct op_loop *loop)
{
    begin_work(worker, loop);
    for (struct rank_state *state = worker->states;
         state < worker->states + worker->endpoints.count; state++) {
        struct device *device = &state->rank->device;
        if (needs_poison(state) && loop->iterations == 1)
            TRY(fill_slots(worker, state, loop, VF_POISON));
        if (!state->is_filled)
            TRY(fill_slots(worker, state, loop, VF_INPUT));
        state->is_filled = false;
        struct guards guards;
        for (int role = 0; role < guarded_areas(state); role++)
            TRY(device->memory->fill(device, guard_region(worker, state, loop, role, &guards)));
    }
    return NULL;
}

static bool have_same_layout(const struct region *a, const struct region *b)
{
    bool alike = a->buffer == b->buffer && a->block_count == b->block_count;
    for (size_t i = 0; alike && i < a->block_count; i++)
        alike =
            a->blocks[i].offset == b->blocks[i].offset && a->blocks[i].count == b->blocks[i].count;
    return alike;
}

// The last check of what will hold the next input also fills it, which saves a pass over memory.
static struct error *check_slot(const struct worker *worker, struct rank_state *state,
                                const struct op_loop *loop, size_t slot)
{
    struct device *device = &state->rank->device;
    struct region output = slot_region(worker, state, loop, slot, VF_OUTPUT);
    struct region input = slot_region(worker, state, loop, slot, VF_INPUT), next = input;
    bool checks_input = input.block_count > 0 && keeps_input(state);
    const struct region *last = checks_input ? &input : &output;
    enum tally tally = checks_input ? TALLY_INPUT : TALLY_OUTPUT;
    next.pattern.operation += loop->slots;
    if (checks_input && output.block_count > 0)
        TRY(device->memory->check(device, &output, TALLY_OUTPUT));
    if (last->block_count == 0)
        return NULL;
    // In place, poison would cover the input, and new input a wrong output that is still to be
    // read.
    bool is_safe = !state->call->in_place || (!checks_input && !needs_poison(state));
    state->is_filled =
        loop->has_next && device->memory->renew && is_safe && have_same_layout(last, &next);
    return state->is_filled ? device->memory->renew(device, last, tally, &next)
                            : device->memory->check(device, last, tally);
}

static struct error *queue_checks(const struct worker *worker, struct rank_state *state,
                                  const struct op_loop *loop, bool guards_only)
{
    struct device *device = &state->rank->device;
    for (size_t slot = 0; !guards_only && slot < loop->slots; slot++)
        TRY(check_slot(worker, state, loop, slot));
    struct guards guards;
    for (int role = 0; role < guarded_areas(state); role++)
        TRY(device->memory->check(device, guard_region(worker, state, loop, role, &guards),
                                  TALLY_GUARD));
    return NULL;
}

// The block of `region` that holds `address`, and the element's index in it; or NULL.
static const struct vf_block *block_at(const struct region *region, uintptr_t address,
                                       size_t *index)
{
    size_t element = vf_type_size(region->pattern.type);
    for (size_t i = 0; i < region->block_count; i++) {
        *index = (address - (uintptr_t)region->buffer - region->blocks[i].offset) / element;
        if (*index < region->blocks[i].count)
            return &region->blocks[i];
    }
    return NULL;
}

// Says what the wrong bits are, where they are too many to be so by chance.
static void classify_wrong_bits(const struct worker *worker, const struct region *region,
                                const struct vf_block *block, size_t index, struct fault *fault)
{
    struct vf_pattern earlier = region->pattern;
    earlier.operation--;
    if (vf_type_size(earlier.type) < 4 || __builtin_popcountll(fault->actual ^ fault->expected) < 2)
        return;
    if (fault->actual == vf_element(&region->pattern, VF_POISON, block, index))
        fault->look = LOOKS_UNWRITTEN;
    else if (fault->actual == vf_element(&earlier, VF_OUTPUT, block, index))
        fault->look = LOOKS_STALE;
    for (size_t i = 0; earlier.op == VF_COPY && i < region->block_count; i++)
        if (fault->actual == vf_element(&region->pattern, VF_OUTPUT, &region->blocks[i], index))
            fault->owner = comm_job_rank(worker->session, worker->comm, region->blocks[i].from);
}

static struct error *describe_fault(const struct worker *worker, struct rank_state *state,
                                    const struct op_loop *loop, enum tally tally, uintptr_t address)
{
    struct fault *fault = &state->fault;
    *fault = (struct fault){.rank = state->rank->number,
                            .sender = NOBODY,
                            .owner = NOBODY,
                            .tally = tally,
                            .part = loop->part,
                            .iteration = loop->iterations == 1 ? loop->first + 1 : 0,
                            .size = worker->size};
    size_t places = tally == TALLY_GUARD ? (size_t)guarded_areas(state) : loop->slots, index;
    for (size_t place = 0; place < places; place++) {
        struct guards guards;
        struct region region = tally == TALLY_GUARD
                                   ? *guard_region(worker, state, loop, (int)place, &guards)
                                   : slot_region(worker, state, loop, place,
                                                 tally == TALLY_INPUT ? VF_INPUT : VF_OUTPUT);
        const struct vf_block *block = block_at(&region, address, &index);
        if (!block)
            continue;
        struct device *device = &state->rank->device;
        TRY(device->memory->read(device, &fault->actual, (const void *)address,
                                 vf_type_size(region.pattern.type)));
        fault->expected = vf_element(&region.pattern, region.view, block, index);
        fault->offset = (int64_t)(address - (uintptr_t)region.buffer -
                                  (tally == TALLY_GUARD ? GUARD_BYTES : 0));
        if (tally == TALLY_OUTPUT && block->from != VF_EVERY_RANK)
            fault->sender = comm_job_rank(worker->session, worker->comm, block->from);
        if (tally == TALLY_OUTPUT)
            classify_wrong_bits(worker, &region, block, index, fault);
        return NULL;
    }
    return fail(CODE_INTERNAL, "a check reported wrong data outside the buffers");
}

struct error *verify_check(struct worker *worker, const struct op_loop *loop, bool guards_only)
{
    begin_work(worker, loop);
    if (worker->test->idle)
        return NULL;
    for (int i = 0; i < worker->endpoints.count; i++)
        TRY(queue_checks(worker, &worker->states[i], loop, guards_only));
    for (struct rank_state *state = worker->states;
         state < worker->states + worker->endpoints.count; state++) {
        struct device *device = &state->rank->device;
        struct vf_tally tallies[TALLY_COUNT];
        TRY(device->memory->collect(device, tallies));
        for (enum tally tally = 0; tally < TALLY_COUNT; tally++) {
            if (tallies[tally].wrong > 0 && state->fault.wrong == 0)
                TRY(describe_fault(worker, state, loop, tally, tallies[tally].first));
            state->fault.wrong += tallies[tally].wrong;
            state->is_filled &= tallies[tally].wrong == 0;
        }
    }
    worker->verified_ops += guards_only || fresh_bits(worker->states) == 0 ? 0 : loop->slots;
    return NULL;
}
