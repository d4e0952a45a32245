#include "harness/watchdog/native/peer_sockets.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

static struct in6_addr mapped(struct in_addr address)
{
    struct in6_addr result = {.s6_addr = {[10] = 0xff, 0xff}};
    memcpy(&result.s6_addr[12], &address, sizeof address);
    return result;
}

static struct in6_addr loopback(void)
{
    return mapped((struct in_addr){htonl(INADDR_LOOPBACK)});
}

static socklen_t address_of(const struct peer_sockets *sockets, const struct in6_addr *host,
                            in_port_t port, union socket_address *address)
{
    if (sockets->family == AF_INET6) {
        address->v6 =
            (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = *host};
        return sizeof address->v6;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
    memcpy(&address->v4.sin_addr, &host->s6_addr[12], sizeof address->v4.sin_addr);
    return sizeof address->v4;
}

// IPv6 only for a host that has no IPv4 address.
static void find_addresses(struct peer_address *peer)
{
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < COUNT_OF(families) && peer->address_count == 0; i++) {
        for (struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
            const union socket_address *address = (const void *)at->ifa_addr;
            if (!address || address->any.sa_family != families[i] ||
                (at->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING ||
                (families[i] == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr)) ||
                peer->address_count == MAX_ADDRESSES)
                continue;
            peer->addresses[peer->address_count++] =
                families[i] == AF_INET ? mapped(address->v4.sin_addr) : address->v6.sin6_addr;
        }
    }
    freeifaddrs(interfaces);
}

static int new_socket(const struct peer_sockets *sockets, int type)
{
    int descriptor = socket(sockets->family, type | SOCKET_FLAGS, 0);
    if (sockets->family == AF_INET6)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return descriptor;
}

static int bound_socket(const struct peer_sockets *sockets, int type, in_port_t *port)
{
    struct in6_addr own = sockets->job->hosts == 1 ? loopback() : in6addr_any;
    union socket_address address;
    socklen_t length = address_of(sockets, &own, 0, &address);
    int descriptor = new_socket(sockets, type);
    if (descriptor < 0)
        return -1;
    if (bind(descriptor, &address.any, length) != 0 ||
        getsockname(descriptor, &address.any, &length) != 0) {
        close(descriptor);
        return -1;
    }
    *port = sockets->family == AF_INET6 ? address.v6.sin6_port : address.v4.sin_port;
    return descriptor;
}

void peer_sockets_open(struct peer_sockets *sockets, const struct job *job)
{
    *sockets =
        (struct peer_sockets){.job = job, .family = AF_INET6, .datagrams = -1, .listener = -1};
    if (job->world.size == 1)
        return;
    struct peer_address mine;
    memset(&mine, 0, sizeof mine);
    if (job->hosts > 1)
        find_addresses(&mine);
    sockets->datagrams = bound_socket(sockets, SOCK_DGRAM, &mine.datagram_port);
    if (sockets->datagrams < 0) {
        sockets->family = AF_INET;
        sockets->datagrams = bound_socket(sockets, SOCK_DGRAM, &mine.datagram_port);
    }
    setsockopt(sockets->datagrams, SOL_SOCKET, SO_RCVBUF, &(int){4 << 20}, sizeof(int));
    sockets->listener = bound_socket(sockets, SOCK_STREAM, &mine.stream_port);
    listen(sockets->listener, 256);
    if (getentropy(sockets->token, sizeof sockets->token) != 0)
        sockets->token[0] = hash_add(job_self(job)->host_key, (uint64_t)(clock_now() * 1e9));
    group_broadcast(&job->world, 0, sockets->token, sizeof sockets->token);
    sockets->peer_addresses = group_all_gather(&job->world, &mine, sizeof mine);
    for (int i = 0; i < job->world.size; i++) {
        if (job->processes[i].host == job_self(job)->host) {
            sockets->peer_addresses[i].addresses[0] = loopback();
            sockets->peer_addresses[i].address_count = 1;
        }
    }
}

bool peer_sockets_work(const struct peer_sockets *sockets, int process)
{
    const struct peer_address *peer = sockets->peer_addresses;
    return !peer || (peer[process].datagram_port && peer[process].stream_port);
}

void peer_sockets_close(struct peer_sockets *sockets)
{
    if (sockets->datagrams >= 0)
        close(sockets->datagrams);
    if (sockets->listener >= 0)
        close(sockets->listener);
    free(sockets->peer_addresses);
}

static size_t length_of(const struct message *message)
{
    size_t head = offsetof(struct message, answer);
    if (message->kind == MESSAGE_END || message->kind == MESSAGE_EXIT)
        return sizeof *message;
    return message->kind == MESSAGE_ANSWER ? head + sizeof message->answer : head;
}

