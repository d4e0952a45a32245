#include "records/pair.h"

#define RECORD struct pair_record
RECORD_TYPE(pair_type, "pair", {FIELD(round)}, {FIELD(purpose), .column = 25},
            {FIELD(rail), .column = 26}, {FIELD(host), .column = 27}, {FIELD(rank)},
            {FIELD(peer_host), .column = 28}, {FIELD(peer_rank)}, {FIELD(size)},
            {FIELD(bandwidth), .column = 29},
            {FIELD(latency_us), .zero_is_null = true, .column = 30}, {FIELD(stall_us)},
            {FIELD(wrong)});
