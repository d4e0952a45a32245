// Cuts a JSON file into pieces for Jansson: each element of its list of results, and what stands
// before and after that list. So a file that is cut off still gives all that is whole in it.
#ifndef REPORT_IMPORT_JSON_STREAM_H
#define REPORT_IMPORT_JSON_STREAM_H

#include <jansson.h>

#include "report/import/line_reader.h"

enum piece {
    PIECE_NONE,   // the file has ended
    PIECE_HEAD,   // an object's members before "results"
    PIECE_RESULT, // an element of that list
    PIECE_TAIL,   // the members after it
    PIECE_WHOLE,  // an object without such a list, alone or in an array
    PIECE_CUT     // the file ends within a piece, or goes on as something else
};

struct pieces {
    struct reader *reader;
    bool in_results;
};

// `*object` is the caller's, and NULL for a piece that is not valid JSON.
enum piece pieces_next(struct pieces *pieces, json_t **object);

#endif
