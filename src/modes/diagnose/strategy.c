// Hosts and their ports come first, among neighbours, so that no uplink's load is held against
// them.
#include "modes/diagnose/strategy.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { NEIGHBOURS = 4 }; // whose tournament takes FIRST_ROUNDS

const struct port_evidence *current_ports(struct investigation *investigation)
{
    if (investigation->is_stale) {
        ports_free(&investigation->ports);
        investigation->ports = ports_read(investigation->cluster, &investigation->trials);
        investigation->is_stale = false;
    }
    return &investigation->ports;
}

static void note_changes(struct investigation *investigation, size_t first)
{
    const struct trials *trials = &investigation->trials;
    for (size_t i = first; i < trials->count; i++)
        investigation->is_stale |= flow_tests_ports(&trials->flows[i]) || trials->flows[i].wrong;
    if (!investigation->is_stale && trials->flows[first].kind == ROUND_NEAR_LOAD) {
        struct port_evidence *ports = &investigation->ports;
        scoreboard_free(&ports->loaded);
        ports->loaded = loaded_read(investigation->cluster, trials, ports);
    }
}

bool run_round(struct investigation *investigation, struct round *round)
{
    struct trials *trials = &investigation->trials;
    bool runs = round->count > 0;
    if (runs) {
        size_t first = trials_add_round(trials, investigation->cluster, round);
        investigation->measure(investigation->context, round, trials->flows + first,
                               trials->count - first);
        note_changes(investigation, first);
        trials_note_stalls(trials, first, trials->count);
    }
    free(round->pairs);
    round->pairs = NULL;
    round->count = 0;
    return runs;
}

