// The fabric comes second, and is measured only between hosts that have proved good.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "modes/diagnose/strategy.h"
#include "stats/quantile.h"

enum { FIRST_SWITCH_ROUNDS = 2, ALWAYS_ALL_SIBLINGS = 16 };

// The good hosts under the switches of one height, as a linked list for each switch.
struct switch_level {
    int height;
    int *first_host, *next_host, *size;
    int *switches, count; // those with such hosts, with siblings together
    int usual_size;
};

static int by_parent(const void *left, const void *right, void *context)
{
    const struct network_switch *switches = context;
    int a = *(const int *)left, b = *(const int *)right;
    return switches[a].parent != switches[b].parent ? switches[a].parent - switches[b].parent
                                                    : a - b;
}

static struct switch_level level_of(const struct investigation *investigation, const bool *good,
                                    int height)
{
    const struct topology *topology = investigation->cluster->topology;
    int hosts = investigation->cluster->host_count;
    struct switch_level level = {height,
                                 NEW(int, topology->count),
                                 NEW(int, hosts),
                                 NEW(int, topology->count),
                                 NEW(int, topology->count),
                                 0,
                                 0};
    for (int i = hosts - 1; i >= 0; i--) {
        int host = investigation->order[i], above = topology_above(topology, host, height);
        if (above < 0 || !good[host] || investigation->excused[host])
            continue;
        level.next_host[host] = level.size[above] ? level.first_host[above] : -1;
        level.first_host[above] = host;
        if (level.size[above]++ == 0)
            level.switches[level.count++] = above;
    }
    qsort_r(level.switches, (size_t)level.count, sizeof(int), by_parent, topology->switches);
    return level;
}

// Switches compare only under equal load: that of the usual number of hosts. One with clearly fewer
// cannot be loaded so, and stays out.
static void keep_those_that_can_be_loaded(struct switch_level *level)
{
    double *sizes = NEW(double, level->count);
    for (int i = 0; i < level->count; i++)
        sizes[i] = level->size[level->switches[i]];
    level->usual_size = (int)quantile(sizes, (size_t)level->count, 0.49);
    free(sizes);
    int kept = 0;
    for (int i = 0; i < level->count; i++)
        if (level->size[level->switches[i]] >= 0.7 * level->usual_size)
            level->switches[kept++] = level->switches[i];
    level->count = kept;
}

static void level_free(struct switch_level *level)
{
    free(level->first_host);
    free(level->next_host);
    free(level->size);
    free(level->switches);
}

static int host_under(const struct switch_level *level, int above, int index)
{
    int host = level->first_host[above];
    for (index %= level->size[above]; index > 0; index--)
        host = level->next_host[host];
    return host;
}

// From pairs of switches to pairs of their hosts: all of them, or one that changes each time.
static void expand(struct round *round, const struct switch_level *level, int number)
{
    struct round switches = *round;
    round->pairs = NULL;
    round->count = 0;
    for (size_t i = 0; i < switches.count; i++) {
        int first = switches.pairs[i].a, second = switches.pairs[i].b;
        int pairs =
            level->size[first] < level->size[second] ? level->size[first] : level->size[second];
        int a = host_under(level, first, number), b = host_under(level, second, 2 * number);
        for (int k = 0; k < pairs && k < level->usual_size; k++) {
            APPEND(round->pairs, round->count, (struct pair){a, b});
            a = level->next_host[a] < 0 ? level->first_host[first] : level->next_host[a];
            b = level->next_host[b] < 0 ? level->first_host[second] : level->next_host[b];
        }
    }
    free(switches.pairs);
}

// Switches meet only their siblings, so that no higher uplink is involved.
static void add_switch_pairs(struct round *round, const struct topology *topology,
                             const struct switch_level *level, const enum health *healths,
                             int number)
{
    for (int first = 0, end = 0; first < level->count; first = end) {
        int parent = topology->switches[level->switches[first]].parent, good = 0;
        for (; end < level->count && topology->switches[level->switches[end]].parent == parent;
             end++)
            good += healths[level->switches[end]] == HEALTH_GOOD;
        if (number < (2 * good > end - first ? FIRST_SWITCH_ROUNDS : MAX_RETESTS))
            add_tournament_round(round, level->switches + first, end - first, number);
        else
            add_retests(round, level->switches + first, end - first, healths, number, 0);
    }
}

