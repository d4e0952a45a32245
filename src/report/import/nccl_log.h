// A text log, as it is being read. Lines are known by what they hold, not by where it starts, so
// prefixes and lost '#' marks do not matter.
#ifndef REPORT_IMPORT_NCCL_LOG_H
#define REPORT_IMPORT_NCCL_LOG_H

#include "report/import/host_messages.h"
#include "report/import/nccl_log_rows.h"

// The parts of a run, in their order. One that comes too late starts the next run.
enum log_part {
    PART_NONE,
    PART_BANNER,
    PART_PROGRAM,
    PART_SETTINGS,
    PART_DEVICES,
    PART_HEADING,
    PART_ROWS,
    PART_FOOTER
};

struct log {
    struct partial_run partial;
    struct rows rows;
    enum log_part part;
    bool found; // any run

    bool own;         // collbench's output
    bool is_sweep;    // which may go on after a footer
    bool in_warnings; // among doctor's, which accept prints
    bool exit_stated; // so the launcher's words add nothing
    bool restarted;   // its header came again before any row
    bool many_processes, singletons;
    struct rank_info first_rank_info;
    char rank_line[160]; // a line that listed a rank, and held nothing else
    bool from_other;     // the launcher says that this line is not the first process's

    struct host_messages failures, warnings; // the test's, and NCCL's
    struct stray_lines *stray;

    bool values_ok, footer_whole;
    size_t concluded_line; // SIZE_MAX once two more lines have followed
};

// Moves on to `part`, in a new run if need be.
void log_enter(struct log *log, enum log_part part);
void log_next_run(struct log *log);
void log_singletons(struct log *log, const char *host);

// Each returns whether the line was of its kind.
bool log_header_line(struct log *log, const char *text);
bool log_next_rank_line(struct log *log, const char *text);
bool log_failure_line(struct log *log, const char *text);
bool log_footer_line(struct log *log, const char *text, bool cut);
// `message` starts at "NCCL WARN", and `prefix` is what stood before it.
void log_warning_line(struct log *log, const char *prefix, const char *message);
// `text` starts at "NCCL INFO".
void log_debug_line(struct log *log, const char *text);

#endif
