// NCCL's proxy thread sends what a kernel hands it, and no kernel runs here. It would wait for
// ever, and so would ncclCommDestroy. So it makes its connections, and is given nothing to send.
#include <stdbool.h>

// The linker's --wrap, on ncclProxySaveOp(ncclComm *, ncclProxyOp *, bool *).
int save_operation(void *comm, void *operation,
                   bool *only_ask) __asm__("__wrap__Z15ncclProxySaveOpP8ncclCommP11ncclProxyOpPb");
int real_save_operation(void *comm, void *operation, bool *only_ask) __asm__(
    "__real__Z15ncclProxySaveOpP8ncclCommP11ncclProxyOpPb");

int save_operation(void *comm, void *operation, bool *only_ask)
{
    return only_ask ? real_save_operation(comm, operation, only_ask) : 0;
}
