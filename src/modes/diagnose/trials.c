#include "modes/diagnose/trials.h"

#include "base/alloc.h"

const char *const round_names[] = {"inside",    "neighbours",  "all_pairs",    "retest",
                                   "links",     "one_link",    "switch_alone", "far_alone",
                                   "near_load", "switch_load", "far_load"};

static void add_flow(struct trials *trials, const struct cluster *cluster,
                     const struct round *round, int from, int to, int rail)
{
    const struct cluster_host *sender = &cluster->hosts[from], *receiver = &cluster->hosts[to];
    APPEND(trials->flows, trials->count,
           (struct flow){.kind = round->kind,
                         .round = trials->rounds,
                         .height = round->height,
                         .from = from,
                         .to = to,
                         .from_port = sender->first_port + rail % sender->rails,
                         .to_port = receiver->first_port + rail % receiver->rails,
                         .rail = rail});
}

size_t trials_add_round(struct trials *trials, const struct cluster *cluster,
                        const struct round *round)
{
    size_t first = trials->count;
    for (const struct pair *pair = round->pairs; pair < round->pairs + round->count; pair++) {
        int a = cluster->hosts[pair->a].rails, b = cluster->hosts[pair->b].rails;
        // A port can stand in for a missing rail only while the rails take turns.
        int rails = (a < b) == round_is_loaded(round->kind) ? a : b;
        if (round->kind == ROUND_INTRA_HOST)
            add_flow(trials, cluster, round, pair->a, pair->a, 0);
        for (int rail = 0; round->kind != ROUND_INTRA_HOST && rail < rails; rail++) {
            add_flow(trials, cluster, round, pair->a, pair->b, rail);
            add_flow(trials, cluster, round, pair->b, pair->a, rail);
        }
    }
    trials->rounds++;
    return first;
}
