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

static void make_room_for_samples(struct worker *worker, const struct case_request *request)
{
    uint64_t count = worker->test->iterations;
    worker->watches_cpu = request->watches_cpu;
    if (worker->session->options->loop.per_iteration)
        worker->samples = NEW(double, count);
    if (request->keeps_each_op)
        worker->loop_seconds = NEW(double, count);
    if (request->sched_stats && worker->thread == 0) {
        worker->sched_stats = request->sched_stats;
        worker->sched_times = NEW(struct sched_times, count);
    }
}

static struct error *work(void *context, int thread, struct heartbeat *heartbeat)
{
    const struct case_run *case_run = context;
    struct worker *worker = &case_run->workers[thread];
    const struct test_case *test = worker->test;
    const struct backend *backend = worker->session->backend;
    struct buffer_options buffer_options = buffer_options_for(worker->session, test->collective);
    worker->heartbeat = heartbeat;
    make_room_for_samples(worker, &case_run->request);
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
    if (!error)
        error = case_run->request.only_warms_up ? worker_warm_up(worker) : worker_measure(worker);
    return error_context(error, "%s, %zu bytes", test->collective->name, worker->size);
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
                         const struct test_case *test, struct case_request request)
{
    const struct options *options = session->options;
    struct case_run case_run = {.request = request,
                                .shape =
                                    case_shape(test, test->idle ? 0 : test->bytes, comm->ranks),
                                .workers = NEW(struct worker, options->threads),
                                .threads = (int)options->threads,
                                .states = NEW(struct rank_state, session->rank_count)};
    struct shape widest = case_shape(test, test->span, comm->ranks);
    size_t size = shape_size(test->collective, &case_run.shape);
    size_t slots = size ? max_size(shape_size(test->collective, &widest) / size, 1) : 1;
    bool is_first_use = comm_first_use(comm, test);
    for (int i = 0; i < session->rank_count; i++)
        case_run.states[i].rank = &session->ranks[i];
    for (int i = 0; i < case_run.threads; i++)
        case_run.workers[i] = (struct worker){.session = session,
                                              .comm = comm,
                                              .test = test,
                                              .thread = i,
                                              .endpoints = comm_endpoints(session, comm, i),
                                              .states = case_run.states + i * options->gpus,
                                              .size = size,
                                              .slots = slots,
                                              .seed = case_seed(session, comm, test),
                                              .rate = comm->rate,
                                              .is_first_use = is_first_use};
    enter(session, comm, &case_run, test->in_place ? "in place" : "out of place", case_run.threads);
    thread_pool_run(session->pool, work, &case_run);
    comm->rate = case_run.workers->rate;
    comm->ops += case_run.workers->ops;
    comm->verified_ops += case_run.workers->verified_ops;
    enter(session, comm, &case_run, "collecting the results", 0);
    struct checked_case checked = {test, case_run.states, 0};
    gather_wrong_data(session, &checked, 1);
    case_run.wrong = checked.wrong;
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
