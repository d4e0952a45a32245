#include "stats/union_find.h"

#include <stdlib.h>

#include "base/alloc.h"

static int find_root(int *parents, int host)
{
    while (parents[host] != host)
        host = parents[host] = parents[parents[host]];
    return host;
}

void union_find_join(int *parents, int a, int b)
{
    a = find_root(parents, a), b = find_root(parents, b);
    parents[a > b ? a : b] = a > b ? b : a;
}

void union_find_minorities(int *parents, int count)
{
    int *sizes = NEW(int, count), largest = 0;
    for (int host = 0; host < count; host++) {
        int root = parents[host] = find_root(parents, host);
        if (++sizes[root] > sizes[largest])
            largest = root;
    }
    for (int host = 0; host < count; host++)
        if (parents[host] == largest || sizes[parents[host]] < 2)
            parents[host] = -1;
    free(sizes);
}
