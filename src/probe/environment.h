// The environment variables that steer the communication libraries.
#ifndef PROBE_ENVIRONMENT_H
#define PROBE_ENVIRONMENT_H

#include <stdbool.h>

// Their "NAME=value" entries in `environment`, secrets included; ends in NULL. Free the array.
const char **steering_variables(char *const *environment);
// The same without those whose names suggest a secret: all that may be stored or shown.
const char **public_variables(char *const *environment);

// These take an entry or a bare name.
bool variable_is_nccls(const char *entry);
// Steers a library, and is not read before NCCL reads its configuration files.
bool variable_works_from_file(const char *entry);
bool variable_is_secret(const char *entry);
#define WITHHELD "(withheld)"
// What may be stored or shown of a variable that is no secret by its name: the value of a setting
// that we know, a number or a switch, and otherwise WITHHELD.
const char *variable_shown_value(const char *name, const char *value);
// A library's message, with WITHHELD for each word that looks like a URL, a query, a login or a
// secret's value. Free it.
char *text_without_secrets(const char *text);
// Differs from rank to rank, or from host to host, in a healthy job.
bool variable_is_per_rank(const char *entry);
// Ranks that differ in it cannot connect, or run different algorithms against each other.
bool variable_must_match(const char *entry);

#endif
