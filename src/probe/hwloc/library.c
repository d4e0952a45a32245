#include "probe/hwloc/library.h"

#include "base/alloc.h"
#include "base/library.h"

// clang-format off
#define FUNCTIONS(X) \
    X(hwloc_bitmap_t, hwloc_bitmap_alloc, (void), ()) \
    X(void, hwloc_bitmap_free, (hwloc_bitmap_t bitmap), (bitmap)) \
    X(int, hwloc_bitmap_intersects, (hwloc_const_bitmap_t a, hwloc_const_bitmap_t b), (a, b)) \
    X(int, hwloc_bitmap_isequal, (hwloc_const_bitmap_t a, hwloc_const_bitmap_t b), (a, b)) \
    X(int, hwloc_bitmap_isincluded, (hwloc_const_bitmap_t a, hwloc_const_bitmap_t b), (a, b)) \
    X(int, hwloc_bitmap_iszero, (hwloc_const_bitmap_t bitmap), (bitmap)) \
    X(int, hwloc_bitmap_set, (hwloc_bitmap_t bitmap, unsigned id), (bitmap, id)) \
    X(int, hwloc_bitmap_weight, (hwloc_const_bitmap_t bitmap), (bitmap)) \
    X(void, hwloc_bitmap_zero, (hwloc_bitmap_t bitmap), (bitmap)) \
    X(int, hwloc_get_cpubind, \
      (hwloc_topology_t topology, hwloc_cpuset_t set, int flags), \
      (topology, set, flags)) \
    X(hwloc_obj_t, hwloc_get_obj_by_depth, \
      (hwloc_topology_t topology, int depth, unsigned index), \
      (topology, depth, index)) \
    X(int, hwloc_get_type_depth, \
      (hwloc_topology_t topology, hwloc_obj_type_t type), \
      (topology, type)) \
    X(void, hwloc_topology_destroy, (hwloc_topology_t topology), (topology)) \
    X(hwloc_const_nodeset_t, hwloc_topology_get_topology_nodeset, \
      (hwloc_topology_t topology), \
      (topology)) \
    X(int, hwloc_topology_init, (hwloc_topology_t *topology), (topology)) \
    X(int, hwloc_topology_load, (hwloc_topology_t topology), (topology)) \
    X(int, hwloc_topology_set_cache_types_filter, \
      (hwloc_topology_t topology, enum hwloc_type_filter_e filter), \
      (topology, filter)) \
    X(int, hwloc_topology_set_components, \
      (hwloc_topology_t topology, unsigned long flags, const char *name), \
      (topology, flags, name)) \
    X(int, hwloc_topology_set_flags, \
      (hwloc_topology_t topology, unsigned long flags), \
      (topology, flags)) \
    X(int, hwloc_topology_set_type_filter, \
      (hwloc_topology_t topology, hwloc_obj_type_t type, enum hwloc_type_filter_e filter), \
      (topology, type, filter))
// clang-format on

FUNCTIONS(LIBRARY_POINTER)
FUNCTIONS(LIBRARY_FORWARD)

struct error *load_hwloc(void)
{
    static const struct library_function functions[] = {FUNCTIONS(LIBRARY_ENTRY)};
    return library_load("libhwloc.so.15", functions, COUNT_OF(functions));
}
