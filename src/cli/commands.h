#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "base/error.h"

// Each takes the whole command line and returns the exit code.
enum code command_sweep(char **arguments);
enum code command_doctor(char **arguments);
enum code command_diagnose(char **arguments);
enum code command_accept(char **arguments);
enum code command_soak(char **arguments);
enum code command_replay(char **arguments);
enum code command_report(char **arguments);
enum code command_compare(char **arguments);
// `program` is the name that we were called by, and starts with the collective's.
enum code command_perf(char **arguments, const char *program, const char *collective);

void print_version(void);

#endif
