#include "harness/watchdog/hang_analysis.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

static bool answers(const struct witness *witness)
{
    return witness->presence == PRESENCE_ANSWERS;
}

static bool is_moving(const struct witness *witness)
{
    return answers(witness) && (witness->patience > 0 || witness->printing);
}

static int by_group(const void *left, const void *right)
{
    int a = ((const struct witness *)left)->group, b = ((const struct witness *)right)->group;
    return (a > b) - (a < b);
}

// Groups run side by side, and one may hang while another works through a long loop. A group that
// only waits for the others at a meeting does not hang.
static bool a_group_hangs(const struct witness *witnesses, int count, uint64_t station)
{
    struct witness *sorted = NULL;
    size_t kept = 0;
    for (int i = 0; i < count; i++)
        if (answers(&witnesses[i]))
            APPEND(sorted, kept, witnesses[i]);
    if (sorted)
        qsort(sorted, kept, sizeof *sorted, by_group);
    bool hangs = false;
    for (size_t first = 0, end = 0; first < kept; first = end) {
        bool moving = false, at_work = false;
        for (; end < kept && sorted[end].group == sorted[first].group; end++) {
            moving |= is_moving(&sorted[end]) || sorted[end].station != station;
            at_work |= sorted[end].activity != ACTIVITY_MEETING;
        }
        hangs |= at_work && !moving;
    }
    free(sorted);
    return hangs;
}

// Those that cannot be asked may still be at work. If they hang, they time out by themselves.
static double patience_with_the_unknown(const struct witness *witnesses, int count)
{
    bool any_unknown = false;
    double patience = 0;
    for (const struct witness *witness = witnesses; witness < witnesses + count; witness++) {
        any_unknown |= witness->presence == PRESENCE_UNKNOWN;
        if (answers(witness) && witness->activity == ACTIVITY_MEETING)
            patience = fmax(patience, witness->patience + 20 * witness->limit);
        else if (witness->presence != PRESENCE_UNKNOWN)
            return 0;
    }
    return any_unknown ? patience : 0;
}

double hang_patience(const struct witness *witnesses, int count)
{
    const struct witness *most_patient = NULL;
    for (const struct witness *witness = witnesses; witness < witnesses + count; witness++) {
        if (answers(witness) && witness->printing)
            return INFINITY;
        if (is_moving(witness) && (!most_patient || witness->patience > most_patient->patience))
            most_patient = witness;
    }
    if (!most_patient)
        return patience_with_the_unknown(witnesses, count);
    return a_group_hangs(witnesses, count, most_patient->station) ? 0 : most_patient->patience;
}

static struct hang with_presence(const struct witness *witnesses, int count, enum presence presence,
                                 enum hang_cause cause)
{
    struct hang hang = {.cause = cause};
    for (int i = 0; i < count; i++)
        if (witnesses[i].presence == presence)
            APPEND(hang.suspects, hang.count, i);
    return hang;
}

static int count_hosts(const struct witness *witnesses, int count, enum presence presence)
{
    bool *seen = NEW(bool, count);
    int hosts = 0;
    for (int i = 0; i < count; i++) {
        if (witnesses[i].presence == presence && !seen[witnesses[i].host]) {
            seen[witnesses[i].host] = true;
            hosts++;
        }
    }
    free(seen);
    return hosts;
}

static struct hang behind_a_broken_link(const struct witness *witnesses, int count)
{
    struct hang hang = {0};
    for (int i = 0; i < count; i++)
        if (witnesses[i].only_through_others)
            APPEND(hang.suspects, hang.count, i);
    hang.cause = hang.count > 0 ? HANG_LINK : HANG_UNCLEAR;
    return hang;
}

struct hang hang_judge_silence(const struct witness *witnesses, int count)
{
    struct hang hang = with_presence(witnesses, count, PRESENCE_GONE, HANG_GONE);
    if (hang.count == 0)
        hang = with_presence(witnesses, count, PRESENCE_FROZEN, HANG_FROZEN);
    if (hang.count > 0)
        return hang;
    int far = count_hosts(witnesses, count, PRESENCE_UNREACHABLE);
    int near = count_hosts(witnesses, count, PRESENCE_ANSWERS);
    if (far == 0)
        return behind_a_broken_link(witnesses, count);
    // From either side of a cut the other looks gone. The smaller side is the one cut off, but it
    // names itself only where the others are too many to have failed together.
    if (far >= near && far < 3 * near)
        return with_presence(witnesses, count, PRESENCE_UNREACHABLE, HANG_SPLIT);
    return with_presence(witnesses, count, far < near ? PRESENCE_UNREACHABLE : PRESENCE_ANSWERS,
                         HANG_CUT_OFF);
}