static enum health *healths_of(const struct scoreboard *scoreboard)
{
    enum health *healths = NEW(enum health, scoreboard->parts);
    for (int part = 0; part < scoreboard->parts; part++)
        healths[part] = scoreboard_health(scoreboard, part);
    return healths;
}

// Above the leaves, each two siblings may have a link of their own, so all of them meet.
static void add_remaining_pairs(struct round *round, const struct cluster *cluster,
                                const struct switch_level *level, int number)
{
    const struct network_switch *switches = cluster->topology->switches;
    for (int first = 0, end = 0; first < level->count; first = end) {
        while (end < level->count &&
               switches[level->switches[end]].parent == switches[level->switches[first]].parent)
            end++;
        int count = end - first;
        if (number < count - 1 + count % 2 &&
            (cluster->all_pairs || (level->height > 0 && count <= ALWAYS_ALL_SIBLINGS)))
            add_tournament_round(round, level->switches + first, count, number);
    }
}

static void add_weak_paths(struct round *round, const struct investigation *investigation,
                           const struct port_evidence *ports)
{
    const struct cluster *cluster = investigation->cluster;
    struct path_evidence evidence =
        paths_read(cluster, &investigation->trials, ports, round->height);
    bool *taken = NEW(bool, cluster->topology->count);
    for (const struct weak_path *path = evidence.paths; path < evidence.paths + evidence.count;
         path++) {
        if (path->trials >= TRIALS_OF_A_PATH || taken[path->from] || taken[path->to])
            continue;
        APPEND(round->pairs, round->count, (struct pair){path->from, path->to});
        taken[path->from] = taken[path->to] = true;
    }
    free(taken);
}

static void investigate_paths(struct investigation *investigation, const struct switch_level *level,
                              const struct port_evidence *ports)
{
    struct round round = {.kind = ROUND_SWITCH_LOAD, .height = level->height};
    int number = FIRST_SWITCH_ROUNDS;
    do {
        add_remaining_pairs(&round, investigation->cluster, level, number);
        expand(&round, level, number++);
    } while (run_round(investigation, &round));
    do {
        add_weak_paths(&round, investigation, ports);
        expand(&round, level, number++);
    } while (run_round(investigation, &round));
}

static void investigate_level(struct investigation *investigation, const bool *good, int height,
                              enum round_kind kind, const struct port_evidence *ports)
{
    const struct cluster *cluster = investigation->cluster;
    struct switch_level level = level_of(investigation, good, height);
    level.usual_size = 1;
    if (kind == ROUND_SWITCH_LOAD)
        keep_those_that_can_be_loaded(&level);
    enum health *healths = NULL;
    for (int number = 0;; number++) {
        struct scoreboard scoreboard =
            switches_read(cluster, &investigation->trials, ports, height, kind);
        free(healths);
        healths = healths_of(&scoreboard);
        scoreboard_free(&scoreboard);
        struct round round = {.kind = kind, .height = height};
        if (number < 2 * MAX_RETESTS)
            add_switch_pairs(&round, cluster->topology, &level, healths, number);
        expand(&round, &level, number);
        if (!run_round(investigation, &round))
            break;
    }
    if (kind == ROUND_SWITCH_LOAD)
        investigate_paths(investigation, &level, ports);
    for (int host = 0; host < cluster->host_count; host++) {
        int above = topology_above(cluster->topology, host, height);
        investigation->excused[host] |=
            above >= 0 &&
            healths[above] > (kind == ROUND_SWITCH_LOAD ? HEALTH_DOUBTFUL : HEALTH_GOOD);
    }
    free(healths);
    level_free(&level);
}

// The two halves of the job face each other, at another offset each time.
static void add_far_pairs(struct round *round, const int *hosts, int count, int number)
{
    int half = count / 2, shift = number * (half + 2) / FIRST_ROUNDS;
    for (int i = 0; i < half; i++)
        APPEND(round->pairs, round->count,
               (struct pair){hosts[i], hosts[half + (i + shift) % (count - half)]});
}