void drop_watch_flows(struct investigation *investigation, size_t first)
{
    enum { MAX_WRONG_FLOWS = 4096 };
    struct trials *trials = &investigation->trials;
    size_t end = trials->count;
    trials_note_stalls(trials, first, end);
    trials->count = first;
    for (size_t i = first; i < end; i++) {
        if (trials->flows[i].wrong && investigation->wrong_in_watch++ < MAX_WRONG_FLOWS) {
            trials->flows[trials->count++] = trials->flows[i];
            investigation->is_stale = true;
        }
    }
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

// Parts meet in fours. What is left of a group joins its last four, and a lone part the next group.
void add_neighbours(struct round *round, const int *parts, int count, const int *groups, int number)
{
    for (int first = 0, size; first < count; first += size) {
        size = 1;
        while (first + size < count && size < 2 * NEIGHBOURS &&
               (size == 1 || !groups ||
                groups[parts[first + size - 1]] == groups[parts[first + size]]))
            size++;
        size = size == 2 * NEIGHBOURS ? NEIGHBOURS : size;
        size += first + size == count - 1;
        add_tournament_round(round, parts + first, size, number);
    }
}

static void add_neighbouring_hosts(struct round *round, const struct investigation *investigation,
                                   int number)
{
    const struct cluster *cluster = investigation->cluster;
    add_neighbours(round, investigation->order, cluster->host_count,
                   cluster->topology ? cluster->topology->leaf_of : NULL, number);
}

static void investigate_neighbours(struct investigation *investigation)
{
    struct round round = {.kind = ROUND_NEAR};
    for (int number = 0; number < 3 * FIRST_ROUNDS; number++) {
        if (number >= FIRST_ROUNDS &&
            current_ports(investigation)->bandwidth.tolerance <= investigation->cluster->tolerance)
            return;
        add_neighbouring_hosts(&round, investigation, number);
        run_round(investigation, &round);
    }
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

// At first every suspect is retested in a quiet fabric, however clear the case.
static bool retest_ports(struct investigation *investigation, int number, bool at_first)
{
    const struct cluster *cluster = investigation->cluster;
    const struct port_evidence *ports = current_ports(investigation);
    enum health *healths = NEW(enum health, cluster->host_count);
    for (int host = 0; host < cluster->host_count; host++) {
        healths[host] =
            ports->unsteady_hosts[host] ? HEALTH_SLOW : host_health(cluster, ports, host);
        if (healths[host] == HEALTH_SLOW && at_first && number < FIRST_ROUNDS)
            healths[host] = HEALTH_DOUBTFUL;
    }
    suspect_corruption(&investigation->trials, ports, healths);
    struct round round = {.kind = ROUND_RETEST};
    if (number < 2)
        add_second_chances(&round, cluster, ports, healths);
    if (number == 0)
        add_suspects_together(&round, investigation, healths);
    add_retests(&round, investigation->order, cluster->host_count, healths, number, 0);
    free(healths);
    return run_round(investigation, &round);
}

static void investigate_ports(struct investigation *investigation, bool at_first)
{
    for (int number = 0; number < MAX_RETESTS + 2 && retest_ports(investigation, number, at_first);)
        number++;
}

// Slow hosts that are close in the job's order may be all of it behind a narrow uplink, and slow
// only each other. So each has two trials without the others.
static void retest_neighbours_apart(struct investigation *investigation)
{
    const struct cluster *cluster = investigation->cluster;
    int hosts = cluster->host_count;
    const struct port_evidence *ports = current_ports(investigation);
    enum health *before = NEW(enum health, hosts), *healths = NEW(enum health, hosts);
    for (int i = 0; i < hosts; i++)
        before[i] = host_health(cluster, ports, investigation->order[i]);
    for (int number = 0; number < 2 * NEIGHBOURS; number++) {
        for (int host = 0; host < hosts; host++) {
            int slow = 0;
            for (int other = host - NEIGHBOURS + 1; other < host + NEIGHBOURS; other++)
                slow += other >= 0 && other < hosts && before[other] != HEALTH_GOOD;
            bool is_due = slow > 1 && host % NEIGHBOURS == number % NEIGHBOURS;
            healths[investigation->order[host]] = before[host] == HEALTH_GOOD ? HEALTH_GOOD
                                                  : is_due                    ? HEALTH_DOUBTFUL
                                                                              : HEALTH_UNSEEN;
        }
        struct round round = {.kind = ROUND_RETEST};
        add_retests(&round, investigation->order, hosts, healths, number, 0);
        run_round(investigation, &round);
    }
    free(healths);
    free(before);
}

// The neighbours of a slow host may all lie behind one slow uplink, so it meets distant hosts too.
static void retest_far_away(struct investigation *investigation)
{
    const struct cluster *cluster = investigation->cluster;
    int hosts = cluster->host_count;
    enum health *healths = NEW(enum health, hosts);
    for (int number = 0; hosts > 2 * NEIGHBOURS && number < 2; number++) {
        const struct port_evidence *ports = current_ports(investigation);
        for (int host = 0; host < hosts; host++)
            healths[host] =
                host_health(cluster, ports, host) == HEALTH_GOOD ? HEALTH_GOOD : HEALTH_DOUBTFUL;
        struct round round = {.kind = ROUND_RETEST};
        add_retests(&round, investigation->order, hosts, healths, number, hosts / 2);
        run_round(investigation, &round);
    }
    free(healths);
}

static enum health loaded_health(struct investigation *investigation, int host)
{
    const struct port_evidence *ports = current_ports(investigation);
    return host_health(investigation->cluster, ports, host) == HEALTH_GOOD &&
                   !ports->unsteady_hosts[host]
               ? scoreboard_health(&ports->loaded, host)
               : HEALTH_UNSEEN;
}

// With the fabric to itself, no other pair's route can be what slows a host under load. It meets
// the hosts on both sides, since one of them may be all that shares its switch.
static void retest_loaded_alone(struct investigation *investigation)
{
    enum { MAX_ROUNDS = 64 };
    const int *order = investigation->order;
    int hosts = investigation->cluster->host_count, rounds = 0;
    for (int i = 0; i < hosts && rounds < MAX_ROUNDS; i++) {
        for (int trial = 0; trial < 4 && loaded_health(investigation, order[i]) > HEALTH_GOOD;
             trial++) {
            int beside = trial % 2 ? i + 1 : i - 1;
            struct round round = {.kind = ROUND_NEAR_LOAD};
            add_pair(&round, order[i], order[(beside + hosts) % hosts]);
            rounds += run_round(investigation, &round);
        }
    }
}

// Ranks that fall back to one NIC, or share a PCIe link, show only when all of them run.
static void investigate_loaded_hosts(struct investigation *investigation)
{
    enum { APART = 4 }; // retests of every other suspect, since two may share an uplink
    const struct cluster *cluster = investigation->cluster;
    enum health *healths = NEW(enum health, cluster->host_count);
    for (int number = 0, more = cluster->port_count > cluster->host_count;
         more && number < FIRST_ROUNDS + APART + MAX_RETESTS; number++) {
        bool apart = number >= FIRST_ROUNDS && number < FIRST_ROUNDS + APART;
        bool doubt = false, good = false;
        for (int host = 0; host < cluster->host_count; host++) {
            healths[host] = loaded_health(investigation, host);
            if (apart && healths[host] > HEALTH_GOOD)
                healths[host] = (host + number) % 2 ? HEALTH_UNSEEN : HEALTH_DOUBTFUL;
            doubt |= healths[host] == HEALTH_DOUBTFUL;
            good |= healths[host] == HEALTH_GOOD;
        }
        struct round round = {.kind = ROUND_NEAR_LOAD};
        if (number < FIRST_ROUNDS || (doubt && !good))
            add_neighbouring_hosts(&round, investigation, number);
        else
            add_retests(&round, investigation->order, cluster->host_count, healths, number, 0);
        more = run_round(investigation, &round) || apart;
    }
    free(healths);
    retest_loaded_alone(investigation);
}

// What came or went during the trials under load may have spoiled them, so they are made anew.
static void watch_and_retry(struct investigation *investigation, double period)
{
    if (!investigate_unsteadiness(investigation, period))
        return;
    struct trials *trials = &investigation->trials;
    size_t kept = 0;
    for (size_t i = 0; i < trials->count; i++)
        if (trials->flows[i].kind < ROUND_SWITCH_ALONE || trials->flows[i].wrong)
            trials->flows[kept++] = trials->flows[i];
    trials->count = kept;
    investigation->is_stale = true;
    investigate_ports(investigation, false);
    investigate_loaded_hosts(investigation);
    investigate_uplinks(investigation);
}

// A host that seemed slow for good, and has been fast since.
static bool has_unwatched_host(struct investigation *investigation)
{
    const struct port_evidence *ports = current_ports(investigation);
    for (int host = 0; host < investigation->cluster->host_count; host++)
        if (!investigation->watched[host] && !host_is_settled(investigation->cluster, ports, host))
            return true;
    return false;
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
    struct investigation investigation = {cluster,
                                          measure,
                                          context,
                                          .order = NEW(int, hosts),
                                          .excused = NEW(bool, hosts),
                                          .watched = NEW(bool, hosts),
                                          .is_stale = true};
    for (int host = 0; host < hosts; host++)
        investigation.order[host] = host;
    if (cluster->topology)
        qsort_r(investigation.order, (size_t)hosts, sizeof(int), by_switches,
                (void *)cluster->topology);

    investigate_intra_host(&investigation);
    investigate_neighbours(&investigation);
    investigate_ports(&investigation, true);
    retest_neighbours_apart(&investigation);
    retest_far_away(&investigation);
    investigate_loaded_hosts(&investigation);
    investigate_uplinks(&investigation);
    watch_and_retry(&investigation, cluster->watch_seconds);
    investigate_all_pairs(&investigation);
    investigate_ports(&investigation, false);
    // Slow pairs may be the first sign of a host that has changed since the watch.
    bool has_slow_pairs = investigate_links(&investigation);
    if (has_unwatched_host(&investigation))
        watch_and_retry(&investigation, cluster->watch_seconds);
    else if (has_slow_pairs)
        watch_and_retry(&investigation, 0);
    investigate_stalled_pairs(&investigation);
    ports_free(&investigation.ports);
    free(investigation.watched);
    free(investigation.excused);
    free(investigation.order);
    return investigation.trials;
}