static void transmit(const struct peer_sockets *sockets, struct message *message, int to,
                     const union socket_address *address)
{
    memcpy(message->token, sockets->token, sizeof sockets->token);
    message->from = sockets->job->world.index;
    message->to = to;
    socklen_t length = sockets->family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
    // Datagrams for a dead link wait in the socket's buffer, but not for long.
    if (sendto(sockets->datagrams, message, length_of(message), 0, &address->any, length) < 0 &&
        errno == EAGAIN && poll(&(struct pollfd){sockets->datagrams, POLLOUT, 0}, 1, 1) > 0)
        sendto(sockets->datagrams, message, length_of(message), 0, &address->any, length);
}

void peer_sockets_reply(const struct peer_sockets *sockets, struct message *reply,
                        const struct message *question, const union socket_address *sender)
{
    reply->serial = question->serial;
    reply->origin = question->target;
    reply->target = question->origin;
    transmit(sockets, reply, question->from, sender);
}

void peer_sockets_send(const struct peer_sockets *sockets, struct message *message, int to,
                       unsigned addresses)
{
    message->origin = sockets->job->world.index;
    message->target = to;
    peer_sockets_relay(sockets, message, to, addresses);
}

void peer_sockets_relay(const struct peer_sockets *sockets, struct message *message, int by,
                        unsigned addresses)
{
    const struct peer_address *peer = &sockets->peer_addresses[by];
    for (int i = 0; i < peer->address_count; i++) {
        union socket_address address;
        address_of(sockets, &peer->addresses[i], peer->datagram_port, &address);
        if (message->kind == MESSAGE_PING)
            message->serial = (unsigned)i;
        if (addresses >> i & 1)
            transmit(sockets, message, by, &address);
    }
}

static bool is_process(const struct peer_sockets *sockets, int index)
{
    return index >= 0 && index < sockets->job->world.size;
}

bool peer_sockets_receive(const struct peer_sockets *sockets, struct message *message,
                          union socket_address *sender)
{
    // A flood of strangers must not keep the watchdog from its clock.
    for (int strangers = 0; strangers < 1000; strangers++) {
        socklen_t length = sizeof *sender;
        memset(message, 0, sizeof *message);
        ssize_t got =
            recvfrom(sockets->datagrams, message, sizeof *message, 0, &sender->any, &length);
        if (got < 0)
            return false;
        if (memcmp(message->token, sockets->token, sizeof sockets->token) == 0 &&
            (size_t)got == length_of(message) && message->to == sockets->job->world.index &&
            is_process(sockets, message->from) && is_process(sockets, message->origin) &&
            is_process(sockets, message->target))
            return true;
    }
    return false;
}

// An address that this host has too, such as a container bridge's, would lead here instead.
static bool is_also_ours(const struct peer_sockets *sockets, int process,
                         const struct in6_addr *address)
{
    const struct job *job = sockets->job;
    struct peer_address own = {0};
    if (job->processes[process].host != job_self(job)->host)
        find_addresses(&own);
    for (int i = 0; i < own.address_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&own.addresses[i], address))
            return true;
    return false;
}

static void note_tcp_probe(enum peer_state *state, int failure)
{
    if (failure == 0)
        *state = PEER_FROZEN;
    else if (failure == ECONNREFUSED && *state != PEER_FROZEN)
        *state = PEER_GONE;
}

static int start_tcp_probe(const struct peer_sockets *sockets, int process, int index,
                           enum peer_state *state)
{
    const struct peer_address *peer = &sockets->peer_addresses[process];
    if (index >= peer->address_count || peer->stream_port == 0 ||
        is_also_ours(sockets, process, &peer->addresses[index]))
        return -1;
    union socket_address address;
    socklen_t length = address_of(sockets, &peer->addresses[index], peer->stream_port, &address);
    int descriptor = new_socket(sockets, SOCK_STREAM);
    if (descriptor < 0)
        return -1;
    int failure = connect(descriptor, &address.any, length) == 0 ? 0 : errno;
    if (failure == EINPROGRESS)
        return descriptor;
    note_tcp_probe(state, failure);
    close(descriptor);
    return -1;
}

void peer_sockets_tcp_probe(const struct peer_sockets *sockets, const int *processes, size_t count,
                            double seconds, enum peer_state *states)
{
    struct pollfd *probes = allocate(count * MAX_ADDRESSES, sizeof *probes);
    for (size_t i = 0; i < count; i++) {
        states[i] = PEER_UNREACHABLE;
        for (int k = 0; k < MAX_ADDRESSES; k++)
            probes[i * MAX_ADDRESSES + (size_t)k] =
                (struct pollfd){start_tcp_probe(sockets, processes[i], k, &states[i]), POLLOUT, 0};
    }
    double deadline = clock_now() + seconds;
    for (size_t i = 0; i < count * MAX_ADDRESSES; i++) {
        enum peer_state *state = &states[i / MAX_ADDRESSES];
        double left = *state == PEER_FROZEN ? 0 : deadline - clock_now();
        int failure;
        if (probes[i].fd < 0)
            continue;
        if (poll(&probes[i], 1, left > 0 ? (int)(left * 1000) : 0) > 0 &&
            getsockopt(probes[i].fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(int)}) ==
                0)
            note_tcp_probe(state, failure);
        close(probes[i].fd);
    }
    free(probes);
}