// While any host is in doubt, those already found slow run too: they may be what loads its uplink.
static bool keep_the_load(enum health *healths, int hosts)
{
    bool doubt = false;
    for (int host = 0; host < hosts; host++) {
        doubt |= healths[host] == HEALTH_DOUBTFUL;
        healths[host] = healths[host] == HEALTH_SLOW ? HEALTH_DOUBTFUL : healths[host];
    }
    return doubt;
}

// Load alone can be by design. A pair that is slow with the fabric to itself is not.
static void try_far_pairs_alone(struct investigation *investigation, const int *hosts, int count,
                                bool all_slow)
{
    int *slow = NULL, *rest = NULL, slow_count = 0, rest_count = 0;
    bool any_excused = false;
    for (int i = 0; i < count; i++)
        any_excused |= investigation->excused[hosts[i]];
    for (int i = 0; i < count; i++) {
        if (any_excused ? investigation->excused[hosts[i]] : all_slow && i < count / 2)
            APPEND(slow, slow_count, hosts[i]);
        else
            APPEND(rest, rest_count, hosts[i]);
    }
    for (int trial = 0; slow && rest && trial < TRIALS_ALONE; trial++) {
        struct round round = {.kind = ROUND_FAR_ALONE};
        int partner = rest[rest_count - 1 - trial % rest_count];
        APPEND(round.pairs, round.count, (struct pair){slow[trial % slow_count], partner});
        run_round(investigation, &round);
    }
    free(rest);
    free(slow);
}

static void investigate_far_pairs(struct investigation *investigation, const bool *good,
                                  const struct port_evidence *ports)
{
    const struct cluster *cluster = investigation->cluster;
    int *hosts = NEW(int, cluster->host_count), count = 0;
    for (int host = 0; host < cluster->host_count; host++)
        if (good[host])
            hosts[count++] = host;
    for (int number = 0, more = count >= 4; more; number++) {
        struct scoreboard scoreboard = far_read(cluster, &investigation->trials, ports);
        enum health *healths = healths_of(&scoreboard);
        struct round round = {.kind = ROUND_FAR_LOAD};
        if (number < FIRST_ROUNDS)
            add_far_pairs(&round, hosts, count, number);
        else if (number < FIRST_ROUNDS + MAX_RETESTS && keep_the_load(healths, cluster->host_count))
            add_retests(&round, hosts, count, healths, number, count / 2);
        more = run_round(investigation, &round);
        for (int host = 0; !more && host < cluster->host_count; host++)
            investigation->excused[host] |= scoreboard_health(&scoreboard, host) == HEALTH_SLOW;
        if (!more)
            try_far_pairs_alone(investigation, hosts, count,
                                scoreboard.baselines[0] < 0.75 * loaded_reference(ports));
        free(healths);
        scoreboard_free(&scoreboard);
    }
    // A loss under load alone is no excuse for a pair that is slow by itself.
    if (!far_pairs_are_slow_alone(&investigation->trials, ports))
        memset(investigation->excused, 0, (size_t)cluster->host_count * sizeof(bool));
    free(hosts);
}

void investigate_uplinks(struct investigation *investigation)
{
    const struct cluster *cluster = investigation->cluster;
    const struct port_evidence *ports = current_ports(investigation);
    bool *good = NEW(bool, cluster->host_count);
    for (int host = 0; host < cluster->host_count; host++) {
        good[host] =
            host_health(cluster, ports, host) == HEALTH_GOOD && !host_misleads(ports, host);
        investigation->excused[host] =
            is_behind_unsteady_uplink(cluster, &investigation->trials, host);
    }
    for (int height = 0; cluster->topology && height < topology_height(cluster->topology);
         height++) {
        investigate_level(investigation, good, height, ROUND_SWITCH_ALONE, ports);
        investigate_level(investigation, good, height, ROUND_SWITCH_LOAD, ports);
    }
    if (!cluster->topology)
        investigate_far_pairs(investigation, good, ports);
    int pairs = even_uplink_pairs(cluster, &investigation->trials, ports, 0);
    investigation->uplink_pairs = pairs > 0 ? pairs : 1;
    free(good);
}
