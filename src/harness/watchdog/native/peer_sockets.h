// The watchdogs' own channel: datagrams that owe nothing to MPI or NCCL. Each carries a random
// token that only this job's processes know, and anything else is dropped unread.
#ifndef HARNESS_WATCHDOG_NATIVE_PEER_SOCKETS_H
#define HARNESS_WATCHDOG_NATIVE_PEER_SOCKETS_H

#include <netinet/in.h>

#include "harness/watchdog/hang_analysis.h"
#include "job/job.h"

#define MAX_ADDRESSES 8

// Where a process is, in words.
struct location {
    char phase[64], part[16], collective[24];
    char stack[96]; // the libraries on its stack, innermost first
    size_t size;
    double limit;
};

// Why the job ends.
struct termination {
    enum code code;
    enum finding_kind kind;
    int rank;         // the suspect, or NOBODY
    int host_process; // a process of the suspect host, or NOBODY
    char text[1000];
};

enum message_kind {
    MESSAGE_PING,
    MESSAGE_PONG,
    MESSAGE_ASK,
    MESSAGE_ASK_CLOSELY, // also look at your stack, and at the next host
    MESSAGE_ANSWER,
    MESSAGE_END, // to process 0: report this, and end the job
    MESSAGE_EXIT // to all: it has been reported
};

struct message {
    uint64_t token[2];
    enum message_kind kind;
    int from, to;       // this hop
    int origin, target; // the whole way, where another process passes it on
    unsigned serial;    // an answer repeats its question's, and a pong its address's index
    union {
        struct {
            struct peer_status peer;
            struct location locations;
            bool reached_next_host; // at the start
        } answer;
        struct termination termination;
    };
};

struct peer_address {
    struct in6_addr addresses[MAX_ADDRESSES]; // IPv4 ones mapped
    int address_count;
    in_port_t datagram_port, stream_port;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct peer_sockets {
    const struct job *job;
    int family;
    int datagrams; // -1 where there is no channel
    int listener;  // takes no data: a connection only shows that the kernel is there
    uint64_t token[2];
    struct peer_address *peer_addresses;
};

// All processes call it. Within one host the ports are open to that host only.
void peer_sockets_open(struct peer_sockets *sockets, const struct job *job);
void peer_sockets_close(struct peer_sockets *sockets);
// Whether that process could open its own.
bool peer_sockets_work(const struct peer_sockets *sockets, int process);

#define EVERY_ADDRESS (~0U)

// To the addresses in the mask. Delivery is not assured, so callers repeat.
void peer_sockets_send(const struct peer_sockets *sockets, struct message *message, int to,
                       unsigned addresses);
// One hop, for a message whose origin and target are set.
void peer_sockets_relay(const struct peer_sockets *sockets, struct message *message, int by,
                        unsigned addresses);
// Back along the way that `question` came.
void peer_sockets_reply(const struct peer_sockets *sockets, struct message *reply,
                        const struct message *question, const union socket_address *sender);
// False once nothing of this job's is waiting.
bool peer_sockets_receive(const struct peer_sockets *sockets, struct message *message,
                          union socket_address *sender);

// Asks the kernels of processes that do not answer what has become of them.
void peer_sockets_tcp_probe(const struct peer_sockets *sockets, const int *processes, size_t count,
                            double seconds, enum peer_state *states);

#endif
