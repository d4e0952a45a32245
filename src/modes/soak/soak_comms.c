#include "modes/soak/soak_comms.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/plan/fit_to_job.h"

int *draw_groups(uint64_t seed, int hosts, int size)
{
    int *groups = NEW(int, hosts);
    for (int host = 0; host < hosts; host++) {
        seed = hash_add(hash_add(seed, (uint64_t)host), 0);
        int other = (int)(seed % (uint64_t)(host + 1));
        groups[host] = groups[other];
        groups[other] = host % (hosts / size);
    }
    return groups;
}

int *soak_comms_groups(const struct soak_comms *comms)
{
    const struct session *session = comms->session;
    int64_t size = session->options->soak.group_hosts;
    return draw_groups(hash_add(session->seed, comms->draw), session->job.hosts,
                       size == OPTION_UNSET ? session->job.hosts : (int)size);
}

static void form_groups(struct soak_comms *comms)
{
    struct session *session = comms->session;
    int *groups = soak_comms_groups(comms);
    comm_form(session, &comms->comm, groups[job_self(&session->job)->host], PATTERN_ANY);
    free(groups);
}

// Sizes that were asked for, or that the timeline already holds, cannot shrink.
static struct error *size_buffers(void *context, size_t *needs)
{
    struct soak_comms *comms = context;
    struct load_set *load_set = comms->load_set;
    TRY(fit_memory(&load_set->plan, comms->session, needs));
    for (size_t i = 0; i < load_set->count; i++) {
        struct load *load = &load_set->loads[i];
        comms->rates[i] = (struct rate_estimate){0};
        if (load->grows)
            load_resize(load, min_size(load->test.bytes, load_set->plan.max_bytes));
        if (load->test.bytes > load_set->plan.max_bytes)
            return error_agreed(fail(CODE_UNSUPPORTED, "there is no memory for %s of %s",
                                     load->test.collective->name,
                                     size_label(load->test.bytes).text));
    }
    return NULL;
}

struct error *soak_comms_start(struct soak_comms *comms, struct session *session,
                               struct load_set *load_set, const struct criteria *criteria)
{
    *comms = (struct soak_comms){.session = session,
                                 .load_set = load_set,
                                 .rates = NEW(struct rate_estimate, MAX_LOADS),
                                 .sched_stats = sched_stats_open(),
                                 .samples.each = NEW(struct op_sample, MAX_OP_SAMPLES)};
    int64_t size = session->options->soak.group_hosts;
    if (size > session->job.hosts)
        return error_agreed(fail(CODE_USAGE, "--group-hosts %d is more than the job's %d host%s",
                                 (int)size, session->job.hosts,
                                 plural((size_t)session->job.hosts)));
    form_groups(comms);
    TRY(fit_backend(&load_set->plan, session, &comms->comm));
    uint64_t max =
        group_combine_integer(&session->job.world, COMBINE_MAX, (uint64_t)comms->comm.ranks);
    TRY(error_agreed(load_set_list(load_set, criteria, session->backend, session->memory->on_gpu,
                                   comms->comm.smallest, (int)max)));
    return comms_start(comms->session, size_buffers, comms);
}

struct error *soak_comms_reopen(struct soak_comms *comms)
{
    form_groups(comms);
    return comms_start(comms->session, size_buffers, comms);
}

void soak_comms_free(struct soak_comms *comms)
{
    sched_stats_close(&comms->sched_stats);
    free(comms->samples.each);
    free(comms->rates);
}

void soak_comms_run(struct soak_comms *comms, size_t load, uint64_t count)
{
    struct test_case *test = &comms->load_set->loads[load].test;
    test->iterations = count;
    test->cycle = comms->steps++;
    comms->comm.rate = comms->rates[load];
    measure_op_samples(comms->session, &comms->comm, test, &comms->sched_stats, &comms->samples);
    comms->rates[load] = comms->comm.rate;
    test->earlier += count;
}
