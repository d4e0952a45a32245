#include "harness/watchdog/hang_analysis.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

static bool answers(const struct peer_status *peer)
{
    return peer->state == PEER_ANSWERS;
}

static bool is_moving(const struct peer_status *peer)
{
    return answers(peer) && (peer->time_left > 0 || peer->printing);
}

static int by_group(const void *left, const void *right)
{
    int a = ((const struct peer_status *)left)->group,
        b = ((const struct peer_status *)right)->group;
    return (a > b) - (a < b);
}

// Groups run side by side, and one may hang while another works through a long loop. A group that
// only waits for the others at a meeting does not hang.
static bool a_group_hangs(const struct peer_status *peers, int count, uint64_t phase)
{
    struct peer_status *sorted = NULL;
    size_t kept = 0;
    for (int i = 0; i < count; i++)
        if (answers(&peers[i]))
            APPEND(sorted, kept, peers[i]);
    if (sorted)
        qsort(sorted, kept, sizeof *sorted, by_group);
    bool hangs = false;
    for (size_t first = 0, end = 0; first < kept; first = end) {
        bool moving = false, at_work = false;
        for (; end < kept && sorted[end].group == sorted[first].group; end++) {
            moving |= is_moving(&sorted[end]) || sorted[end].phase != phase;
            at_work |= sorted[end].activity != ACTIVITY_BARRIER;
        }
        hangs |= at_work && !moving;
    }
    free(sorted);
    return hangs;
}

// Those that cannot be asked may still be at work. If they hang, they time out by themselves.
static double time_left_with_the_unknown(const struct peer_status *peers, int count)
{
    bool any_unknown = false;
    double time_left = 0;
    for (const struct peer_status *peer = peers; peer < peers + count; peer++) {
        any_unknown |= peer->state == PEER_UNKNOWN;
        if (answers(peer) && peer->activity == ACTIVITY_BARRIER)
            time_left = fmax(time_left, peer->time_left + 20 * peer->limit);
        else if (peer->state != PEER_UNKNOWN)
            return 0;
    }
    return any_unknown ? time_left : 0;
}

double hang_time_left(const struct peer_status *peers, int count)
{
    const struct peer_status *longest_left = NULL;
    for (const struct peer_status *peer = peers; peer < peers + count; peer++) {
        if (answers(peer) && peer->printing)
            return INFINITY;
        if (is_moving(peer) && (!longest_left || peer->time_left > longest_left->time_left))
            longest_left = peer;
    }
    if (!longest_left)
        return time_left_with_the_unknown(peers, count);
    return a_group_hangs(peers, count, longest_left->phase) ? 0 : longest_left->time_left;
}

static struct hang with_state(const struct peer_status *peers, int count, enum peer_state state,
                              enum hang_cause cause)
{
    struct hang hang = {.cause = cause};
    for (int i = 0; i < count; i++)
        if (peers[i].state == state)
            APPEND(hang.suspects, hang.count, i);
    return hang;
}

static int count_hosts(const struct peer_status *peers, int count, enum peer_state state)
{
    bool *seen = NEW(bool, count);
    int hosts = 0;
    for (int i = 0; i < count; i++) {
        if (peers[i].state == state && !seen[peers[i].host]) {
            seen[peers[i].host] = true;
            hosts++;
        }
    }
    free(seen);
    return hosts;
}

static struct hang behind_a_broken_link(const struct peer_status *peers, int count)
{
    struct hang hang = {0};
    for (int i = 0; i < count; i++)
        if (peers[i].only_through_others)
            APPEND(hang.suspects, hang.count, i);
    hang.cause = hang.count > 0 ? HANG_LINK : HANG_UNCLEAR;
    return hang;
}

