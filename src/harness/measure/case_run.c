#include "harness/measure/case_run.h"

#include <stdlib.h>

#include "base/alloc.h"

uint64_t case_seed(const struct session *session, const struct comm *comm,
                   const struct test_case *test)
{
    const uint64_t parts[] = {session->seed + test->cycle,
                              test->type,
                              test->op,
                              (uint64_t)(test->collective->rooted ? test->root : 0),
                              test->bytes,
                              test->in_place,
                              (uint64_t)comm->colour};
    uint64_t seed = hash_text(0, test->collective->name);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        seed = hash_add(seed, parts[i]);
    return seed;
}

static struct error *work(void *context, int thread, struct heartbeat *heartbeat)
{
    const struct case_run *case_run = context;
    struct worker *worker = &case_run->workers[thread];
    const struct test_case *test = worker->test;
    const struct backend *backend = worker->session->backend;
    struct buffer_options buffer_options = buffer_options_for(worker->session, test->collective);
    worker->heartbeat = heartbeat;
    for (int i = 0; i < worker->endpoints.count; i++) {
        struct endpoint *endpoint = &worker->endpoints.each[i];
        struct rank_state *state = &worker->states[i];
        layout_build(&state->layout, test->collective, &case_run->shape, test->type, test->op,
                     endpoint->rank);
        struct slot_sizes sizes =
            slot_sizes_of(&state->layout, worker->size, test->in_place, &buffer_options);
        endpoint->call = call_for(state->rank, &state->layout, &sizes, test->in_place,
                                  &buffer_options, state->areas);
        state->call = &endpoint->call;
    }
    heartbeat_advance(heartbeat, ACTIVITY_CALLING, 0);
    struct error *error =
        backend->prepare && !test->idle ? backend->prepare(&worker->endpoints) : NULL;
    return error_context(error ? error : case_run->task(worker, case_run->context), "%s, %zu bytes",
                         test->collective->name, worker->size);
}

static void enter(const struct session *session, const struct comm *comm,
                  const struct case_run *case_run, const char *name, int threads)
{
    const struct worker *first = case_run->workers;
    watchdog_enter(session->watchdog, &(struct phase){.name = name,
                                                      .collective = first->test->collective->name,
                                                      .size = first->size,
                                                      .group = comm->colour,
                                                      .threads = threads,
                                                      .limit = OPERATION_LIMIT});
}

struct case_run run_case(const struct session *session, struct comm *comm,
                         const struct test_case *test, case_run_task *task, void *context)
{
    const struct table_settings *sweep = &session->options->sweep;
    struct case_run case_run = {.task = task,
                                .context = context,
                                .shape =
                                    case_shape(test, test->idle ? 0 : test->bytes, comm->ranks),
                                .workers = NEW(struct worker, sweep->threads),
                                .threads = (int)sweep->threads,
                                .states = NEW(struct rank_state, session->rank_count)};
    struct shape widest = case_shape(test, test->span, comm->ranks);
    size_t size = shape_size(test->collective, &case_run.shape);
    size_t slots = size ? max_size(shape_size(test->collective, &widest) / size, 1) : 1;
    bool is_first_use = comm_first_use(comm, test);
    for (int i = 0; i < session->rank_count; i++)
        case_run.states[i].rank = &session->ranks[i];
    for (int i = 0; i < case_run.threads; i++)
        case_run.workers[i] =
            (struct worker){.session = session,
                            .comm = comm,
                            .test = test,
                            .thread = i,
                            .endpoints = comm_endpoints(session, comm, i),
                            .states = case_run.states + i * sweep->gpus,
                            .size = size,
                            .slots = slots,
                            .seed = case_seed(session, comm, test),
                            .rate = comm->rate,
                            .is_first_use = is_first_use,
                            .samples = sweep->per_iteration ? NEW(double, test->iterations) : NULL};
    enter(session, comm, &case_run, test->in_place ? "in place" : "out of place", case_run.threads);
    thread_pool_run(session->pool, work, &case_run);
    comm->rate = case_run.workers[0].rate;
    enter(session, comm, &case_run, "collecting the results", 0);
    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    return case_run;
}

void case_run_free(const struct session *session, struct case_run *case_run)
{
    for (int i = 0; i < session->rank_count; i++)
        layout_free(&case_run->states[i].layout);
    for (int i = 0; i < case_run->threads; i++) {
        free(case_run->workers[i].samples);
        free(case_run->workers[i].loop_seconds);
        free(case_run->workers[i].sched_times);
    }
    free(case_run->states);
    free(case_run->workers);
}
