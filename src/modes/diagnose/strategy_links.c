// Single pairs come last: all of them once, and then the slow ones beside ever fewer others.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "modes/diagnose/strategy.h"

enum { FEW_PAIRS = 4, ROUNDS_FOR_EACH_HOST = 32, MISSES_TO_REST = 2 };

// Where that costs a good pair nothing, a large matrix takes all rails at once.
static bool can_run_rails_at_once(struct investigation *investigation)
{
    enum { SMALL_MATRIX = 16 };
    const struct cluster *cluster = investigation->cluster;
    const struct port_evidence *ports = current_ports(investigation);
    return cluster->host_count > SMALL_MATRIX && ports->classes > 1 &&
           cluster->port_count == cluster->host_count * ports->classes &&
           loaded_reference(ports) >=
               (1 - 0.8 * ports->bandwidth.tolerance) * ports_slowest_rail(ports);
}

void investigate_all_pairs(struct investigation *investigation)
{
    const struct cluster *cluster = investigation->cluster;
    if (cluster->host_count < 3 || (!cluster->all_pairs && cluster->host_count > ALWAYS_ALL_PAIRS))
        return;
    int *hosts = NEW(int, cluster->host_count), count = 0;
    for (int i = 0; i < cluster->host_count; i++)
        if (!current_ports(investigation)->unsteady_hosts[investigation->order[i]])
            hosts[count++] = investigation->order[i];
    struct round round = {.kind = ROUND_ALL_PAIRS,
                          .rails_at_once = can_run_rails_at_once(investigation)};
    for (int number = 0; number < count - 1 + count % 2; number++) {
        add_tournament_round(&round, hosts, count, number);
        run_round(investigation, &round);
    }
    free(hosts);
}

// Two hosts with flows that have yet to be fast.
struct open_pair {
    struct pair hosts;
    int flows, misses;
    uint64_t turn; // a fixed shuffle, so that a round's pairs spread over the fabric
};

struct sifting {
    struct link_evidence *links;
    struct open_pair *pairs;
    size_t count;
    double width; // pairs in a round
    int slow_alone;
};

static int by_turn(const void *left, const void *right)
{
    const struct open_pair *a = left, *b = right;
    return (a->turn > b->turn) - (a->turn < b->turn);
}

static void list_open_pairs(struct sifting *sifting, int seed)
{
    const struct link_evidence *links = sifting->links;
    sifting->pairs = NEW(struct open_pair, links->count);
    size_t flows = 0;
    for (const struct weak_link *link = links->links; link < links->links + links->count; link++) {
        int a = link->from < link->to ? link->from : link->to, b = link->from + link->to - a;
        uint64_t turn = hash_add(hash_add(hash_add(0, (uint64_t)seed), (uint64_t)a), (uint64_t)b);
        if (!link_is_proven(links, link))
            sifting->pairs[flows++] = (struct open_pair){{a, b}, 1, 0, turn};
    }
    qsort(sifting->pairs, flows, sizeof *sifting->pairs, by_turn);
    for (size_t i = 0; i < flows; i++) {
        if (sifting->count > 0 && sifting->pairs[sifting->count - 1].turn == sifting->pairs[i].turn)
            sifting->pairs[sifting->count - 1].flows++;
        else
            sifting->pairs[sifting->count++] = sifting->pairs[i];
    }
}

// Returns how many of the open flows among these were fast.
static int clear_flows(struct sifting *sifting, const struct port_evidence *ports,
                       const struct flow *flow, const struct flow *end, struct open_pair **by_host)
{
    int cleared = 0;
    for (; flow < end; flow++) {
        struct weak_link *link = links_find(sifting->links, flow->from_port, flow->to_port);
        if (!link || link->trials == 0 || !flow_is_fast(ports, flow))
            continue;
        link->trials = 0;
        by_host[flow->from]->flows--;
        by_host[flow->from]->misses = 0;
        cleared++;
    }
    return cleared;
}

