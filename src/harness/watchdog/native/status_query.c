// Asking all processes where they are, and answering. A healthy run sends none of this, but for a
// ping from each host to the next.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "harness/watchdog/native/state.h"

#define REPEAT_AFTER 0.1   // seconds, for a question without an answer
#define PING_TIMEOUT 0.45  // seconds
#define LEADER_TRUSTED 3.0 // seconds after a lower process's question

enum { MAX_PROBES = 64 };

void ping_next_host(struct watchdog *watchdog, unsigned addresses)
{
    const struct job *job = watchdog->sockets.job;
    if (job->hosts == 1 || job_self(job)->local_index > 0)
        return;
    int next = 0;
    while (job->processes[next].host != (job_self(job)->host + 1) % job->hosts)
        next++;
    peer_sockets_send(&watchdog->sockets, &(struct message){.kind = MESSAGE_PING}, next, addresses);
}

static struct message plain_answer(struct watchdog *watchdog, int *thread)
{
    struct message message = {.kind = MESSAGE_ANSWER};
    *thread = watchdog_look(watchdog, &message.answer.peer, &message.answer.locations);
    message.answer.reached_next_host = watchdog->next_host_at_start != 0;
    return message;
}

// False while the next host has yet to answer; the question will come again.
static bool close_answer(struct watchdog *watchdog, struct message *message)
{
    struct message *kept = &watchdog->inspection;
    if (watchdog->inspected_at == 0) {
        int thread;
        *kept = plain_answer(watchdog, &thread);
        kept->answer.peer.stack =
            stack_inspect(watchdog->threads[thread], &watchdog->sample,
                          kept->answer.locations.stack, sizeof kept->answer.locations.stack);
        watchdog->next_host_now = 0;
        watchdog->inspected_at = clock_now();
    }
    unsigned unheard = watchdog->next_host_at_start & ~watchdog->next_host_now;
    ping_next_host(watchdog, unheard);
    *message = *kept;
    message->answer.peer.lost_next_host = unheard != 0;
    return unheard == 0 || clock_now() - watchdog->inspected_at > PING_TIMEOUT;
}

static bool answer(struct watchdog *watchdog, enum message_kind kind, struct message *message)
{
    int thread;
    if (kind == MESSAGE_ASK_CLOSELY)
        return close_answer(watchdog, message);
    *message = plain_answer(watchdog, &thread);
    return true;
}

static bool has_answered(const struct peer_status *peer)
{
    return peer->state == PEER_ANSWERS && !peer->only_through_others;
}

static void take_answer(struct watchdog *watchdog, const struct message *message)
{
    struct status_query *query = watchdog->query;
    struct peer_status *peer = &query->peers[message->origin];
    int host = peer->host;
    if (has_answered(peer))
        return;
    *peer = message->answer.peer;
    peer->host = host;
    peer->only_through_others = message->from != message->origin;
    query->locations[message->origin] = message->answer.locations;
    query->reached_next_host[host] |= message->answer.reached_next_host;
    query->missing -= has_answered(peer);
}

void handle_question(struct watchdog *watchdog, const struct message *message,
                     const union socket_address *sender)
{
    struct message reply = {.kind = MESSAGE_PONG};
    if (message->kind == MESSAGE_PONG) {
        watchdog->next_host_now |= 1U << message->serial % MAX_ADDRESSES;
        watchdog->next_host_at_start |= watchdog->next_host_now;
    } else if (message->kind == MESSAGE_ANSWER) {
        if (watchdog->query && message->serial == watchdog->query->serial)
            take_answer(watchdog, message);
    } else if (message->kind == MESSAGE_PING || answer(watchdog, message->kind, &reply)) {
        peer_sockets_reply(&watchdog->sockets, &reply, message, sender);
    }
    bool is_question = message->kind == MESSAGE_ASK || message->kind == MESSAGE_ASK_CLOSELY;
    if (is_question && message->origin < watchdog->sockets.job->world.index)
        watchdog->quiet_until = clock_now() + LEADER_TRUSTED;
}

// A process of a third host that has answered, another in each round; or -1.
static int relay_of(const struct watchdog *watchdog, int target, int round)
{
    const struct job *job = watchdog->sockets.job;
    for (int i = 0; i < job->world.size; i++) {
        int process = (i + round * (job->world.size / 7 + 1)) % job->world.size;
        int host = job->processes[process].host;
        if (has_answered(&watchdog->query->peers[process]) && host != job_self(job)->host &&
            host != job->processes[target].host)
            return process;
    }
    return -1;
}

