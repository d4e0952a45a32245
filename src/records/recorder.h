// A run's output: text on stdout, --results, and -J. Only process 0 has one; every call accepts
// NULL and then does nothing. The watchdog's thread may end it while the main thread writes.
#ifndef RECORDS_RECORDER_H
#define RECORDS_RECORDER_H

#include "records/run_record.h"
#include "records/verdict.h"

struct recorder;

struct recorder *recorder_new(void);
void recorder_free(struct recorder *recorder);

// Neither overwrites a file. -J goes on to PATH.0, PATH.1 and so on, and says which it took.
struct error *recorder_open_results(struct recorder *recorder, const char *path);
struct error *recorder_open_json(struct recorder *recorder, const char *path);

// The run record may be filled in between these two, which need a recorder. It owns what it is
// given. It, and the findings that came meanwhile, are held back until recorder_begin or _end.
struct run_record *recorder_lock_run(struct recorder *recorder);
void recorder_unlock_run(struct recorder *recorder);
void recorder_begin(struct recorder *recorder);

// Each of these writes in one piece, and frees what it is given.
void recorder_print(struct recorder *recorder, char *text);
void recorder_write(struct recorder *recorder, json_t *record);
void recorder_finding(struct recorder *recorder, struct finding finding);
// For a finding whose message the caller prints in its own way.
void recorder_store(struct recorder *recorder, struct finding finding);
// `closing` is what makes the -J file whole if the run ends before the next call.
void recorder_write_json(struct recorder *recorder, char *text, const char *closing);

void recorder_count_checks(struct recorder *recorder, const struct checks *checks);
// Of the records so far, for a run that ends with `code`.
struct verdict recorder_verdict(struct recorder *recorder, enum code code);
bool recorder_has_wrong_data(const struct recorder *recorder);

// The first write that failed, if any has.
struct error *recorder_failure(struct recorder *recorder);

// Whether stdout's reader holds us up, as a pager does. That is no hang.
bool recorder_is_printing(const struct recorder *recorder);
bool recorder_is_writing(const struct recorder *recorder);

// Seconds since the run began; 0 without a recorder.
double recorder_time(const struct recorder *recorder);

// Called from any thread, if the run ends before it is taken back with NULL. It may write records,
// and returns text to print, or NULL.
typedef char *epilogue(void *context, enum code code);
void recorder_set_epilogue(struct recorder *recorder, epilogue *write, void *context);

// Writes the end record, with the verdict and this exit code. Nothing is written after it.
void recorder_end(struct recorder *recorder, enum code code);
// Has recorder_end print the verdict, since a teardown that hangs can still spoil a pass.
void recorder_end_with_verdict_line(struct recorder *recorder);

#endif
