// Where a host falls short of the others. Hosts are compared by what they have and not by its
// names, which shift when a card is missing.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "modes/doctor/checks.h"
#include "modes/doctor/host_attributes.h"

enum { VALUES_SHOWN = 4, RANGES_SHOWN = 4 };

struct part {
    double figure;
    const struct nic *nic; // one of these two
    const struct gpu *gpu;
};

// A host's value in one trait.
struct ballot {
    char *text;         // NULL where it has no say
    struct part *parts; // best first
    size_t count;
    size_t first_alike, votes; // votes are counted in the first of those alike
};

struct poll {
    const struct trait *trait;
    const struct fleet *fleet;
    struct ballot *ballots;
    size_t voters;
    bool minor;
};

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    return (a->figure < b->figure) - (a->figure > b->figure);
}

// "8 x 400 Gb/s + 1 x 100 Gb/s"
static char *list_parts(const struct trait *trait, const struct ballot *ballot)
{
    if (!trait->unit || ballot->count == 0)
        return text_format("%zu", ballot->count);
    char *text = NULL;
    for (size_t first = 0, end = 0; first < ballot->count; first = end) {
        double figure = ballot->parts[first].figure;
        while (end < ballot->count && ballot->parts[end].figure == figure)
            end++;
        text_append(&text, "%s%zu", first ? " + " : "", end - first);
        if (figure > 0)
            text_append(&text, " x %.4g%s", figure, trait->unit);
    }
    return text;
}

static struct ballot fill_in(const struct trait *trait, const struct inventory *host)
{
    if (trait->of_host)
        return (struct ballot){.text = trait->of_host(host)};
    size_t candidates = trait->of_nic ? host->nic_count : host->gpu_count;
    struct ballot ballot = {.parts = NEW(struct part, candidates)};
    for (size_t i = 0; i < candidates; i++) {
        struct part part = {.nic = trait->of_nic ? &host->nics[i] : NULL,
                            .gpu = trait->of_nic ? NULL : &inventory_gpus(host)[i]};
        part.figure = trait->of_nic ? trait->of_nic(host, part.nic) : trait->of_gpu(host, part.gpu);
        if (part.figure != NO_PART)
            ballot.parts[ballot.count++] = part;
    }
    qsort(ballot.parts, ballot.count, sizeof *ballot.parts, compare_parts);
    if (trait->fewer.kind)
        ballot.text = list_parts(trait, &ballot);
    else if (ballot.count)
        ballot.text = text_format("%g%s", ballot.parts[ballot.count - 1].figure, trait->unit);
    return ballot;
}

static bool has_fewer(const struct trait *trait, const struct ballot *a, const struct ballot *b)
{
    return trait->fewer.kind && a->count < b->count;
}

static bool falls_short(const struct trait *trait, const struct ballot *a, const struct ballot *b)
{
    if (trait->of_host || has_fewer(trait, a, b))
        return true;
    if (!trait->fewer.kind)
        return a->parts[a->count - 1].figure < b->parts[b->count - 1].figure;
    for (size_t i = 0; i < b->count; i++)
        if (a->parts[i].figure < b->parts[i].figure)
            return true;
    return false;
}

static bool same_port(const struct nic *a, const struct nic *b)
{
    return a->port == b->port && strcmp(a->bus_id, b->bus_id) == 0 &&
           (*a->bus_id || strcmp(a->device, b->device) == 0);
}

static const struct part *counterpart(const struct part *part, const struct ballot *ballot)
{
    for (const struct part *other = ballot->parts; other < ballot->parts + ballot->count; other++)
        if (part->nic ? same_port(part->nic, other->nic)
                      : strcmp(part->gpu->bus_id, other->gpu->bus_id) == 0)
            return other;
    return NULL;
}

// The parts to look at.
struct suspects {
    size_t count;
    bool down;
    struct nic_name last;
    char *text;
};

static void suspect(struct suspects *suspects, const char *name, const char *state)
{
    text_append(&suspects->text, "%s%s is %s", suspects->count++ ? ", " : "; ", name, state);
    snprintf(suspects->last.text, sizeof suspects->last.text, "%s", name);
}

static void suspect_lack(struct suspects *suspects, const struct inventory *host,
                         const struct part *lacking)
{
    for (size_t i = 0; lacking->nic && i < host->nic_count; i++)
        if (same_port(&host->nics[i], lacking->nic)) {
            suspect(suspects, nic_name(&host->nics[i]).text, host->nics[i].state);
            suspects->down = true;
            return;
        }
    const char *place = lacking->nic ? lacking->nic->bus_id : lacking->gpu->bus_id;
    suspect(suspects, *place || !lacking->nic ? place : lacking->nic->device, "missing");
}

