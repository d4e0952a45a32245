// NCCL spins while it waits for a peer. Here many ranks share few cores, and the peer would have
// to wait for the spinning to end. So, by the linker's --wrap, a look that finds nothing naps.
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <time.h>

__typeof__(poll) __real_poll;
__typeof__(recv) __real_recv;

static void nap(void)
{
    int error = errno;
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    errno = error;
}

int __wrap_sched_yield(void)
{
    nap();
    return 0;
}

int __wrap_poll(struct pollfd *files, nfds_t count, int timeout)
{
    int ready = __real_poll(files, count, timeout);
    if (ready == 0)
        nap();
    return ready;
}

ssize_t __wrap_recv(int socket, void *buffer, size_t room, int flags)
{
    ssize_t bytes = __real_recv(socket, buffer, room, flags);
    if (bytes < 0 && errno == EAGAIN)
        nap();
    return bytes;
}
