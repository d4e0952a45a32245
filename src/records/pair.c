#include "records/pair.h"

#define RECORD struct pair_record
RECORD_TYPE(pair_type, "pair", {FIELD(round)}, {FIELD(purpose), .in_csv = true},
            {FIELD(rail), .in_csv = true}, {FIELD(host), .in_csv = true}, {FIELD(rank)},
            {FIELD(peer_host), .in_csv = true}, {FIELD(peer_rank)}, {FIELD(size)},
            {FIELD(bandwidth), .in_csv = true},
            {FIELD(latency_us), .zero_is_null = true, .in_csv = true}, {FIELD(wrong)});