// Names nothing where the hosts' addresses do not correspond, as in some clouds.
static struct suspects find_suspects(const struct trait *trait, const struct inventory *host,
                                     const struct ballot *odd, const struct ballot *usual)
{
    struct suspects suspects = {0};
    bool corresponds = true;
    for (size_t i = 0; i < odd->count; i++)
        corresponds &= counterpart(&odd->parts[i], usual) != NULL;
    for (size_t i = 0; i < usual->count; i++) {
        const struct part *theirs = &usual->parts[i], *mine = counterpart(theirs, odd);
        if (mine && mine->figure < theirs->figure)
            suspect(&suspects, mine->nic ? nic_name(mine->nic).text : mine->gpu->bus_id, "lower");
        else if (!mine && corresponds && trait->fewer.kind)
            suspect_lack(&suspects, host, theirs);
    }
    return suspects;
}

static void blame(struct complaints *complaints, const struct poll *poll, size_t host,
                  const struct ballot *usual)
{
    const struct trait *trait = poll->trait;
    const struct ballot *odd = &poll->ballots[host];
    struct suspects suspects = find_suspects(trait, poll->fleet->hosts[host], odd, usual);
    struct ailment ailment = !has_fewer(trait, odd, usual) ? trait->lower
                             : suspects.down               ? trait->down
                                                           : trait->fewer;
    ailment.fault &= !poll->minor;
    complain(complaints, ailment, poll->fleet->names[host],
             suspects.count == 1 ? suspects.last.text : NULL, "%s: %s, where %zu hosts have %s%s",
             trait->name, odd->text, usual->votes, usual->text, suspects.text ? suspects.text : "");
    free(suspects.text);
}

// Says who has what, and blames nobody.
static void show_split(struct complaints *complaints, const struct poll *poll, bool grave)
{
    const struct trait *trait = poll->trait;
    const char **names = NEW(const char *, poll->fleet->count);
    char *text = NULL;
    for (size_t first = 0, values = 0; first < poll->fleet->count; first++) {
        if (poll->ballots[first].votes == 0 || values++ > VALUES_SHOWN)
            continue;
        size_t count = 0;
        for (size_t i = first; i < poll->fleet->count; i++)
            if (poll->ballots[i].text && poll->ballots[i].first_alike == first)
                names[count++] = poll->fleet->names[i];
        char *ranges = host_ranges(names, count, RANGES_SHOWN);
        if (values > VALUES_SHOWN)
            text_append(&text, "; and more");
        else
            text_append(&text, "%s%s in %s", text ? "; " : "", poll->ballots[first].text, ranges);
        free(ranges);
    }
    bool fault = grave && !poll->minor && (trait->lower.fault || trait->fewer.fault);
    complain(complaints,
             (struct ailment){"hosts_differ", fault,
                              "No host is blamed: compare them with their specification, and "
                              "check unlike hardware separately"},
             NULL, NULL, "%s: %s", trait->name, text);
    free(text);
    free(names);
}

// Returns the ballot that more than half cast, or NULL.
static const struct ballot *count_votes(struct poll *poll)
{
    json_t *firsts = json_object();
    struct ballot *ballots = poll->ballots;
    for (size_t i = 0; i < poll->fleet->count; i++) {
        if (!ballots[i].text)
            continue;
        if (!json_object_get(firsts, ballots[i].text))
            json_object_set_new_nocheck(firsts, ballots[i].text, json_integer((json_int_t)i));
        ballots[i].first_alike = (size_t)json_integer_in(firsts, ballots[i].text);
        ballots[ballots[i].first_alike].votes++;
        poll->voters++;
    }
    json_decref(firsts);
    for (size_t i = 0; i < poll->fleet->count; i++)
        if (2 * ballots[i].votes > poll->voters)
            return &ballots[i];
    return NULL;
}

// A few hosts with more than the rest are spare hardware. Many suggest that the rest lost theirs,
// as when a switch is off.
static void judge(struct complaints *complaints, struct poll *poll)
{
    const struct ballot *usual = count_votes(poll);
    size_t better = 0;
    for (size_t i = 0; usual && i < poll->fleet->count; i++) {
        const struct ballot *ballot = &poll->ballots[i];
        if (!ballot->text || &poll->ballots[ballot->first_alike] == usual)
            continue;
        if (falls_short(poll->trait, ballot, usual))
            blame(complaints, poll, i, usual);
        else
            better++;
    }
    if (better || (!usual && poll->voters))
        show_split(complaints, poll, !usual || 4 * better >= poll->voters);
}

void checkup_peers(struct complaints *complaints, const struct fleet *fleet)
{
    size_t with_rdma = 0;
    for (size_t i = 0; i < fleet->count; i++)
        with_rdma += inventory_fabric(fleet->hosts[i]).rdma;
    for (const struct trait *trait = traits; trait < traits + trait_count; trait++) {
        struct poll poll = {.trait = trait,
                            .fleet = fleet,
                            .ballots = NEW(struct ballot, fleet->count),
                            .minor = trait->minor_beside_rdma && 2 * with_rdma >= fleet->count};
        for (size_t i = 0; i < fleet->count; i++)
            poll.ballots[i] = fill_in(trait, fleet->hosts[i]);
        judge(complaints, &poll);
        for (size_t i = 0; i < fleet->count; i++) {
            free(poll.ballots[i].text);
            free(poll.ballots[i].parts);
        }
        free(poll.ballots);
    }
}
