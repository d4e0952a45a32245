// Hosts that are fast among themselves and with no other. Each starts as its own parent.
#ifndef STATS_UNION_FIND_H
#define STATS_UNION_FIND_H

// For a pair that was fast.
void union_find_join(int *parents, int a, int b);
// Leaves each host with the first host of its group; -1 on the largest, and for a host alone.
void union_find_minorities(int *parents, int count);

#endif