// Asking through a third host as well tells a host that is cut off from one broken link.
static void ask_the_silent(struct watchdog *watchdog, enum message_kind kind, int round)
{
    const struct group *world = &watchdog->sockets.job->world;
    const struct status_query *query = watchdog->query;
    int relayed = 0;
    for (int i = 0; i < world->size; i++) {
        struct message message = {.kind = kind, .serial = query->serial};
        if (has_answered(&query->peers[i]))
            continue;
        if (i != world->index) {
            peer_sockets_send(&watchdog->sockets, &message, i, round == 0 ? 1 : EVERY_ADDRESS);
            int by = round >= 2 && relayed++ < MAX_PROBES ? relay_of(watchdog, i, round) : -1;
            if (by >= 0)
                peer_sockets_relay(&watchdog->sockets, &message, by, EVERY_ADDRESS);
        } else if (answer(watchdog, kind, &message)) {
            message.from = message.origin = i;
            take_answer(watchdog, &message);
        }
        if (i % 32 == 31)
            watchdog_serve(watchdog, 0); // before the answers overflow the socket
    }
}

// Silence is evidence only from a host that the watchdogs could reach at the start. The host before
// it knows; where that one is silent too, our own ping stands for the whole network.
static bool was_reachable(const struct job *job, const struct status_query *query,
                          const bool *heard, int host)
{
    int before = (host + job->hosts - 1) % job->hosts;
    return heard[host] || query->reached_next_host[heard[before] ? before : job_self(job)->host];
}

// Of very many silent processes, the later ones are taken to share the last probe's result.
static void explain_silence(const struct watchdog *watchdog, struct status_query *query,
                            double seconds)
{
    const struct job *job = watchdog->sockets.job;
    bool *heard = NEW(bool, job->hosts);
    for (int i = 0; i < job->world.size; i++)
        heard[job->processes[i].host] |= query->peers[i].state == PEER_ANSWERS;
    int *silent = NULL;
    size_t count = 0;
    for (int i = 0; i < job->world.size; i++)
        if (query->peers[i].state != PEER_ANSWERS && peer_sockets_work(&watchdog->sockets, i) &&
            peer_sockets_work(&watchdog->sockets, job->world.index) &&
            was_reachable(job, query, heard, job->processes[i].host))
            APPEND(silent, count, i);
    enum peer_state found[MAX_PROBES];
    peer_sockets_tcp_probe(&watchdog->sockets, silent, min_size(count, MAX_PROBES), seconds, found);
    bool leaving = watchdog->is_leaving;
    for (size_t i = 0; i < count; i++) {
        enum peer_state state = found[min_size(i, MAX_PROBES - 1)];
        if (state == PEER_UNREACHABLE && heard[job->processes[silent[i]].host])
            state = PEER_FROZEN;
        query->peers[silent[i]].state = state == PEER_GONE && leaving ? PEER_FINISHED : state;
    }
    free(silent);
    free(heard);
}

struct status_query query_peers(struct watchdog *watchdog, enum message_kind kind, double seconds)
{
    const struct job *job = watchdog->sockets.job;
    struct status_query query = {.serial = ++watchdog->questions,
                                 .peers = NEW(struct peer_status, job->world.size),
                                 .locations = NEW(struct location, job->world.size),
                                 .reached_next_host = NEW(bool, job->hosts),
                                 .missing = job->world.size};
    for (int i = 0; i < job->world.size; i++)
        query.peers[i].host = job->processes[i].host;
    watchdog->query = &query;
    // Rounds rather than a deadline, so that a large job gets as many tries as a small one.
    for (int round = 0; query.missing > 0 && round < seconds / REPEAT_AFTER; round++) {
        ask_the_silent(watchdog, kind, round);
        for (double end = clock_now() + REPEAT_AFTER; query.missing > 0 && clock_now() < end;)
            watchdog_serve(watchdog, end - clock_now());
    }
    watchdog->query = NULL;
    if (query.missing > 0 && kind == MESSAGE_ASK)
        explain_silence(watchdog, &query, fmin(seconds, 0.25));
    return query;
}

void status_query_free(struct status_query *query)
{
    free(query->peers);
    free(query->locations);
    free(query->reached_next_host);
}
