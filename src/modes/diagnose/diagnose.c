#include "modes/diagnose/diagnose.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/shell.h"
#include "base/units.h"
#include "harness/gather_inventory.h"
#include "job/machine.h"
#include "modes/diagnose/pair_runner.h"
#include "modes/diagnose/strategy.h"

// A simulation would take hours over those seconds. A soak is held up for no longer than its losses
// have to last.
static double watch_seconds(const struct options *options)
{
    if (options->watch_seconds >= 0)
        return options->watch_seconds;
    if (machine_is_simulated())
        return 0;
    return options->table.command == COMMAND_SOAK ? fmin(WATCH_SECONDS, 1.1 * options->soak.lasting)
                                                  : WATCH_SECONDS;
}

static void describe_cluster(struct cluster *cluster, const struct session *session)
{
    const struct job *job = &session->job;
    const struct options *options = session->options;
    int ranks = session_total_ranks(session), each = job->ranks_per_process;
    *cluster = (struct cluster){.hosts = NEW(struct cluster_host, job->hosts),
                                .ports = NEW(struct cluster_port, ranks),
                                .host_count = job->hosts,
                                .port_count = ranks,
                                .tolerance = options->tolerance_percent / 100,
                                .oversubscription =
                                    options->oversubscription > 0 ? options->oversubscription : 0,
                                .pair_limit = session->library.pair_limit,
                                .watch_seconds = watch_seconds(options),
                                .pairing_is_costly = session->backend->divides_channels,
                                .has_trial_options = options->table.command != COMMAND_SOAK,
                                .all_pairs = options->all_pairs};
    for (int i = 0; i < job->world.size; i++) {
        cluster->hosts[job->processes[i].host].name = job->processes[i].host_name;
        cluster->hosts[job->processes[i].host].rails += each;
    }
    for (int host = 0, port = 0; host < job->hosts; port += cluster->hosts[host++].rails) {
        cluster->hosts[host].first_port = port;
        cluster->hosts[host].link_rate = host_nic_gbps(session, host) / 8;
        cluster->hosts[host].nics = (int)host_fabric(session, host).nics;
    }
    for (int rank = 0; rank < ranks; rank++) {
        const struct process *process = &job->processes[rank / each];
        int port =
            cluster->hosts[process->host].first_port + process->local_index * each + rank % each;
        const char *gpu = session->rank_infos[rank].bus_id;
        cluster->ports[port] = (struct cluster_port){rank, *gpu ? gpu : NULL};
    }
}

static struct error *read_topology(struct diagnose *diagnose, const char *path)
{
    struct cluster *cluster = &diagnose->cluster;
    char *text;
    TRY(file_read_text(path, TOPOLOGY_MAX_FILE, &text));
    const char **names = NEW(const char *, cluster->host_count);
    for (int host = 0; host < cluster->host_count; host++)
        names[host] = cluster->hosts[host].name;
    struct error *error = topology_parse(&diagnose->topology, text, names, cluster->host_count);
    cluster->topology = error ? NULL : &diagnose->topology;
    free(names);
    free(text);
    return error_context(error, "%s", path);
}

static void record_switches(struct recorder *recorder, const struct cluster *cluster)
{
    const struct topology *topology = cluster->topology;
    struct text_list *leaves = &recorder_lock_run(recorder)->host_switches;
    for (int host = 0; host < cluster->host_count; host++)
        APPEND(leaves->each, leaves->count,
               text_copy(topology->switches[topology->leaf_of[host]].name));
    recorder_unlock_run(recorder);
}

static struct error *open_in_first(struct diagnose *diagnose, const struct session *session)
{
    const struct options *options = session->options;
    describe_cluster(&diagnose->cluster, session);
    if (options->topology_path)
        TRY(read_topology(diagnose, options->topology_path));
    if (diagnose->cluster.topology)
        record_switches(session->recorder, &diagnose->cluster);
    return options->exclude_path ? file_create(options->exclude_path, &diagnose->exclude_file)
                                 : NULL;
}

