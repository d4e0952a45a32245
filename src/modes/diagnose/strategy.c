// Hosts and their ports come first, among neighbours, so that no uplink's load is held against
// them.
#include "modes/diagnose/strategy.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { NEIGHBOURS = 4 }; // whose tournament takes FIRST_ROUNDS

bool run_round(struct investigation *investigation, struct round *round)
{
    struct trials *trials = &investigation->trials;
    bool runs = round->count > 0;
    if (runs) {
        size_t first = trials_add_round(trials, investigation->cluster, round);
        investigation->measure(investigation->context, round, trials->flows + first,
                               trials->count - first);
    }
    free(round->pairs);
    round->pairs = NULL;
    round->count = 0;
    return runs;
}

static void add_pair(struct round *round, int a, int b)
{
    APPEND(round->pairs, round->count, (struct pair){a, b});
}

// The circle method: one part stays, and the others turn past it. With an odd count, one rests.
void add_tournament_round(struct round *round, const int *parts, int count, int number)
{
    int turning = count % 2 ? count : count - 1;
    if (count < 2)
        return;
    number %= turning;
    if (turning < count)
        add_pair(round, parts[number], parts[turning]);
    for (int step = 1; step <= turning / 2; step++)
        add_pair(round, parts[(number + step) % turning],
                 parts[(number + turning - step) % turning]);
}

// The free good part that is nearest to `from`, after passing over `skip` of them; or -1.
static int nearest_free(const bool *is_free, int count, int from, int skip)
{
    enum { FURTHEST = 4096 }; // keeps the search linear where nearly all are suspects
    int found = -1;
    for (int step = 0; step < 2 * count && step < FURTHEST && skip >= 0; step++) {
        int at = step % 2 ? from + (step + 1) / 2 : from - step / 2;
        if (at >= 0 && at < count && is_free[at]) {
            found = at;
            skip--;
        }
    }
    return found;
}

void add_retests(struct round *round, const int *parts, int count, const enum health *healths,
                 int number, int distance)
{
    bool *is_free = NEW(bool, count);
    int good = 0;
    size_t before = round->count;
    for (int i = 0; i < count; i++) {
        is_free[i] = healths[parts[i]] == HEALTH_GOOD;
        good += is_free[i];
    }
    // Where good partners are scarce, the suspects take turns at being served first.
    for (int turn = 0; turn < count && good > 0; turn++) {
        int i = (int)((turn + (long)number * count / FIRST_ROUNDS) % count);
        if (healths[parts[i]] != HEALTH_DOUBTFUL)
            continue;
        // At one fixed distance, two suspects whose routes collide would collide every time.
        int scatter = (int)(hash_add(hash_add(0, (uint64_t)i), (uint64_t)number) %
                            (uint64_t)(distance / 4 + 1));
        int partner = nearest_free(is_free, count, (i + distance + scatter) % count,
                                   number % (good < 3 ? good : 3));
        if (partner >= 0) {
            add_pair(round, parts[i], parts[partner]);
            is_free[partner] = false;
            good--;
        }
    }
    for (int i = 0, controls = 0;
         round->count > before && i + 1 < count && controls < CONTROL_PAIRS; i++) {
        if (is_free[i] && is_free[i + 1]) {
            add_pair(round, parts[i], parts[i + 1]);
            is_free[i + 1] = false;
            controls++;
        }
    }
    free(is_free);
}

static void investigate_intra_host(struct investigation *investigation)
{
    const struct cluster *cluster = investigation->cluster;
    for (int number = 0; number < FIRST_ROUNDS + MAX_RETESTS; number++) {
        struct scoreboard scoreboard = intra_host_read(cluster, &investigation->trials);
        struct round round = {.kind = ROUND_INTRA_HOST};
        bool doubt = number < FIRST_ROUNDS;
        for (int host = 0, controls = 0; host < cluster->host_count; host++) {
            enum health health = scoreboard_health(&scoreboard, host);
            bool wanted = number < FIRST_ROUNDS || health == HEALTH_DOUBTFUL;
            doubt |= wanted;
            if (cluster->hosts[host].rails > 1 &&
                (wanted || (health == HEALTH_GOOD && controls++ < CONTROL_PAIRS)))
                add_pair(&round, host, host);
        }
        scoreboard_free(&scoreboard);
        round.count = doubt ? round.count : 0;
        if (!run_round(investigation, &round))
            return;
    }
}

