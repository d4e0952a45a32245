// Asking all processes where they are, and answering. A healthy run sends none of this, but for a
// greeting from each host to the next.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "harness/watchdog/native/state.h"

#define REPEAT_AFTER 0.1   // seconds, for a question without an answer
#define GREETING_LOST 0.45 // seconds
#define LEADER_TRUSTED 3.0 // seconds after a lower process's question

enum { MOST_KNOCKS = 64 };

void greet_next_host(struct watchdog *watchdog, unsigned addresses)
{
    const struct job *job = watchdog->wire.job;
    if (job->hosts == 1 || job_self(job)->local_index > 0)
        return;
    int next = 0;
    while (job->processes[next].host != (job_self(job)->host + 1) % job->hosts)
        next++;
    wire_send(&watchdog->wire, &(struct message){.kind = MESSAGE_PING}, next, addresses);
}

static struct message plain_answer(struct watchdog *watchdog, int *thread)
{
    struct message message = {.kind = MESSAGE_ANSWER};
    *thread = watchdog_look(watchdog, &message.answer.witness, &message.answer.whereabouts);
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
        kept->answer.witness.stack =
            stack_inspect(watchdog->threads[thread], &watchdog->sample,
                          kept->answer.whereabouts.stack, sizeof kept->answer.whereabouts.stack);
        watchdog->next_host_now = 0;
        watchdog->inspected_at = clock_now();
    }
    unsigned unheard = watchdog->next_host_at_start & ~watchdog->next_host_now;
    greet_next_host(watchdog, unheard);
    *message = *kept;
    message->answer.witness.lost_next_host = unheard != 0;
    return unheard == 0 || clock_now() - watchdog->inspected_at > GREETING_LOST;
}

static bool answer(struct watchdog *watchdog, enum message_kind kind, struct message *message)
{
    int thread;
    if (kind == MESSAGE_ASK_CLOSELY)
        return close_answer(watchdog, message);
    *message = plain_answer(watchdog, &thread);
    return true;
}

static bool has_answered(const struct witness *witness)
{
    return witness->presence == PRESENCE_ANSWERS && !witness->only_through_others;
}

static void take_answer(struct watchdog *watchdog, const struct message *message)
{
    struct inquiry *inquiry = watchdog->inquiry;
    struct witness *witness = &inquiry->witnesses[message->origin];
    int host = witness->host;
    if (has_answered(witness))
        return;
    *witness = message->answer.witness;
    witness->host = host;
    witness->only_through_others = message->from != message->origin;
    inquiry->whereabouts[message->origin] = message->answer.whereabouts;
    inquiry->reached_next_host[host] |= message->answer.reached_next_host;
    inquiry->missing -= has_answered(witness);
}

void handle_question(struct watchdog *watchdog, const struct message *message,
                     const union socket_address *sender)
{
    struct message reply = {.kind = MESSAGE_PONG};
    if (message->kind == MESSAGE_PONG) {
        watchdog->next_host_now |= 1U << message->serial % MAX_ADDRESSES;
        watchdog->next_host_at_start |= watchdog->next_host_now;
    } else if (message->kind == MESSAGE_ANSWER) {
        if (watchdog->inquiry && message->serial == watchdog->inquiry->serial)
            take_answer(watchdog, message);
    } else if (message->kind == MESSAGE_PING || answer(watchdog, message->kind, &reply)) {
        wire_reply(&watchdog->wire, &reply, message, sender);
    }
    bool is_question = message->kind == MESSAGE_ASK || message->kind == MESSAGE_ASK_CLOSELY;
    if (is_question && message->origin < watchdog->wire.job->world.index)
        watchdog->quiet_until = clock_now() + LEADER_TRUSTED;
}

// A process of a third host that has answered, another in each round; or -1.
static int go_between(const struct watchdog *watchdog, int target, int round)
{
    const struct job *job = watchdog->wire.job;
    for (int i = 0; i < job->world.size; i++) {
        int process = (i + round * (job->world.size / 7 + 1)) % job->world.size;
        int host = job->processes[process].host;
        if (has_answered(&watchdog->inquiry->witnesses[process]) && host != job_self(job)->host &&
            host != job->processes[target].host)
            return process;
    }
    return -1;
}