struct error *diagnose_open(struct diagnose *diagnose, const struct session *session)
{
    *diagnose = (struct diagnose){.exclude_file = -1};
    if (session->options->gpus > 1)
        return session_agree(session,
                             fail(CODE_USAGE, "GPUs that one thread drives (-g) cannot be "
                                              "timed apart; use -t, or a process for each"));
    return session_agree(session, session->recorder ? open_in_first(diagnose, session) : NULL);
}

// A back end that picks the NIC knows a better name for the device than the GPU's.
static void name_nics(struct diagnose *diagnose, const struct pair_runner *runner)
{
    const struct endpoints *all = &runner->pairs.all;
    size_t length = sizeof all->each->port;
    char *mine = allocate((size_t)all->count, length);
    for (int i = 0; i < all->count; i++)
        memcpy(mine + (size_t)i * length, all->each[i].port, length);
    char *nics = group_gather(&runner->session->job.world, mine, (size_t)all->count * length);
    // Names from an earlier run stay, since findings may point to them.
    if (diagnose->nics)
        free(nics);
    else
        diagnose->nics = nics;
    for (int i = 0; i < diagnose->cluster.port_count; i++) {
        struct cluster_port *port = &diagnose->cluster.ports[i];
        const char *nic = diagnose->nics + (size_t)port->rank * length;
        port->device = *nic ? nic : port->device;
    }
    free(mine);
}

static void print_heading(const struct cluster *cluster, const struct pair_runner *runner)
{
    int64_t asked = runner->session->options->pair_bytes;
    if (asked != OPTION_UNSET && runner->bytes > (size_t)asked)
        recorder_finding(runner->session->recorder,
                         finding_new(FINDING_MESSAGE_TOO_SMALL,
                                     "--size %s is too small for a latency of %.3g us, and is "
                                     "raised to %s",
                                     size_label((size_t)asked).text, 1e6 * runner->latency,
                                     size_label(runner->bytes).text));
    recorder_print(
        runner->session->recorder,
        text_format("# Diagnosing %d host%s with %d rank%s: messages of %s, every one verified\n#\n"
                    "# round  purpose        pairs    slowest     median    fastest  (GB/s)\n",
                    cluster->host_count, plural((size_t)cluster->host_count), cluster->port_count,
                    plural((size_t)cluster->port_count), size_label(runner->bytes).text));
}

static void describe_coverage(char **text, const struct cluster *cluster,
                              const struct diagnosis *diagnosis)
{
    size_t hosts = (size_t)cluster->host_count, all = hosts * (hosts - 1) / 2;
    if (all == 0)
        return;
    text_append(text, "# Tried %zu of the %zu pair%s of hosts", diagnosis->pairs_tried, all,
                plural(all));
    if (!cluster->all_pairs && hosts > ALWAYS_ALL_PAIRS)
        text_append(text, " (%s--all-pairs tries the rest)",
                    cluster->has_trial_options ? "" : "collbench diagnose ");
    text_append(text, ", and watched for %.0f s for faults that come and go\n",
                diagnosis->watched_seconds);
}

static void print_usual(const struct diagnose *diagnose, struct recorder *recorder)
{
    const struct diagnosis *diagnosis = &diagnose->diagnosis;
    double link_rate = diagnose->cluster.hosts->link_rate;
    char *text = text_format("#\n");
    if (diagnosis->bandwidth > 0) {
        text_append(&text, "# A good pair reaches %.4g GB/s", diagnosis->bandwidth);
        if (diagnosis->latency_us > 0)
            text_append(&text, " and %.1f us", diagnosis->latency_us);
        text_append(&text, ", with %.1f%% noise", 100 * diagnosis->noise);
        text_append(&text,
                    link_rate > 0 ? ": %.0f%% of its link\n"
                                  : "; the links' rate is unknown (--link-rate)\n",
                    link_rate > 0 ? 100 * diagnosis->bandwidth / link_rate : 0);
    }
    describe_coverage(&text, &diagnose->cluster, diagnosis);
    if (diagnosis->cpu_contended_latency)
        text_append(&text, "# Latency is not judged: many ranks had to share their CPUs\n");
    if (diagnosis->cpu_contended_intra_host)
        text_append(
            &text,
            "# The hosts' own collectives are not judged: many ranks had to share their CPUs\n");
    recorder_print(recorder, text);
}