// Each host watches the next in a ring. One that has lost a network both loses the next and is lost
// by the one before, while it still answers over another network.
static struct hang partly_cut_off(const struct witness *witnesses, int count)
{
    int hosts = 0, losers = 0;
    bool *lost = NEW(bool, count);
    for (int i = 0; i < count; i++) {
        hosts = witnesses[i].host >= hosts ? witnesses[i].host + 1 : hosts;
        losers += witnesses[i].lost_next_host;
        lost[witnesses[i].host] |= witnesses[i].lost_next_host;
    }
    struct hang hang = {.cause = HANG_CUT_OFF};
    for (int i = 0; losers == 2 && hosts > 2 && i < count; i++)
        if (lost[witnesses[i].host] && lost[(witnesses[i].host + hosts - 1) % hosts])
            APPEND(hang.suspects, hang.count, i);
    hang.cause = hang.count > 0 ? HANG_CUT_OFF : HANG_RING;
    for (int i = 0; hang.cause == HANG_RING && i < count; i++)
        if (witnesses[i].lost_next_host)
            APPEND(hang.suspects, hang.count, i);
    free(lost);
    return hang;
}

static bool is_stalled(const struct witness *witness)
{
    return answers(witness) && !is_moving(witness);
}

static bool waits_for_nobody(const struct witness *witness, bool library_is_visible)
{
    return witness->activity == ACTIVITY_WORKING || witness->writing ||
           witness->stack == STACK_BLOCKED ||
           (witness->activity == ACTIVITY_CALLING && witness->stack == STACK_ELSEWHERE &&
            library_is_visible);
}

// Such processes count only as a minority, or beside a single other.
static struct hang stuck(const struct witness *witnesses, int count)
{
    bool library_is_visible = false;
    size_t others = 0;
    for (int i = 0; i < count; i++)
        library_is_visible |= witnesses[i].stack == STACK_IN_LIBRARY;
    struct hang hang = {.cause = HANG_STUCK};
    for (int i = 0; i < count; i++) {
        if (is_stalled(&witnesses[i]) && waits_for_nobody(&witnesses[i], library_is_visible))
            APPEND(hang.suspects, hang.count, i);
        else
            others++;
    }
    if (hang.count <= others)
        return hang;
    free(hang.suspects);
    return (struct hang){0};
}

int witness_compare(const struct witness *a, const struct witness *b)
{
    if (a->station != b->station)
        return a->station < b->station ? -1 : 1;
    if (a->moves != b->moves)
        return a->moves < b->moves ? -1 : 1;
    return (a->iteration > b->iteration) - (a->iteration < b->iteration);
}

static struct hang furthest_behind(const struct witness *witnesses, int count)
{
    const struct witness *last = NULL;
    bool all_known = true;
    for (const struct witness *witness = witnesses; witness < witnesses + count; witness++) {
        all_known &= witness->presence != PRESENCE_UNKNOWN;
        if (is_stalled(witness) && (!last || witness_compare(witness, last) < 0))
            last = witness;
    }
    struct hang hang = {.cause = HANG_UNCLEAR};
    for (int i = 0; last && i < count; i++)
        if (is_stalled(&witnesses[i]) && witness_compare(&witnesses[i], last) == 0)
            APPEND(hang.suspects, hang.count, i);
    if (hang.count == 1 && all_known)
        hang.cause = HANG_BEHIND;
    return hang;
}

struct hang hang_judge(const struct witness *witnesses, int count)
{
    struct hang hang = hang_judge_silence(witnesses, count);
    if (hang.count == 0)
        hang = partly_cut_off(witnesses, count);
    if (hang.count == 0)
        hang = stuck(witnesses, count);
    return hang.count > 0 ? hang : furthest_behind(witnesses, count);
}
