// TEST_NO_DATAGRAMS=1: no datagram socket can be bound in this process.
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int bind(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    int type = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (type == SOCK_DGRAM && getenv("TEST_NO_DATAGRAMS")) {
        errno = EADDRINUSE;
        return -1;
    }
    return (int)syscall(SYS_bind, descriptor, address.__sockaddr__, length);
}
