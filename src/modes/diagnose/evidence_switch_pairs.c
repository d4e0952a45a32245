// Two good switches that are slow only with each other, as when one of a dragonfly's global links
// is degraded.
#include <math.h>
#include <stdlib.h>

#include "modes/diagnose/evidence.h"

enum { PAIRS_FOR_EACH_PATH = 5 }; // or more, if the slow ones are to stand out

static bool joins(const struct weak_path *path, const struct observation *seen)
{
    return path->from == seen->from && path->to == seen->to;
}

static struct weak_path path_of(const struct observations *all, const struct observation *one)
{
    struct weak_path path = {.from = one->from, .to = one->to};
    for (const struct observation *seen = all->items; seen < all->items + all->count; seen++) {
        if (joins(&path, seen)) {
            path.trials++;
            path.bandwidth = fmax(path.bandwidth, seen->value);
        }
    }
    return path;
}

static bool is_listed(const struct path_evidence *evidence, const struct observation *seen)
{
    for (int i = 0; i < evidence->count; i++)
        if (joins(&evidence->paths[i], seen))
            return true;
    return false;
}

// Where pairs of good switches are fast in one trial and slow in another, routes collide by chance,
// and only a loss beyond what that does stands out.
static void drop_chance_collisions(struct path_evidence *evidence)
{
    int kept = 0;
    for (int i = 0; i < evidence->count; i++)
        if (evidence->paths[i].bandwidth < 0.4 * evidence->baseline)
            evidence->paths[kept++] = evidence->paths[i];
    evidence->count = kept;
}

struct path_evidence paths_read(const struct cluster *cluster, const struct trials *trials,
                                const struct port_evidence *ports, int height)
{
    struct scoreboard scoreboard = switches_read(cluster, trials, ports, height, ROUND_SWITCH_LOAD);
    struct observations all = folded_flows(cluster, trials, ports, ROUND_SWITCH_LOAD, height);
    struct path_evidence evidence = {.baseline = scoreboard.baselines[0]};
    int fast = 0;
    bool too_many = false, erratic = false;
    for (size_t i = 0; i < all.count && !too_many; i++) {
        const struct observation *seen = &all.items[i];
        if (scoreboard_is_fast(&scoreboard, 0, seen->value)) {
            fast++;
            erratic |= seen->value > 1.2 * evidence.baseline;
        } else if (scoreboard_health(&scoreboard, seen->from) == HEALTH_GOOD &&
                   scoreboard_health(&scoreboard, seen->to) == HEALTH_GOOD &&
                   !is_listed(&evidence, seen)) {
            struct weak_path path = path_of(&all, seen);
            if (scoreboard_is_fast(&scoreboard, 0, path.bandwidth)) {
                erratic = true;
                continue;
            }
            too_many = evidence.count == MAX_WEAK_PATHS;
            if (!too_many)
                evidence.paths[evidence.count++] = path;
        }
    }
    if (too_many || evidence.count * PAIRS_FOR_EACH_PATH > evidence.count + fast)
        evidence.count = 0;
    if (erratic)
        drop_chance_collisions(&evidence);
    free(all.items);
    scoreboard_free(&scoreboard);
    return evidence;
}
