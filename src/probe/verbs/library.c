#include "probe/verbs/library.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/library.h"

// clang-format off
#define FUNCTIONS(X) \
    X(void, ibv_ack_async_event, (struct ibv_async_event *event), (event)) \
    X(struct ibv_pd *, ibv_alloc_pd, (struct ibv_context *context), (context)) \
    X(int, ibv_close_device, (struct ibv_context *context), (context)) \
    X(struct ibv_cq *, ibv_create_cq, \
      (struct ibv_context *context, int size, void *tag, struct ibv_comp_channel *to, int vector), \
      (context, size, tag, to, vector)) \
    X(struct ibv_qp *, ibv_create_qp, \
      (struct ibv_pd *pd, struct ibv_qp_init_attr *attributes), \
      (pd, attributes)) \
    X(int, ibv_dealloc_pd, (struct ibv_pd *pd), (pd)) \
    X(int, ibv_dereg_mr, (struct ibv_mr *mr), (mr)) \
    X(int, ibv_destroy_cq, (struct ibv_cq *cq), (cq)) \
    X(int, ibv_destroy_qp, (struct ibv_qp *qp), (qp)) \
    X(void, ibv_free_device_list, (struct ibv_device **list), (list)) \
    X(int, ibv_get_async_event, \
      (struct ibv_context *context, struct ibv_async_event *event), \
      (context, event)) \
    X(struct ibv_device **, ibv_get_device_list, (int *count), (count)) \
    X(const char *, ibv_get_device_name, (struct ibv_device *device), (device)) \
    X(int, ibv_modify_qp, \
      (struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask), \
      (qp, attributes, mask)) \
    X(struct ibv_context *, ibv_open_device, (struct ibv_device *device), (device)) \
    X(int, ibv_query_device, \
      (struct ibv_context *context, struct ibv_device_attr *attributes), \
      (context, attributes)) \
    X(int, ibv_query_gid, \
      (struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid), \
      (context, port, index, gid)) \
    X(int, ibv_query_port, \
      (struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attributes), \
      (context, port, attributes)) \
    X(struct ibv_mr *, ibv_reg_mr, \
      (struct ibv_pd *pd, void *address, size_t length, int access), \
      (pd, address, length, access)) \
    X(struct ibv_mr *, ibv_reg_mr_iova2, \
      (struct ibv_pd *pd, void *address, size_t length, uint64_t iova, unsigned access), \
      (pd, address, length, iova, access)) \
    X(const char *, ibv_wc_status_str, (enum ibv_wc_status status), (status))
// clang-format on

FUNCTIONS(LIBRARY_POINTER)
FUNCTIONS(LIBRARY_FORWARD)

struct error *load_verbs(void)
{
    static const struct library_function functions[] = {FUNCTIONS(LIBRARY_ENTRY)};
    return library_load("libibverbs.so.1", functions, COUNT_OF(functions));
}

struct ibv_context *verbs_open_device(const char *name)
{
    struct ibv_device **devices =
        library_is_loaded(load_verbs()) ? ibv_get_device_list(NULL) : NULL;
    if (!devices)
        return NULL;
    struct ibv_device **device = devices;
    while (*device && strcmp(ibv_get_device_name(*device), name) != 0)
        device++;
    errno = ENODEV;
    struct ibv_context *context = *device ? ibv_open_device(*device) : NULL;
    ibv_free_device_list(devices);
    return context;
}
