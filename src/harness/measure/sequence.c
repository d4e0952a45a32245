#include "harness/measure/sequence.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "harness/measure/case_run.h"
#include "harness/measure/sequence_overlap.h"
#include "job/machine.h"

#define SLOT_ALIGNMENT ((size_t)4096)

struct sequence {
    const struct session *session;
    struct prepared_item *prepared_items;
    size_t count;
    struct overlap overlap;
    double began;
    double backlog; // the seconds that overlapping calls may hold up anything after them
};

static const struct op_loop one_call = {
    .part = PART_TIMED, .iterations = 1, .batch = 1, .slots = 1};

void item_needs(const struct collective *collective, const struct shape *shape, bool symmetric,
                size_t needs[ROLE_COUNT])
{
    size_t size = shape_size(collective, shape), part = shape->count * shape->element;
    size_t bytes[ROLE_COUNT] = {size, size};
    if (!symmetric && collective->primitive == PRIMITIVE_ALL_GATHER)
        bytes[ROLE_SEND] = part;
    if (!symmetric && collective->primitive == PRIMITIVE_REDUCE_SCATTER)
        bytes[ROLE_RECV] = part;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        needs[role] =
            add_sizes(buffer_bytes(bytes[role], 1, &(struct buffer_options){0}), SLOT_ALIGNMENT) &
            ~(SLOT_ALIGNMENT - 1);
}

enum overlap_reach overlap_reach_of(const struct backend *backend)
{
    return backend->poll ? OVERLAPS_ALL : backend->start ? OVERLAPS_PLAIN : OVERLAPS_NONE;
}

// `start` runs the others whole. Ranks start a queued call at different points between their
// blocking calls, so that would deadlock.
bool call_can_overlap(enum overlap_reach reach, const struct collective *collective,
                      const struct shape *shape)
{
    size_t elements = shape_size(collective, shape) / shape->element;
    bool is_plain = !collective->rooted && (!collective->reduces || elements <= INT_MAX);
    return reach == OVERLAPS_ALL || (reach == OVERLAPS_PLAIN && is_plain);
}

static bool is_own_call(const struct sequence_item *item)
{
    return item->test.collective && !item->test.idle;
}

static void set_up(const struct session *session, struct prepared_item *prepared,
                   struct sequence_item *item)
{
    const struct test_case *test = &item->test;
    struct rank_state *state = &prepared->state;
    prepared->item = item;
    item->began = item->seconds = 0;
    if (!is_own_call(item))
        return;
    struct buffer_options buffer_options = buffer_options_for(session, test->collective);
    prepared->worker = (struct worker){.session = session,
                                       .comm = item->comm,
                                       .test = test,
                                       .heartbeat = session->heartbeat,
                                       .endpoints = item->comm->all,
                                       .states = state,
                                       .size = shape_size(test->collective, &item->shape),
                                       .seed = case_seed(session, item->comm, test),
                                       .is_first_use = comm_first_use(item->comm, test)};
    state->rank = session->ranks;
    state->call = &prepared->call;
    layout_build(&state->layout, test->collective, &item->shape, test->type, test->op,
                 item->comm->all.each->rank);
    struct slot_sizes sizes =
        slot_sizes_of(&state->layout, prepared->worker.size, false, &buffer_options);
    struct rank shifted = *session->ranks;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        shifted.buffers[role].base = (char *)shifted.buffers[role].base + item->offsets[role];
    prepared->call =
        call_for(&shifted, &state->layout, &sizes, false, &buffer_options, state->areas);
}

// Each item is a phase, so that a hang names its collective and the rank that never came.
static void enter(const struct sequence *sequence, const char *name,
                  const struct sequence_item *item)
{
    const struct collective *collective = item ? item->test.collective : NULL;
    watchdog_enter(sequence->session->watchdog,
                   &(struct phase){.name = name,
                                   .collective = collective ? collective->name : NULL,
                                   .size = collective ? item->test.bytes : 0,
                                   .limit = OPERATION_LIMIT + sequence->backlog});
}

static double next_poll(const struct sequence *sequence)
{
    double now = clock_now();
    return now + machine_poll_gap(now - sequence->overlap.started_at);
}

static struct error *compute(struct sequence *sequence, double seconds)
{
    double end = clock_now() + seconds;
    heartbeat_advance(sequence->session->heartbeat, ACTIVITY_WORKING, seconds);
    while (overlap_is_busy(&sequence->overlap) && clock_now() < end) {
        TRY(overlap_advance(&sequence->overlap));
        machine_wait_until(fmin(next_poll(sequence), end));
    }
    machine_wait_until(end);
    return NULL;
}

static struct error *call_and_wait(struct sequence *sequence, struct prepared_item *prepared)
{
    const struct backend *backend = sequence->session->backend;
    TRY(item_prepare(prepared));
    double start = clock_now();
    prepared->item->began = start - sequence->began;
    TRY(backend->launch(&prepared->worker.endpoints, 0));
    TRY(endpoints_wait(backend, &prepared->worker.endpoints));
    prepared->item->seconds = clock_now() - start;
    return NULL;
}

// Calls that overlap add up their allowances, so only one of them has time to connect.
static double claim_allowance(const struct sequence *sequence, const struct prepared_item *prepared)
{
    struct comm *comm = prepared->item->comm;
    double connecting = prepared->worker.is_first_use ? setup_limit(comm->ranks) : 0;
    return fmax(connecting - sequence->backlog, 0) +
           transfer_allowance(&comm->rate, prepared->worker.size);
}