static struct error *report(struct diagnose *diagnose, const struct session *session)
{
    const struct diagnosis *diagnosis = &diagnose->diagnosis;
    print_usual(diagnose, session->recorder);
    for (size_t i = 0; i < diagnosis->count; i++) {
        struct finding copy = diagnosis->findings[i];
        copy.message = text_format("%s", copy.message);
        json_incref(copy.evidence);
        if (diagnose->only_locates && copy.severity == SEVERITY_DOUBT)
            copy.severity = SEVERITY_WARNING;
        recorder_finding(session->recorder, copy);
    }
    char *bad = name_hosts(&diagnose->cluster, diagnosis->bad_hosts, 0);
    if (*bad) {
        char *line = text_format("# To avoid them: sbatch");
        shell_add_word(&line, "--exclude=", bad);
        text_append(&line, "\n");
        recorder_print(session->recorder, line);
        text_append(&bad, "\n");
    }
    struct error *error = NULL;
    if (diagnose->exclude_file >= 0)
        error = file_finish(&diagnose->exclude_file, session->options->exclude_path, bad);
    free(bad);
    return error;
}

// Where no size that fits is large enough, longer routes look like slow parts.
static void doubt_speeds(struct diagnosis *diagnosis, const struct pair_runner *runner)
{
    for (size_t i = 0; i < diagnosis->count; i++)
        if (diagnosis->findings[i].kind == FINDING_SLOW_SWITCH ||
            diagnosis->findings[i].kind == FINDING_SLOW_LINK)
            diagnosis->findings[i].severity = SEVERITY_DOUBT;
    diagnosis_add(diagnosis,
                  finding_new(FINDING_INCONCLUSIVE,
                              "messages of %s take %.3g us, of which the latency is %.3g us, so "
                              "that longer routes cannot be told from slower ones",
                              size_label(runner->bytes).text, 1e6 * runner->usual_seconds,
                              1e6 * runner->latency));
}

static struct error *run_rounds(struct diagnose *diagnose, struct pair_runner *runner)
{
    pair_runner_calibrate(runner, &diagnose->cluster);
    print_heading(&diagnose->cluster, runner);
    struct trials trials = investigate(&diagnose->cluster, pair_runner_measure, runner);
    pair_runner_stop(runner);
    diagnose->diagnosis = blame(&diagnose->cluster, &trials);
    trials_free(&trials);
    if (!pair_runner_outlasts_latency(runner))
        doubt_speeds(&diagnose->diagnosis, runner);
    if (runner->wrong_early && diagnosis_count(&diagnose->diagnosis, SEVERITY_FAULT) == 0)
        diagnosis_add(&diagnose->diagnosis,
                      finding_new(FINDING_CORRUPT_PATH,
                                  "data arrived wrong before the first round, and "
                                  "not again; the wrong_data lines say where"));
    return report(diagnose, runner->session);
}

struct error *diagnose_run(struct diagnose *diagnose, struct session *session)
{
    struct pair_runner runner;
    diagnosis_free(&diagnose->diagnosis);
    diagnose->diagnosis = (struct diagnosis){0};
    struct error *error = pair_runner_open(&runner, session);
    if (!error) {
        name_nics(diagnose, &runner);
        if (session->recorder)
            error = run_rounds(diagnose, &runner);
        else
            pair_runner_serve(&runner);
    }
    pair_runner_free(&runner);
    TRY(comms_close(session, error && error->agreed ? error : session_agree(session, error)));
    return NULL;
}

void diagnose_close(struct diagnose *diagnose)
{
    if (diagnose->exclude_file >= 0)
        close(diagnose->exclude_file);
    diagnosis_free(&diagnose->diagnosis);
    topology_free(&diagnose->topology);
    free(diagnose->cluster.hosts);
    free(diagnose->cluster.ports);
    free(diagnose->nics);
}