static bool same_leaf(const struct cluster *cluster, int a, int b)
{
    return !cluster->topology || cluster->topology->leaf_of[a] == cluster->topology->leaf_of[b];
}

// Hosts meet in fours. What is left of a leaf joins its last four, and a lone host the next leaf.
static void add_neighbours(struct round *round, const struct investigation *investigation,
                           int number)
{
    const int *order = investigation->order;
    int hosts = investigation->cluster->host_count;
    for (int first = 0, size; first < hosts; first += size) {
        size = 1;
        while (first + size < hosts && size < 2 * NEIGHBOURS &&
               (size == 1 ||
                same_leaf(investigation->cluster, order[first + size - 1], order[first + size])))
            size++;
        size = size == 2 * NEIGHBOURS ? NEIGHBOURS : size;
        size += first + size == hosts - 1;
        add_tournament_round(round, order + first, size, number);
    }
}

static bool looks_noisy(const struct investigation *investigation)
{
    struct port_evidence ports = ports_read(investigation->cluster, &investigation->trials);
    bool noisy = ports.bandwidth.tolerance > investigation->cluster->tolerance;
    ports_free(&ports);
    return noisy;
}

static int *hosts_by_port(const struct cluster *cluster)
{
    int *hosts = NEW(int, cluster->port_count);
    for (int host = 0; host < cluster->host_count; host++)
        for (int rail = 0; rail < cluster->hosts[host].rails; rail++)
            hosts[cluster->hosts[host].first_port + rail] = host;
    return hosts;
}

// A suspect that was fast once meets that partner again: the two may be all of the job that lies
// behind a slow uplink. Both are then taken.
static void add_second_chances(struct round *round, const struct cluster *cluster,
                               const struct port_evidence *ports, enum health *healths)
{
    int *hosts = hosts_by_port(cluster);
    for (int port = 0; port < cluster->port_count; port++) {
        for (enum way way = 0; way < WAY_COUNT; way++) {
            const struct part_score *score = &ports->bandwidth.scores[port][way];
            int host = hosts[port], partner = hosts[score->fast_partner];
            if (score->fast != 1 || healths[host] == HEALTH_UNSEEN ||
                healths[partner] == HEALTH_UNSEEN)
                continue;
            add_pair(round, host, partner);
            healths[host] = healths[partner] = HEALTH_UNSEEN;
        }
    }
    free(hosts);
}

static void add_suspects_together(struct round *round, const struct investigation *investigation,
                                  enum health *healths)
{
    int waiting = -1;
    for (int i = 0; i < investigation->cluster->host_count; i++) {
        int host = investigation->order[i];
        if (healths[host] != HEALTH_DOUBTFUL)
            continue;
        if (waiting >= 0) {
            add_pair(round, waiting, host);
            healths[waiting] = healths[host] = HEALTH_UNSEEN;
        }
        waiting = waiting < 0 ? host : -1;
    }
}

// Wrong data that no port explains yet makes suspects of both ends.
static void suspect_corruption(const struct trials *trials, const struct port_evidence *ports,
                               enum health *healths)
{
    EACH_FLOW (flow, trials)
        if (flow->wrong && flow->kind != ROUND_INTRA_HOST &&
            !is_corrupting(&ports->corruption[flow->from_port][WAY_OUT]) &&
            !is_corrupting(&ports->corruption[flow->to_port][WAY_IN]))
            healths[flow->from] = healths[flow->to] = HEALTH_DOUBTFUL;
}

// Every suspect is retested at least once in a quiet fabric, however clear the case.
static bool retest_ports(struct investigation *investigation, int number)
{
    const struct cluster *cluster = investigation->cluster;
    struct port_evidence ports = ports_read(cluster, &investigation->trials);
    enum health *healths = NEW(enum health, cluster->host_count);
    for (int host = 0; host < cluster->host_count; host++) {
        healths[host] = host_health(cluster, &ports, host);
        if (healths[host] == HEALTH_SLOW && number < FIRST_ROUNDS)
            healths[host] = HEALTH_DOUBTFUL;
    }
    suspect_corruption(&investigation->trials, &ports, healths);
    struct round round = {.kind = ROUND_RETEST};
    if (number < 2)
        add_second_chances(&round, cluster, &ports, healths);
    if (number == 0)
        add_suspects_together(&round, investigation, healths);
    add_retests(&round, investigation->order, cluster->host_count, healths, number, 0);
    free(healths);
    ports_free(&ports);
    return run_round(investigation, &round);
}