static struct error *run_item(struct sequence *sequence, struct prepared_item *prepared)
{
    const struct session *session = sequence->session;
    struct sequence_item *item = prepared->item;
    enter(sequence, item->test.origin, item);
    TRY(compute(sequence, item->compute_seconds));
    double allowance = is_own_call(item) ? claim_allowance(sequence, prepared) : 0;
    heartbeat_advance(session->heartbeat, ACTIVITY_CALLING, allowance);
    if (!is_own_call(item))
        return NULL;
    if (item->overlaps) {
        sequence->backlog += allowance;
        return overlap_add(&sequence->overlap, prepared);
    }
    TRY(overlap_advance(&sequence->overlap));
    return item_error(prepared, call_and_wait(sequence, prepared));
}

// A queue does not tell which of its calls it is at, so only without one does a hang name the row.
static struct error *drain(struct sequence *sequence)
{
    const struct session *session = sequence->session;
    struct overlap *overlap = &sequence->overlap;
    for (size_t i = 0; i < overlap->count; i++) {
        const struct sequence_item *item =
            session->backend->poll ? NULL : overlap->prepared_items[i]->item;
        enter(sequence, item ? item->test.origin : "the calls that overlap", item);
        heartbeat_advance(session->heartbeat, ACTIVITY_DRAINING, 0);
        for (bool is_first = true; overlap->ended <= i; is_first = false) {
            if (!is_first)
                machine_wait_until(next_poll(sequence));
            TRY(overlap_advance(overlap));
        }
    }
    return NULL;
}

static struct error *run_items(struct sequence *sequence, double *seconds)
{
    sequence->began = clock_now();
    for (size_t i = 0; i < sequence->count; i++)
        TRY(run_item(sequence, &sequence->prepared_items[i]));
    TRY(drain(sequence));
    *seconds = clock_now() - sequence->began;
    return overlap_read_times(&sequence->overlap);
}

// Ranks have different calls, so their advances are not counted: only that they make progress.
static struct error *fill_or_check(struct sequence *sequence, bool fills)
{
    const struct session *session = sequence->session;
    struct heartbeat uncounted = {0};
    size_t largest = 0;
    for (size_t i = 0; i < sequence->count; i++)
        largest = max_size(largest, sequence->prepared_items[i].worker.size);
    enter(sequence, fills ? "filling the buffers" : "verifying", NULL);
    heartbeat_advance(session->heartbeat, ACTIVITY_WORKING, memory_allowance(largest));
    for (size_t i = 0; i < sequence->count; i++) {
        struct worker *worker = &sequence->prepared_items[i].worker;
        heartbeat_iteration(session->heartbeat, i);
        worker->heartbeat = &uncounted;
        if (worker->test)
            TRY(fills ? verify_fill(worker, &one_call) : verify_check(worker, &one_call, false));
        worker->heartbeat = NULL;
    }
    heartbeat_iteration(session->heartbeat, sequence->count);
    return session->memory->finish(&session->ranks->device);
}

static void barrier(const struct sequence *sequence)
{
    heartbeat_advance(sequence->session->heartbeat, ACTIVITY_BARRIER, 0);
    group_barrier(&sequence->session->job.world);
}

static struct error *reserve_marks(const struct sequence *sequence)
{
    for (size_t i = 0; sequence->session->backend->poll && i < sequence->count; i++) {
        const struct prepared_item *prepared = &sequence->prepared_items[i];
        if (is_own_call(prepared->item) && prepared->item->overlaps) {
            struct device *device = prepared->worker.endpoints.each->device;
            return device->memory->reserve_marks(device, 2 * sequence->count);
        }
    }
    return NULL;
}

static struct error *run(struct sequence *sequence, double *seconds)
{
    TRY(reserve_marks(sequence));
    TRY(fill_or_check(sequence, true));
    barrier(sequence);
    TRY(run_items(sequence, seconds));
    barrier(sequence);
    sequence->backlog = 0;
    return fill_or_check(sequence, false);
}

static void gather_faults(const struct sequence *sequence)
{
    struct checked_case *cases = NEW(struct checked_case, sequence->count);
    for (size_t i = 0; i < sequence->count; i++) {
        const struct prepared_item *prepared = &sequence->prepared_items[i];
        cases[i] = (struct checked_case){&prepared->item->test, &prepared->state, 0};
    }
    gather_wrong_data(sequence->session, cases, sequence->count);
    for (size_t i = 0; i < sequence->count; i++)
        sequence->prepared_items[i].item->wrong = cases[i].wrong;
    free(cases);
}

double sequence_run(const struct session *session, struct sequence_item *items, size_t count)
{
    struct sequence sequence = {.session = session,
                                .prepared_items = NEW(struct prepared_item, count),
                                .count = count,
                                .overlap = {.backend = session->backend,
                                            .prepared_items = NEW(struct prepared_item *, count)}};
    for (size_t i = 0; i < count; i++)
        set_up(session, &sequence.prepared_items[i], &items[i]);
    double seconds = 0;
    session_abort_on(session, run(&sequence, &seconds));
    gather_faults(&sequence);
    for (struct prepared_item *prepared = sequence.prepared_items;
         prepared < sequence.prepared_items + count; prepared++) {
        if (is_own_call(prepared->item))
            rate_estimate_update(&prepared->item->comm->rate, prepared->worker.size,
                                 prepared->item->seconds);
        layout_free(&prepared->state.layout);
    }
    free(sequence.overlap.prepared_items);
    free(sequence.prepared_items);
    return seconds;
}
