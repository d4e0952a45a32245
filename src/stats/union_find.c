#include "stats/union_find.h"

#include <stdlib.h>

#include "base/alloc.h"

int islands_find(int *parents, int host)
{
    while (parents[host] != host)
        host = parents[host] = parents[parents[host]];
    return host;
}

void islands_join(int *parents, int a, int b)
{
    a = islands_find(parents, a), b = islands_find(parents, b);
    parents[a > b ? a : b] = a > b ? b : a;
}

void islands_settle(int *parents, int count)
{
    int *sizes = NEW(int, count), largest = 0;
    for (int host = 0; host < count; host++) {
        int root = parents[host] = islands_find(parents, host);
        if (++sizes[root] > sizes[largest])
            largest = root;
    }
    for (int host = 0; host < count; host++)
        if (parents[host] == largest || sizes[parents[host]] < 2)
            parents[host] = -1;
    free(sizes);
}
