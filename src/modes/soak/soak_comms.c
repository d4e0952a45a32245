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

static void form_groups(struct rig *rig)
{
    const struct session *session = rig->session;
    int64_t size = session->options->soak.group_hosts;
    int *groups = draw_groups(hash_add(session->seed, rig->draws), session->job.hosts,
                              size == OPTION_UNSET ? session->job.hosts : (int)size);
    session_enter(session, "forming the groups");
    team_form(session, &rig->team, groups[job_self(&session->job)->host]);
    rig->is_open = true;
    free(groups);
}

// Sizes that were asked for, or that the timeline already holds, cannot shrink.
static struct error *equip(struct rig *rig)
{
    struct mix *mix = rig->mix;
    TRY(team_connect(rig->session, &rig->team, PATTERN_ANY));
    TRY(fit_memory(&mix->plan, rig->session, &rig->team));
    team_attach(rig->session, &rig->team);
    for (size_t i = 0; i < mix->count; i++) {
        struct load *load = &mix->loads[i];
        rig->paces[i] = (struct pace){0};
        if (load->grows)
            load_resize(load, min_size(load->step.bytes, mix->plan.max_bytes));
        if (load->step.bytes > mix->plan.max_bytes)
            return error_agreed(fail(CODE_UNSUPPORTED, "there is no memory for %s of %s",
                                     load->step.collective->name,
                                     size_label(load->step.bytes).text));
    }
    return NULL;
}

struct error *rig_start(struct rig *rig, struct session *session, struct mix *mix,
                        const struct criteria *criteria)
{
    *rig = (struct rig){.session = session,
                        .mix = mix,
                        .paces = NEW(struct pace, MOST_LOADS),
                        .attendance = attendance_open(),
                        .laps.each = NEW(struct lap, MOST_LAPS)};
    int64_t size = session->options->soak.group_hosts;
    if (size > session->job.hosts)
        return error_agreed(fail(CODE_USAGE, "--group-hosts %d is more than the job's %d host%s",
                                 (int)size, session->job.hosts,
                                 plural((size_t)session->job.hosts)));
    form_groups(rig);
    TRY(fit_backend(&mix->plan, session, &rig->team));
    uint64_t most =
        group_combine_integer(&session->job.world, COMBINE_MAX, (uint64_t)rig->team.ranks);
    TRY(error_agreed(mix_list(mix, criteria, session->backend, session->memory != &host_memory,
                              rig->team.smallest, (int)most)));
    return equip(rig);
}

void rig_close(struct rig *rig)
{
    if (!rig->is_open)
        return;
    team_close(rig->session, &rig->team);
    buffers_release(rig->session);
    rig->is_open = false;
}

struct error *rig_reopen(struct rig *rig, bool new_draw)
{
    rig_close(rig);
    rig->draws += new_draw;
    form_groups(rig);
    return equip(rig);
}

void rig_free(struct rig *rig)
{
    rig_close(rig);
    attendance_close(&rig->attendance);
    free(rig->laps.each);
    free(rig->paces);
}

void rig_run(struct rig *rig, size_t load, uint64_t count)
{
    struct step *step = &rig->mix->loads[load].step;
    step->iterations = count;
    step->cycle = rig->steps++;
    rig->team.pace = rig->paces[load];
    measure_laps(rig->session, &rig->team, step, &rig->attendance, &rig->laps);
    rig->paces[load] = rig->team.pace;
    step->earlier += count;
}