// Asking through a third host as well tells a host that is cut off from one broken link.
static void ask_the_silent(struct watchdog *watchdog, enum message_kind kind, int round)
{
    const struct group *world = &watchdog->wire.job->world;
    const struct inquiry *inquiry = watchdog->inquiry;
    int detours = 0;
    for (int i = 0; i < world->size; i++) {
        struct message message = {.kind = kind, .serial = inquiry->serial};
        if (has_answered(&inquiry->witnesses[i]))
            continue;
        if (i != world->index) {
            wire_send(&watchdog->wire, &message, i, round == 0 ? 1 : EVERY_ADDRESS);
            int by = round >= 2 && detours++ < MOST_KNOCKS ? go_between(watchdog, i, round) : -1;
            if (by >= 0)
                wire_relay(&watchdog->wire, &message, by, EVERY_ADDRESS);
        } else if (answer(watchdog, kind, &message)) {
            message.from = message.origin = i;
            take_answer(watchdog, &message);
        }
        if (i % 32 == 31)
            watchdog_serve(watchdog, 0); // before the answers overflow the socket
    }
}

// Silence is evidence only from a host that the watchdogs could reach at the start. The host before
// it knows; where that one is silent too, our own greeting stands for the whole network.
static bool was_reachable(const struct job *job, const struct inquiry *inquiry, const bool *heard,
                          int host)
{
    int before = (host + job->hosts - 1) % job->hosts;
    return heard[host] || inquiry->reached_next_host[heard[before] ? before : job_self(job)->host];
}

// Of very many silent processes, the later ones are taken to share the last knock's fate.
static void explain_silence(const struct watchdog *watchdog, struct inquiry *inquiry,
                            double seconds)
{
    const struct job *job = watchdog->wire.job;
    bool *heard = NEW(bool, job->hosts);
    for (int i = 0; i < job->world.size; i++)
        heard[job->processes[i].host] |= inquiry->witnesses[i].presence == PRESENCE_ANSWERS;
    int *silent = NULL;
    size_t count = 0;
    for (int i = 0; i < job->world.size; i++)
        if (inquiry->witnesses[i].presence != PRESENCE_ANSWERS &&
            was_reachable(job, inquiry, heard, job->processes[i].host))
            APPEND(silent, count, i);
    enum presence found[MOST_KNOCKS];
    wire_knock(&watchdog->wire, silent, min_size(count, MOST_KNOCKS), seconds, found);
    bool leaving = watchdog->station.is_last;
    for (size_t i = 0; i < count; i++) {
        enum presence presence = found[min_size(i, MOST_KNOCKS - 1)];
        if (presence == PRESENCE_UNREACHABLE && heard[job->processes[silent[i]].host])
            presence = PRESENCE_FROZEN;
        inquiry->witnesses[silent[i]].presence =
            presence == PRESENCE_GONE && leaving ? PRESENCE_FINISHED : presence;
    }
    free(silent);
    free(heard);
}

struct inquiry inquire(struct watchdog *watchdog, enum message_kind kind, double seconds)
{
    const struct job *job = watchdog->wire.job;
    struct inquiry inquiry = {.serial = ++watchdog->questions,
                              .witnesses = NEW(struct witness, job->world.size),
                              .whereabouts = NEW(struct whereabouts, job->world.size),
                              .reached_next_host = NEW(bool, job->hosts),
                              .missing = job->world.size};
    for (int i = 0; i < job->world.size; i++)
        inquiry.witnesses[i].host = job->processes[i].host;
    watchdog->inquiry = &inquiry;
    // Rounds rather than a deadline, so that a large job gets as many tries as a small one.
    for (int round = 0; inquiry.missing > 0 && round < seconds / REPEAT_AFTER; round++) {
        ask_the_silent(watchdog, kind, round);
        for (double end = clock_now() + REPEAT_AFTER; inquiry.missing > 0 && clock_now() < end;)
            watchdog_serve(watchdog, end - clock_now());
    }
    watchdog->inquiry = NULL;
    if (inquiry.missing > 0 && kind == MESSAGE_ASK)
        explain_silence(watchdog, &inquiry, fmin(seconds, 0.25));
    return inquiry;
}

void inquiry_free(struct inquiry *inquiry)
{
    free(inquiry->witnesses);
    free(inquiry->whereabouts);
    free(inquiry->reached_next_host);
}
