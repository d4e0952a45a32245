// Launch checks: processes that differ, or that get in each other's way.
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "harness/session.h"
#include "job/compare_processes.h"
#include "job/machine.h"
#include "probe/environment.h"
#include "probe/nccl_values.h"
#include "probe/variables.h"

// Everything that steers the sequence of calls must match, or some rank waits for ever.
static void add_options(struct facts *facts, const struct options *options)
{
    const struct option_table *table = &options->table;
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++) {
        bool is_shared = option_applies(table, row) && !row->per_process;
        char *value = is_shared ? option_value(row, options) : NULL;
        char *name = NULL;
        if (row->letter)
            text_append(&name, "-%c (--%s)", row->letter, row->name);
        else
            text_append(&name, option_is_variable(row) ? "%s" : "--%s", row->name);
        if (value)
            facts_add(facts, FACT_MUST_MATCH, name, value);
        free(name);
        free(value);
    }
}

static bool is_option(const struct option_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->rows[i].name, name) == 0)
            return true;
    return false;
}

// Defaults change with the version, so mixed versions count as an unknown one.
static int common_nccl_version(const struct session *session, int mine)
{
    double extremes[2] = {mine, mine ? -mine : -INT_MAX};
    group_combine(&session->job.world, COMBINE_MAX, extremes, 2);
    return extremes[0] == -extremes[1] ? (int)extremes[0] : 0;
}

static void add_variable(struct facts *facts, const struct variable *variable, int nccl_version)
{
    const char *name = variable->name;
    bool is_secret =
        variable_is_secret(name) || variable_shown_value(name, variable->value) != variable->value;
    // Sixteen bits tell values apart, and give none away.
    char *meaning = variable_is_secret(name) ? text_copy("(set)")
                    : is_secret              ? text_format("(withheld, checksum %04x)",
                                                           (unsigned)(hash_text(0, variable->value) & 0xffff))
                                             : nccl_meaning(name, variable->value, nccl_version);
    if (meaning)
        facts_add(facts, variable_must_match(name) ? FACT_MUST_MATCH : FACT_SHOULD_MATCH, name,
                  meaning);
    if (variable->file || !meaning) {
        char *note = is_secret ? text_copy("set") : text_format("'%.200s'", variable->value);
        text_append(&note, "%s in %s%s",
                    strchr(variable->value, '\r') ? " with a carriage return" : "",
                    variable->file ? variable->file : "the environment",
                    meaning ? "" : ", which NCCL takes as not set");
        facts_note(facts, name, note);
        free(note);
    }
    free(meaning);
}

static void add_variables(struct facts *facts, const struct session *session)
{
    struct variables variables = variables_read();
    int version = common_nccl_version(session, variables.nccl_version);
    int64_t named = session->options->backend;
    bool reads_files = named == OPTION_UNSET || backends[named].needed_memory;
    for (size_t i = 0; i < variables.count; i++) {
        const char *name = variables.items[i].name;
        if (!variable_is_per_rank(name) && !is_option(&session->options->table, name) &&
            (reads_files || !variables.items[i].file))
            add_variable(facts, &variables.items[i], version);
    }
    variables_free(&variables);
}

static struct error *compare(const struct session *session, struct facts *facts)
{
    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    struct error *error = facts_compare(facts, &session->job, session->recorder);
    facts_free(facts);
    return error;
}

struct error *launch_compare(const struct session *session, const char *command)
{
    const struct options *options = session->options;
    char *words = text_format("%s", command);
    for (size_t i = 0; i < options->operands.count; i++)
        text_append(&words, " %s", options->operands.words[i]);
    struct facts facts = {0};
    facts_add(&facts, FACT_MUST_MATCH, "the command", words);
    facts_add(&facts, FACT_MUST_MATCH, "collbench's version", COLLBENCH_VERSION);
    facts_add(&facts, FACT_SHOULD_MATCH, "the MPI library", session->job.library);
    add_options(&facts, options);
    add_variables(&facts, session);
    free(words);
    return compare(session, &facts);
}

struct error *launch_compare_libraries(const struct session *session)
{
    char *name = text_format("the %s library's version", session->backend->name);
    struct facts facts = {0};
    facts_add(&facts, FACT_MUST_MATCH, name, session->library.version);
    free(name);
    return compare(session, &facts);
}

// A core's hardware threads count once.
static int count_cores(const cpu_set_t *cpus)
{
    int cores = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        char siblings[64];
        if (!CPU_ISSET(cpu, cpus))
            continue;
        file_peek(siblings, sizeof siblings,
                  "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", cpu);
        size_t first = *siblings ? strtoul(siblings, NULL, 10) : cpu;
        cores += first == cpu || first >= CPU_SETSIZE || !CPU_ISSET(first, cpus);
    }
    return cores;
}

// Processes whose CPUs all lie within this one's compete with it for them.
void launch_check_cores(const struct session *session)
{
    if (machine_is_simulated())
        return;
    cpu_set_t mine, common;
    CPU_ZERO(&mine);
    bool known = sched_getaffinity(0, sizeof mine, &mine) == 0;
    cpu_set_t *all = group_all_gather(&session->job.host, &mine, sizeof mine);
    int sharers = 0;
    for (int i = 0; i < session->job.host.size; i++) {
        CPU_AND(&common, &mine, &all[i]);
        sharers += CPU_EQUAL(&common, &all[i]);
    }
    free(all);
    bool pinned = known && CPU_COUNT(&mine) < sysconf(_SC_NPROCESSORS_ONLN);
    int64_t threads = sharers * session->options->threads;
    bool crowded = pinned && threads > 1 && threads > count_cores(&mine);
    session_note(session, FINDING_SHARED_CORE,
                 crowded ? "are pinned to fewer cores than they have threads, so they take turns; "
                           "check the launcher's binding (--bind-to, --cpu-bind) and taskset"
                         : NULL);
}
