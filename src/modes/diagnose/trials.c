#include "modes/diagnose/trials.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

const char *const round_names[] = {"inside",    "neighbours",  "all_pairs",    "retest",
                                   "links",     "one_link",    "switch_alone", "far_alone",
                                   "near_load", "switch_load", "far_load",     "watch"};

static void add_flow(struct trials *trials, const struct cluster *cluster,
                     const struct round *round, int from, int to, int rail)
{
    const struct cluster_host *sender = &cluster->hosts[from], *receiver = &cluster->hosts[to];
    // Flows are also taken off, so the array keeps its own size.
    if (trials->count == trials->room)
        APPEND(trials->flows, trials->room, (struct flow){0});
    trials->flows[trials->count++] =
        (struct flow){.kind = round->kind,
                      .round = trials->rounds,
                      .height = round->height,
                      .from = from,
                      .to = to,
                      .from_port = sender->first_port + rail % sender->rails,
                      .to_port = receiver->first_port + rail % receiver->rails,
                      .rail = rail};
}

size_t trials_add_round(struct trials *trials, const struct cluster *cluster,
                        const struct round *round)
{
    size_t first = trials->count;
    for (const struct pair *pair = round->pairs; pair < round->pairs + round->count; pair++) {
        int a = cluster->hosts[pair->a].rails, b = cluster->hosts[pair->b].rails;
        // A port can stand in for a missing rail only while the rails take turns.
        int rails = (a < b) == round_runs_rails_at_once(round) ? a : b;
        if (round->kind == ROUND_INTRA_HOST)
            add_flow(trials, cluster, round, pair->a, pair->a, 0);
        for (int rail = 0; round->kind != ROUND_INTRA_HOST && rail < rails; rail++) {
            if (round->skipped_rails && round->skipped_rails[rail])
                continue;
            add_flow(trials, cluster, round, pair->a, pair->b, rail);
            add_flow(trials, cluster, round, pair->b, pair->a, rail);
        }
    }
    trials->rounds++;
    return first;
}

void trials_note_stalls(struct trials *trials, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        trials->longest_stall = fmax(trials->longest_stall, trials->flows[i].stall);
}

void trials_free(struct trials *trials)
{
    free(trials->flows);
    free(trials->unsteady);
}

bool is_unsteady_link(const struct trials *trials, int a, int b)
{
    for (size_t i = 0; i < trials->unsteady_count; i++) {
        const struct unsteady_part *part = &trials->unsteady[i];
        if (part->kind == UNSTEADY_LINK && part->certainty == CERTAINTY_PROVEN &&
            ((part->host == a && part->peer == b) || (part->host == b && part->peer == a)))
            return true;
    }
    return false;
}

bool is_behind_unsteady_uplink(const struct cluster *cluster, const struct trials *trials, int host)
{
    for (size_t i = 0; i < trials->unsteady_count; i++) {
        const struct unsteady_part *part = &trials->unsteady[i];
        if (part->kind == UNSTEADY_UPLINK && part->certainty == CERTAINTY_PROVEN &&
            part->index == cluster->topology->leaf_of[host])
            return true;
    }
    return false;
}