// Ranks that fall back to one NIC, or share a PCIe link, show only when all of them run.
static void investigate_loaded_hosts(struct investigation *investigation)
{
    const struct cluster *cluster = investigation->cluster;
    enum health *healths = NEW(enum health, cluster->host_count);
    for (int number = 0, more = true; more && number < FIRST_ROUNDS + MAX_RETESTS; number++) {
        struct port_evidence ports = ports_read(cluster, &investigation->trials);
        bool doubt = false, good = false;
        for (int host = 0; host < cluster->host_count; host++) {
            healths[host] = host_health(cluster, &ports, host) == HEALTH_GOOD
                                ? scoreboard_health(&ports.loaded, host)
                                : HEALTH_UNSEEN;
            doubt |= healths[host] == HEALTH_DOUBTFUL;
            good |= healths[host] == HEALTH_GOOD;
        }
        ports_free(&ports);
        struct round round = {.kind = ROUND_NEAR_LOAD};
        if (number < FIRST_ROUNDS || (doubt && !good))
            add_neighbours(&round, investigation, number);
        else
            add_retests(&round, investigation->order, cluster->host_count, healths, number, 0);
        more = run_round(investigation, &round);
    }
    free(healths);
}

// The first pairs meet again, so that a host that has changed since is not taken for its switch.
static void investigate_intermittency(struct investigation *investigation)
{
    enum { FEWEST_ROUNDS = 2, MAX_ROUNDS = 12 };
    const struct cluster *cluster = investigation->cluster;
    for (int number = 0, doubt = true; cluster->host_count > 2 && doubt && number < MAX_ROUNDS;
         number++) {
        struct round round = {.kind = ROUND_NEAR};
        add_neighbours(&round, investigation, number % FIRST_ROUNDS);
        run_round(investigation, &round);
        struct port_evidence ports = ports_read(cluster, &investigation->trials);
        doubt = number + 1 < FEWEST_ROUNDS;
        for (int host = 0; host < cluster->host_count; host++)
            doubt |= ports.intermittency[host].health == HEALTH_DOUBTFUL;
        ports_free(&ports);
    }
}

static int by_switches(const void *left, const void *right, void *context)
{
    const struct topology *topology = context;
    int a = *(const int *)left, b = *(const int *)right;
    int order = topology->leaf_of[a] - topology->leaf_of[b];
    return order ? order : a - b;
}

struct trials investigate(const struct cluster *cluster, measurer *measure, void *context)
{
    int hosts = cluster->host_count;
    struct investigation investigation = {cluster, measure, context, .order = NEW(int, hosts),
                                          .excused = NEW(bool, hosts)};
    for (int host = 0; host < hosts; host++)
        investigation.order[host] = host;
    if (cluster->topology)
        qsort_r(investigation.order, (size_t)hosts, sizeof(int), by_switches,
                (void *)cluster->topology);

    investigate_intra_host(&investigation);
    struct round round = {.kind = ROUND_NEAR};
    for (int number = 0;
         number < FIRST_ROUNDS || (number < 3 * FIRST_ROUNDS && looks_noisy(&investigation));
         number++) {
        add_neighbours(&round, &investigation, number);
        run_round(&investigation, &round);
    }
    round.kind = ROUND_ALL_PAIRS;
    bool all_pairs = cluster->all_pairs || hosts <= ALWAYS_ALL_PAIRS;
    for (int number = 0; all_pairs && hosts > 2 && number < hosts - 1 + hosts % 2; number++) {
        add_tournament_round(&round, investigation.order, hosts, number);
        run_round(&investigation, &round);
    }
    for (int number = 0; number < MAX_RETESTS + 2 && retest_ports(&investigation, number);)
        number++;
    if (cluster->port_count > hosts)
        investigate_loaded_hosts(&investigation);
    investigate_uplinks(&investigation);
    investigate_intermittency(&investigation);
    investigate_links(&investigation);
    free(investigation.excused);
    free(investigation.order);
    return investigation.trials;
}
