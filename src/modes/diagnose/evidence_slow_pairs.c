// The index of ports that were slow together.
#include <stdlib.h>

#include "base/alloc.h"
#include "modes/diagnose/evidence.h"

static int compare_pairs(const void *left, const void *right)
{
    const struct slow_pair *a = left, *b = right;
    return a->from_port != b->from_port ? a->from_port - b->from_port : a->to_port - b->to_port;
}

struct slow_pair *slow_pairs_find(const struct slow_pairs *pairs, const struct flow *flow)
{
    struct slow_pair key = {flow->from_port, flow->to_port, false};
    return pairs->each ? bsearch(&key, pairs->each, pairs->count, sizeof key, compare_pairs) : NULL;
}

struct slow_pairs slow_pairs_read(const struct trials *trials, const struct port_evidence *ports)
{
    struct slow_pairs pairs = {0};
    size_t listed = 0;
    EACH_FLOW (flow, trials)
        if (flow_tests_ports(flow) && !flow_is_fast(ports, flow))
            APPEND(pairs.each, listed, (struct slow_pair){flow->from_port, flow->to_port, false});
    if (!pairs.each)
        return pairs;
    qsort(pairs.each, listed, sizeof *pairs.each, compare_pairs);
    for (size_t i = 0; i < listed; i++)
        if (i == 0 || compare_pairs(&pairs.each[i], &pairs.each[pairs.count - 1]) != 0)
            pairs.each[pairs.count++] = pairs.each[i];
    EACH_FLOW (flow, trials) {
        struct slow_pair *pair = flow_tests_ports(flow) ? slow_pairs_find(&pairs, flow) : NULL;
        bool is_retest = flow->kind == ROUND_LINKS || flow->kind == ROUND_ONE_LINK;
        if (pair)
            pair->was_fast = flow_is_fast(ports, flow) || (pair->was_fast && is_retest);
    }
    return pairs;
}
