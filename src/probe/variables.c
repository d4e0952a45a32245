#include "probe/variables.h"

#include <dlfcn.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "probe/environment.h"

#define SYSTEM_FILE "/etc/nccl.conf"

// From the history of NCCL's misc/param.cc. An unknown version is taken for a new one.
enum { SINCE_CONF_FILE = 22300, SINCE_HOME = 23000, SINCE_CRLF = 23000, LONGEST_VALUE = 1023 };

static bool is_since(int version, int since)
{
    return version == 0 || version >= since;
}

// The launch checks come before the back end is chosen, and doctor has none.
static int load_nccl_version(void)
{
    int version = 0, (*get)(int *) = NULL;
    void *library = dlopen("libnccl.so.2", RTLD_LAZY);
    if (library)
        *(void **)&get = dlsym(library, "ncclGetVersion");
    return get && get(&version) == 0 ? version : 0;
}

// To free; NULL if there is none.
static char *user_file(int version)
{
    const char *named = getenv("NCCL_CONF_FILE"), *home = getenv("HOME");
    if (named && *named && is_since(version, SINCE_CONF_FILE))
        return text_copy(named);
    if (!is_since(version, SINCE_HOME)) {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : NULL;
    }
    return home ? text_format("%s/.nccl.conf", home) : NULL;
}

static bool has_user_file(int version)
{
    char *path = user_file(version);
    bool has = path && access(path, F_OK) == 0;
    free(path);
    return has;
}

// NCCL is large, so a run of another library loads it only where there is something to interpret.
static bool has_nccl_settings(const struct variables *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        if (variable_is_nccls(environment->items[i].name))
            return true;
    return access(SYSTEM_FILE, F_OK) == 0 || has_user_file(SINCE_HOME) ||
           has_user_file(SINCE_HOME - 1);
}

// The first value of a name stays.
static void add(struct variables *variables, const char *entry, const char *file)
{
    int length = (int)strcspn(entry, "=");
    char *name = text_format("%.*s", length, entry);
    if (variables_value(variables, name)) {
        free(name);
        return;
    }
    char *value = text_format("%.*s", file ? LONGEST_VALUE : -1, entry + length + 1);
    APPEND(variables->items, variables->count, (struct variable){name, value, text_copy(file)});
}

// NCCL knows no blanks, quotes or `export`, and no comment after a value.
static void read_file(struct variables *variables, const char *path)
{
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return;
    for (char line[4096]; fgets(line, sizeof line, file);) {
        size_t length = strcspn(line, "\n");
        if (length && line[length - 1] == '\r' && is_since(variables->nccl_version, SINCE_CRLF))
            length--;
        line[length] = '\0';
        size_t name_length = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        if (line[name_length] == '=' && variable_works_from_file(line))
            add(variables, line, path);
    }
    fclose(file);
}

struct variables variables_read(void)
{
    struct variables variables = {0};
    const char **entries = steering_variables(environ);
    for (const char **entry = entries; *entry; entry++)
        add(&variables, *entry, NULL);
    free(entries);
    if (!has_nccl_settings(&variables))
        return variables;
    variables.nccl_version = load_nccl_version();
    char *path = user_file(variables.nccl_version);
    read_file(&variables, path);
    read_file(&variables, SYSTEM_FILE);
    free(path);
    return variables;
}

void variables_free(struct variables *variables)
{
    for (size_t i = 0; i < variables->count; i++) {
        free(variables->items[i].name);
        free(variables->items[i].value);
        free(variables->items[i].file);
    }
    free(variables->items);
}

const char *variables_value(const struct variables *variables, const char *name)
{
    for (size_t i = 0; i < variables->count; i++)
        if (strcmp(variables->items[i].name, name) == 0)
            return variables->items[i].value;
    return NULL;
}

char **variables_public_entries(void)
{
    struct variables variables = variables_read();
    char **entries = NEW(char *, variables.count + 1), **end = entries;
    for (size_t i = 0; i < variables.count; i++)
        if (!variable_is_secret(variables.items[i].name))
            *end++ = text_format(
                "%s=%s", variables.items[i].name,
                variable_shown_value(variables.items[i].name, variables.items[i].value));
    variables_free(&variables);
    return entries;
}