// Rounds widen while most of their flows are fast, and narrow while most are not. Returns the flows
// that were cleared.
static int sift_once(struct investigation *investigation, struct sifting *sifting,
                     const struct port_evidence *ports, bool rails_at_once)
{
    struct open_pair **by_host = NEW(struct open_pair *, investigation->cluster->host_count);
    struct round round = {0};
    int tried = 0;
    for (size_t i = sifting->count; i-- > 0 && (double)round.count + 1 <= sifting->width;) {
        struct open_pair *pair = &sifting->pairs[i];
        if (by_host[pair->hosts.a] || by_host[pair->hosts.b])
            continue;
        by_host[pair->hosts.a] = by_host[pair->hosts.b] = pair;
        APPEND(round.pairs, round.count, pair->hosts);
        tried += pair->flows;
        pair->misses++;
    }
    size_t first = investigation->trials.count, pairs = round.count, kept = 0;
    round.kind = ROUND_LINKS;
    round.rails_at_once = rails_at_once && sifting->slow_alone == 0;
    run_round(investigation, &round);
    const struct flow *flows = investigation->trials.flows;
    int cleared =
        clear_flows(sifting, ports, flows + first, flows + investigation->trials.count, by_host);
    sifting->width = fmax(
        (double)pairs * (3 * cleared >= 2 * tried ? 1.1 : 0.7) + (3 * cleared >= 2 * tried), 1);
    sifting->slow_alone = pairs == 1 && cleared == 0 ? sifting->slow_alone + 1 : 0;
    for (size_t i = 0; i < sifting->count; i++)
        if (sifting->pairs[i].flows > 0 && sifting->pairs[i].misses < MISSES_TO_REST)
            sifting->pairs[kept++] = sifting->pairs[i];
    sifting->count = kept;
    free(by_host);
    return cleared;
}

// Many slow pairs mean congestion, behind which a slow link can hide. So each must be seen fast.
// Returns whether any was.
static bool sift(struct investigation *investigation, struct link_evidence *links,
                 const struct port_evidence *ports, bool rails_at_once, int last_round)
{
    struct sifting sifting = {links, .width = fmax(investigation->cluster->host_count / 8.0, 1)};
    list_open_pairs(&sifting, investigation->trials.rounds);
    int cleared = 0;
    for (bool many = sifting.count > FEW_PAIRS; many && sifting.count > 0 &&
                                                sifting.slow_alone < 2 * TRIALS_ALONE &&
                                                investigation->trials.rounds < last_round;)
        cleared += sift_once(investigation, &sifting, ports, rails_at_once);
    free(sifting.pairs);
    return cleared > 0;
}

// Those closest to proof go first, so that a group is settled by one of its pairs.
static bool goes_before(const struct weak_link *a, const struct weak_link *b)
{
    if (a->alone != b->alone)
        return a->alone > b->alone;
    if ((a->group < 0) != (b->group < 0))
        return b->group < 0;
    return a->trials != b->trials ? a->trials > b->trials : a->bandwidth < b->bandwidth;
}

static bool try_one_alone(struct investigation *investigation, const struct link_evidence *links)
{
    const struct weak_link *next = NULL;
    for (const struct weak_link *link = links->links; link < links->links + links->count; link++)
        if (!link_is_proven(links, link) && (!next || goes_before(link, next)))
            next = link;
    struct round round = {.kind = ROUND_ONE_LINK};
    if (next)
        APPEND(round.pairs, round.count, (struct pair){next->from, next->to});
    return run_round(investigation, &round);
}

static bool settle_links(struct investigation *investigation, int last_round)
{
    enum { MAX_READINGS = 48 };
    const struct cluster *cluster = investigation->cluster;
    bool rails_at_once = can_run_rails_at_once(investigation), any_slow = false;

    const struct port_evidence *ports = current_ports(investigation);
    for (int number = 0, more = true, sifts = true; more && number < MAX_READINGS; number++) {
        struct link_evidence links =
            links_read(cluster, &investigation->trials, ports, investigation->excused);
        any_slow = links.count > 0;
        int before = investigation->trials.rounds;
        bool cleared = sifts && sift(investigation, &links, ports, rails_at_once, last_round);
        sifts = cleared || (investigation->trials.rounds == before && (sifts || number % 8 == 0));
        more = cleared || try_one_alone(investigation, &links);
        links_free(&links);
    }
    return any_slow;
}

// The retests move the baseline a little, and with it the line between slow and fast.
bool investigate_links(struct investigation *investigation)
{
    enum { MAX_PASSES = 4 };
    const struct cluster *cluster = investigation->cluster;
    int matrix = cluster->all_pairs || cluster->host_count < ALWAYS_ALL_PAIRS ? cluster->host_count
                                                                              : ALWAYS_ALL_PAIRS;
    int last_round = investigation->trials.rounds + ROUNDS_FOR_EACH_HOST * matrix;
    bool any_slow = false;
    for (int pass = 0, before = -1; pass < MAX_PASSES && before != investigation->trials.rounds;
         pass++) {
        before = investigation->trials.rounds;
        any_slow = settle_links(investigation, last_round);
    }
    return any_slow;
}