struct hang hang_judge_silence(const struct peer_status *peers, int count)
{
    struct hang hang = with_state(peers, count, PEER_GONE, HANG_GONE);
    if (hang.count == 0)
        hang = with_state(peers, count, PEER_FROZEN, HANG_FROZEN);
    if (hang.count > 0)
        return hang;
    int far = count_hosts(peers, count, PEER_UNREACHABLE);
    int near = count_hosts(peers, count, PEER_ANSWERS);
    if (far == 0)
        return behind_a_broken_link(peers, count);
    // From either side of a cut the other looks gone. The smaller side is the one cut off, but it
    // names itself only where the others are too many to have failed together.
    if (far >= near && far < 3 * near)
        return with_state(peers, count, PEER_UNREACHABLE, HANG_SPLIT);
    return with_state(peers, count, far < near ? PEER_UNREACHABLE : PEER_ANSWERS, HANG_CUT_OFF);
}

// Each host watches the next in a ring. One that has lost a network both loses the next and is lost
// by the one before, while it still answers over another network.
static struct hang partly_cut_off(const struct peer_status *peers, int count)
{
    int hosts = 0, losers = 0;
    bool *lost = NEW(bool, count);
    for (int i = 0; i < count; i++) {
        hosts = peers[i].host >= hosts ? peers[i].host + 1 : hosts;
        losers += peers[i].lost_next_host;
        lost[peers[i].host] |= peers[i].lost_next_host;
    }
    struct hang hang = {.cause = HANG_CUT_OFF};
    for (int i = 0; losers == 2 && hosts > 2 && i < count; i++)
        if (lost[peers[i].host] && lost[(peers[i].host + hosts - 1) % hosts])
            APPEND(hang.suspects, hang.count, i);
    hang.cause = hang.count > 0 ? HANG_CUT_OFF : HANG_RING;
    for (int i = 0; hang.cause == HANG_RING && i < count; i++)
        if (peers[i].lost_next_host)
            APPEND(hang.suspects, hang.count, i);
    free(lost);
    return hang;
}

static bool is_stalled(const struct peer_status *peer)
{
    return answers(peer) && !is_moving(peer);
}

static bool waits_for_nobody(const struct peer_status *peer, bool library_is_visible)
{
    return peer->activity == ACTIVITY_WORKING || peer->writing || peer->stack == STACK_BLOCKED ||
           (peer->activity == ACTIVITY_CALLING && peer->stack == STACK_ELSEWHERE &&
            library_is_visible);
}

// Such processes count only as a minority, or beside a single other.
static struct hang stuck(const struct peer_status *peers, int count)
{
    bool library_is_visible = false;
    size_t others = 0;
    for (int i = 0; i < count; i++)
        library_is_visible |= peers[i].stack == STACK_IN_LIBRARY;
    struct hang hang = {.cause = HANG_STUCK};
    for (int i = 0; i < count; i++) {
        if (is_stalled(&peers[i]) && waits_for_nobody(&peers[i], library_is_visible))
            APPEND(hang.suspects, hang.count, i);
        else
            others++;
    }
    if (hang.count <= others)
        return hang;
    free(hang.suspects);
    return (struct hang){0};
}

int peer_status_compare(const struct peer_status *a, const struct peer_status *b)
{
    if (a->phase != b->phase)
        return a->phase < b->phase ? -1 : 1;
    if (a->advances != b->advances)
        return a->advances < b->advances ? -1 : 1;
    return (a->iteration > b->iteration) - (a->iteration < b->iteration);
}

static struct hang furthest_behind(const struct peer_status *peers, int count)
{
    const struct peer_status *last = NULL;
    bool all_known = true;
    for (const struct peer_status *peer = peers; peer < peers + count; peer++) {
        all_known &= peer->state != PEER_UNKNOWN;
        if (is_stalled(peer) && (!last || peer_status_compare(peer, last) < 0))
            last = peer;
    }
    struct hang hang = {.cause = HANG_UNCLEAR};
    for (int i = 0; last && i < count; i++)
        if (is_stalled(&peers[i]) && peer_status_compare(&peers[i], last) == 0)
            APPEND(hang.suspects, hang.count, i);
    if (hang.count == 1 && all_known)
        hang.cause = HANG_BEHIND;
    return hang;
}

struct hang hang_judge(const struct peer_status *peers, int count)
{
    struct hang hang = hang_judge_silence(peers, count);
    if (hang.count == 0)
        hang = partly_cut_off(peers, count);
    if (hang.count == 0)
        hang = stuck(peers, count);
    return hang.count > 0 ? hang : furthest_behind(peers, count);
}
