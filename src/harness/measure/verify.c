// Fills a burst's slots, and checks outputs, inputs and guards afterwards.
#include "harness/measure/worker.h"

// Stale data can equal fresh data in a few elements, so small outputs are poisoned first. In a
// large one a lost message cannot hide that way, and the extra pass would only cost time.
#define LARGEST_POISONED (64 * KIB)

struct guards {
    struct vf_block blocks[2];
    struct region region;
};

static struct region slot_region(const struct worker *worker, const struct share *share,
                                 const struct burst *burst, size_t slot, enum vf_view view)
{
    const struct layout *layout = &share->layout;
    const struct call *call = share->call;
    struct region region = {
        .pattern = {worker->seed, burst->data + slot, layout->type, layout->op, layout->ranks},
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
static unsigned fresh_bits(const struct share *share)
{
    const struct layout *layout = &share->layout;
    struct vf_pattern pattern = {.type = layout->type, .op = layout->op, .ranks = layout->ranks};
    return vf_strength_of(&pattern).fresh_bits;
}

// In place there is one area, and so one pair of guards.
static int guarded_areas(const struct share *share)
{
    return share->call->in_place ? 1 : ROLE_COUNT;
}

static const struct region *guard_region(const struct worker *worker, const struct share *share,
                                         const struct burst *burst, int role, struct guards *guards)
{
    const struct area *area = &share->areas[role];
    int rank = share->layout.rank;
    guards->blocks[0] = (struct vf_block){0, GUARD_BYTES, rank, 2 * role};
    guards->blocks[1] = (struct vf_block){GUARD_BYTES + burst->slots * area->stride, GUARD_BYTES,
                                          rank, 2 * role + 1};
    guards->region =
        (struct region){.pattern = {~worker->seed, burst->data, VF_UINT8, VF_COPY, VF_MAX_RANKS},
                        .view = VF_INPUT,
                        .buffer = area->start - GUARD_BYTES,
                        .blocks = guards->blocks,
                        .block_count = 2};
    return &guards->region;
}

// An in-place operation may use its input as it likes, unless it has nothing to put there.
static bool keeps_input(const struct share *share)
{
    return !share->call->in_place || share->layout.output_count == 0 ||
           share->layout.primitive == PRIMITIVE_SCATTER;
}

static void begin_work(struct worker *worker, const struct burst *burst)
{
    size_t bytes = worker->size * burst->slots * (size_t)worker->lane.count;
    pulse_move(worker->pulse, ACTIVITY_WORKING, memory_allowance(bytes));
}

static struct error *fill_slots(const struct worker *worker, struct share *share,
                                const struct burst *burst, enum vf_view view)
{
    struct device *device = &share->rank->device;
    for (size_t slot = 0; slot < burst->slots; slot++) {
        struct region region = slot_region(worker, share, burst, slot, view);
        if (region.block_count > 0)
            TRY(device->memory->fill(device, &region));
    }
    return NULL;
}

struct error *verify_poison(struct worker *worker, const struct burst *burst)
{
    begin_work(worker, burst);
    for (int i = 0; i < worker->lane.count; i++)
        TRY(fill_slots(worker, &worker->shares[i], burst, VF_POISON));
    return NULL;
}

static bool needs_poison(const struct share *share)
{
    return share->layout.recv_bytes <= LARGEST_POISONED || fresh_bits(share) < 4;
}

struct error *verify_arm(struct worker *worker, const struct burst *burst)
{
    begin_work(worker, burst);
    for (struct share *share = worker->shares; share < worker->shares + worker->lane.count;
         share++) {
        struct device *device = &share->rank->device;
        if (needs_poison(share) && burst->iterations == 1)
            TRY(fill_slots(worker, share, burst, VF_POISON));
        if (!share->is_filled)
            TRY(fill_slots(worker, share, burst, VF_INPUT));
        share->is_filled = false;
        struct guards guards;
        for (int role = 0; role < guarded_areas(share); role++)
            TRY(device->memory->fill(device, guard_region(worker, share, burst, role, &guards)));
    }
    return NULL;
}

static bool lie_alike(const struct region *a, const struct region *b)
{
    bool alike = a->buffer == b->buffer && a->block_count == b->block_count;
    for (size_t i = 0; alike && i < a->block_count; i++)
        alike =
            a->blocks[i].offset == b->blocks[i].offset && a->blocks[i].count == b->blocks[i].count;
    return alike;
}

// The last check of what will hold the next input also fills it, which saves a pass over memory.
static struct error *check_slot(const struct worker *worker, struct share *share,
                                const struct burst *burst, size_t slot)
{
    struct device *device = &share->rank->device;
    struct region output = slot_region(worker, share, burst, slot, VF_OUTPUT);
    struct region input = slot_region(worker, share, burst, slot, VF_INPUT), next = input;
    bool checks_input = input.block_count > 0 && keeps_input(share);
    const struct region *last = checks_input ? &input : &output;
    enum tally tally = checks_input ? TALLY_INPUT : TALLY_OUTPUT;
    next.pattern.operation += burst->slots;
    if (checks_input && output.block_count > 0)
        TRY(device->memory->check(device, &output, TALLY_OUTPUT));
    if (last->block_count == 0)
        return NULL;
    // In place, poison would cover the input, and new input a wrong output that is still to be
    // read.
    bool is_safe = !share->call->in_place || (!checks_input && !needs_poison(share));
    share->is_filled =
        burst->has_next && device->memory->renew && is_safe && lie_alike(last, &next);
    return share->is_filled ? device->memory->renew(device, last, tally, &next)
                            : device->memory->check(device, last, tally);
}

static struct error *queue_checks(const struct worker *worker, struct share *share,
                                  const struct burst *burst, bool guards_only)
{
    struct device *device = &share->rank->device;
    for (size_t slot = 0; !guards_only && slot < burst->slots; slot++)
        TRY(check_slot(worker, share, burst, slot));
    struct guards guards;
    for (int role = 0; role < guarded_areas(share); role++)
        TRY(device->memory->check(device, guard_region(worker, share, burst, role, &guards),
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
static void recognise(const struct worker *worker, const struct region *region,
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
            fault->owner = team_job_rank(worker->session, worker->team, region->blocks[i].from);
}

static struct error *describe_fault(const struct worker *worker, struct share *share,
                                    const struct burst *burst, enum tally tally, uintptr_t address)
{
    struct fault *fault = &share->fault;
    *fault = (struct fault){.rank = share->rank->number,
                            .sender = NOBODY,
                            .owner = NOBODY,
                            .tally = tally,
                            .part = burst->part,
                            .iteration = burst->iterations == 1 ? burst->first + 1 : 0,
                            .size = worker->size};
    size_t places = tally == TALLY_GUARD ? (size_t)guarded_areas(share) : burst->slots, index;
    for (size_t place = 0; place < places; place++) {
        struct guards guards;
        struct region region = tally == TALLY_GUARD
                                   ? *guard_region(worker, share, burst, (int)place, &guards)
                                   : slot_region(worker, share, burst, place,
                                                 tally == TALLY_INPUT ? VF_INPUT : VF_OUTPUT);
        const struct vf_block *block = block_at(&region, address, &index);
        if (!block)
            continue;
        struct device *device = &share->rank->device;
        TRY(device->memory->read(device, &fault->actual, (const void *)address,
                                 vf_type_size(region.pattern.type)));
        fault->expected = vf_element(&region.pattern, region.view, block, index);
        fault->offset = (int64_t)(address - (uintptr_t)region.buffer -
                                  (tally == TALLY_GUARD ? GUARD_BYTES : 0));
        if (tally == TALLY_OUTPUT && block->from != VF_EVERY_RANK)
            fault->sender = team_job_rank(worker->session, worker->team, block->from);
        if (tally == TALLY_OUTPUT)
            recognise(worker, &region, block, index, fault);
        return NULL;
    }
    return fail(CODE_INTERNAL, "a check reported wrong data outside the buffers");
}

struct error *verify_check(struct worker *worker, const struct burst *burst, bool guards_only)
{
    begin_work(worker, burst);
    if (worker->step->idle)
        return NULL;
    for (int i = 0; i < worker->lane.count; i++)
        TRY(queue_checks(worker, &worker->shares[i], burst, guards_only));
    for (struct share *share = worker->shares; share < worker->shares + worker->lane.count;
         share++) {
        struct device *device = &share->rank->device;
        struct vf_tally tallies[TALLY_COUNT];
        TRY(device->memory->collect(device, tallies));
        for (enum tally tally = 0; tally < TALLY_COUNT; tally++) {
            if (tallies[tally].wrong > 0 && share->fault.wrong == 0)
                TRY(describe_fault(worker, share, burst, tally, tallies[tally].first));
            share->fault.wrong += tallies[tally].wrong;
            share->is_filled &= tallies[tally].wrong == 0;
        }
    }
    worker->verified_ops += guards_only || fresh_bits(worker->shares) == 0 ? 0 : burst->slots;
    return NULL;
}
