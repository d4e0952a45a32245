#include "modes/sweep/ladder.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "base/units.h"
#include "harness/network/network.h"
#include "harness/plan/fit_to_job.h"
#include "modes/sweep/ladder_analysis.h"
#include "modes/sweep/nccl_table.h"
#include "stats/quantile.h"

#define ALL_HOSTS INT_MAX
#define TOGETHER (-1)

struct list {
    int values[32];
    int count;
};

struct ladder {
    struct session *session;
    struct plan *plan;
    const char **host_names;
    bool moved_data;

    struct ladder_row *rows; // in process 0
    size_t count;

    // The row under way. Hosts that fill no group make one more, which rests.
    struct ladder_row row;
    struct comm comm;
    struct network network;
};

// Repeats are dropped.
static struct error *parse_list(const char *text, int lowest, int highest, struct list *list)
{
    for (bool more = true; more; text++) {
        size_t length = strcspn(text, ",");
        char *word = text_format("%.*s", (int)length, text);
        int64_t value = ALL_HOSTS;
        bool valid = strcasecmp(word, "all") == 0 || parse_integer(word, 10, &value);
        free(word);
        if (!valid || value < lowest || value > highest)
            return fail(CODE_USAGE,
                        highest == ALL_HOSTS ? "'%.*s' is not a number of hosts, or all"
                                             : "'%.*s' is not a number from 0 to 15",
                        (int)length, text);
        bool is_new = true;
        for (int i = 0; i < list->count; i++)
            is_new &= list->values[i] != value;
        if (is_new && list->count == COUNT_OF(list->values))
            return fail(CODE_USAGE, "more than %zu values", COUNT_OF(list->values));
        if (is_new)
            list->values[list->count++] = (int)value;
        text += length;
        more = *text != '\0';
    }
    return NULL;
}

static struct error *parse_lists(const struct options *options, struct list *sizes,
                                 struct list *levels)
{
    *sizes = (struct list){0};
    *levels = (struct list){{options->service_level < 0 ? NOBODY : (int)options->service_level},
                            options->service_levels ? 0 : 1};
    TRY(error_context(
        parse_list(options->group_hosts ? options->group_hosts : "all", 1, ALL_HOSTS, sizes),
        "--group-hosts"));
    if (!options->service_levels)
        return NULL;
    return error_context(parse_list(options->service_levels, 0, 15, levels), "--service-levels");
}

struct error *ladder_check(const struct options *options)
{
    struct list sizes, levels;
    if (options->split || options->split_mask != OPTION_UNSET || options->json_path ||
        options->loop.per_iteration || options->show_rank_times || options->cycles != 1 ||
        options->min_busbw > 0 || options->dry_run)
        return fail(CODE_USAGE,
                    "--group-hosts and --service-levels make their own groups and table, "
                    "and take no -I, -J, -N, --rank-times, --dry-run, NCCL_TESTS_SPLIT or "
                    "NCCL_TESTS_MIN_BW");
    const struct backend *backend = options_backend(options)->built;
    if (options->service_levels &&
        (!backend || !backend->takes_rdma_settings || options->service_level >= 0))
        return fail(CODE_USAGE, "--service-levels needs --backend verbs, and no --service-level");
    return parse_lists(options, &sizes, &levels);
}

static char *hosts_of_group(const struct ladder *ladder, int group)
{
    size_t hosts = (size_t)ladder->row.hosts;
    return host_ranges(ladder->host_names + (size_t)group * hosts, hosts, 0);
}

static void record(const struct ladder *ladder, const struct result *result, bool together)
{
    char *hosts = hosts_of_group(ladder, result->group);
    struct result row = *result;
    row.group_hosts = ladder->row.hosts;
    row.hosts = hosts;
    row.together = together;
    row.service_level = ladder->row.service_level;
    recorder_write(ladder->session->recorder, record_to_json(&result_type, &row));
    free(hosts);
}

// Runs one group, or all of them; in process 0, notes their busbw by group.
static void run_groups(struct ladder *ladder, struct test_case test, int which, double *busbw)
{
    int colour = ladder->comm.colour;
    test.idle = colour >= ladder->row.groups || (which != TOGETHER && colour != which);
    struct measurement measurement;
    measure(ladder->session, &ladder->comm, &test, &measurement);
    ladder->moved_data |= measurement.moved_data && ladder->comm.ranks > 1;
    network_add(&ladder->network, ladder->session, &test, &measurement);
    for (int i = 0; i < measurement.group_count; i++) {
        const struct result *result = &measurement.groups[i];
        if (result->group >= ladder->row.groups || (which != TOGETHER && result->group != which))
            continue;
        busbw[result->group] = result->busbw;
        ladder->row.size = result->size;
        record(ladder, result, which == TOGETHER);
    }
    measurement_free(&measurement);
}

static struct extremes extremes_of(const double *values, int count)
{
    double *sorted = NEW(double, count);
    memcpy(sorted, values, (size_t)count * sizeof *sorted);
    sort_numbers(sorted, (size_t)count);
    struct extremes extremes = {sorted[0], sorted[count / 2], sorted[count - 1]};
    free(sorted);
    return extremes;
}

static void print_row(const struct ladder *ladder, const struct test_case *test,
                      const struct ladder_row *row)
{
    char *text =
        text_format("%14s  %8s  %6s  %5d  %6d  ", row->collective, vf_type_names[test->type],
                    vf_op_names[test->op], row->hosts, row->groups);
    text_append(&text, row->service_level == NOBODY ? " -" : "%2d", row->service_level);
    text_append(&text, "  %12zu  %8.4g %8.4g %8.4g  %8.4g %8.4g %8.4g  %s\n", row->size,
                row->alone.min, row->alone.median, row->alone.max, row->together.min,
                row->together.median, row->together.max, row->slowest);
    recorder_print(ladder->session->recorder, text);
}

// In process 0: the slowest group, if it is slow and has not had all its trials; or NOBODY.
static int group_to_repeat(struct ladder_row *row, const double *busbw, const int *trials,
                           int *slowest)
{
    for (int group = 0; group < row->groups; group++)
        *slowest = busbw[group] < busbw[*slowest] ? group : *slowest;
    row->alone = extremes_of(busbw, row->groups);
    return ladder_has_slow_group(row) && trials[*slowest] < LADDER_TRIALS ? *slowest : NOBODY;
}

// Returns the slowest group. Only the last size is judged, so only there does it get more trials.
static int run_each_alone(struct ladder *ladder, const struct test_case *test, double *busbw)
{
    struct ladder_row *row = &ladder->row;
    int *trials = NEW(int, row->groups), slowest = 0;
    for (int group = 0; group < row->groups; trials[group++]++)
        run_groups(ladder, *test, group, busbw);
    for (;;) {
        int group = group_to_repeat(row, busbw, trials, &slowest);
        group_broadcast(&ladder->session->job.world, 0, &group, sizeof group);
        if (group == NOBODY || plan_next_size(ladder->plan, test->bytes))
            break;
        struct test_case again = *test;
        double before = busbw[group];
        again.cycle = (uint64_t)trials[group]++;
        run_groups(ladder, again, group, busbw);
        busbw[group] = fmax(busbw[group], before);
    }
    free(trials);
    return slowest;
}

static void run_size(struct ladder *ladder, const struct test_case *test)
{
    struct ladder_row *row = &ladder->row;
    double *busbw = NEW(double, row->groups);
    int slowest = run_each_alone(ladder, test, busbw);
    if (row->groups > 1)
        run_groups(ladder, *test, TOGETHER, busbw);
    row->together = extremes_of(busbw, row->groups);
    free(busbw);
    if (!ladder->session->recorder)
        return;
    row->slowest = hosts_of_group(ladder, slowest);
    print_row(ladder, test, row);
    APPEND(ladder->rows, ladder->count, *row);
}

// Where each block goes straight to its receiver, those for a rank's own host need no NIC, and
// small groups look faster than their links.
static double crossing_share(const struct ladder *ladder, const struct collective *collective)
{
    bool direct = collective->shared_out && !collective->reduces &&
                  (collective->personal || collective->rooted);
    if (!direct || ladder->row.hosts == 1)
        return 1;
    return factor_others(ladder->row.hosts) / factor_others(ladder->comm.smallest);
}

static struct error *run_series(struct ladder *ladder)
{
    const struct plan *plan = ladder->plan;
    for (const struct series *series = plan->series; series < plan->series + plan->series_count;
         series++) {
        ladder->comm.rate = (struct rate_estimate){0};
        ladder->row.collective = series->collective->name;
        ladder->row.crossing = crossing_share(ladder, series->collective);
        for (struct test_case test = {0};
             series_next(plan, series, ladder->comm.smallest, &test);) {
            uint64_t key =
                hash_add(hash_add(hash_text(0, series->collective->name), test.type), test.op);
            ladder->row.series = (int)(hash_add(key, (uint64_t)test.root) >> 33);
            test.in_place = !plan_has_placement(plan, false);
            for (test.bytes = plan->min_bytes; test.bytes;
                 test.bytes = plan_next_size(plan, test.bytes)) {
                run_size(ladder, &test);
                TRY(recorder_failure(ladder->session->recorder));
            }
        }
    }
    return NULL;
}

static struct error *size_buffers(void *context, size_t *needs)
{
    struct ladder *ladder = context;
    return fit_memory(ladder->plan, ladder->session, needs);
}

static struct error *connect_and_run(struct ladder *ladder)
{
    struct session *session = ladder->session;
    TRY(fit_ranks(ladder->plan, session, &ladder->comm));
    TRY(fit_backend(ladder->plan, session, &ladder->comm));
    TRY(comms_start(session, size_buffers, ladder));
    for (int rank = 0; session->rank_infos && rank < session_total_ranks(session); rank++)
        session->rank_infos[rank].group =
            session->job.processes[rank / session->job.ranks_per_process].host / ladder->row.hosts;
    ladder->network = network_start(session);
    struct error *error = run_series(ladder);
    network_free(&ladder->network);
    return error;
}

static struct error *run_row(struct ladder *ladder, int hosts, int level)
{
    struct session *session = ladder->session;
    int resting = session->job.hosts % hosts;
    ladder->row = (struct ladder_row){
        .service_level = level, .hosts = hosts, .groups = session->job.hosts / hosts};
    if (resting > 0) {
        char *names =
            host_ranges(ladder->host_names + session->job.hosts - resting, (size_t)resting, 8);
        recorder_finding(session->recorder,
                         finding_new(FINDING_SKIPPED, "%s: left over from the groups of %d hosts",
                                     names, hosts));
        free(names);
    }
    session->settings.rdma.service_level = level;
    comm_form(session, &ladder->comm, job_self(&session->job)->host / hosts, PATTERN_ANY);
    bool rests = ladder->comm.colour >= ladder->row.groups;
    ladder->comm.smallest = (int)group_combine_integer(
        &session->job.world, COMBINE_MIN, rests ? INT_MAX : (uint64_t)ladder->comm.ranks);
    return comms_close(session, connect_and_run(ladder));
}

static struct error *run_all_sizes(struct ladder *ladder)
{
    struct session *session = ladder->session;
    struct list sizes, levels;
    TRY(parse_lists(session->options, &sizes, &levels));
    for (int i = 0; i < sizes.count; i++)
        sizes.values[i] = sizes.values[i] == ALL_HOSTS ? session->job.hosts : sizes.values[i];
    qsort(sizes.values, (size_t)sizes.count, sizeof(int), compare_integers);
    for (; sizes.count > 0 && sizes.values[sizes.count - 1] > session->job.hosts; sizes.count--)
        recorder_finding(session->recorder,
                         finding_new(FINDING_SKIPPED, "groups of %d hosts: the job has %d",
                                     sizes.values[sizes.count - 1], session->job.hosts));
    recorder_print(
        session->recorder,
        text_format(
            "#\n#%67s%-28s%s\n#%13s  %8s  %6s  %5s  %6s  %2s  %12s  %s  %s  slowest alone\n", "",
            "busbw (GB/s), one at a time", " all at once", "collective", "type", "redop", "hosts",
            "groups", "SL", "size", "   least   median     most", "   least   median     most"));
    for (int level = 0; level < levels.count; level++)
        for (int i = 0; i < sizes.count; i++)
            if (i == 0 || sizes.values[i] != sizes.values[i - 1])
                TRY(run_row(ladder, sizes.values[i], levels.values[level]));
    return NULL;
}

static void conclude(const struct ladder *ladder)
{
    const struct session *session = ladder->session;
    size_t found;
    struct finding *findings = ladder_explain(ladder->rows, ladder->count, &found);
    recorder_print(session->recorder, text_format("#\n"));
    for (size_t i = 0; i < found; i++)
        recorder_finding(session->recorder, findings[i]);
    free(findings);
    bool moved = group_combine_integer(&session->job.world, COMBINE_MAX, ladder->moved_data);
    if (!moved)
        recorder_finding(session->recorder,
                         finding_new(FINDING_NO_DATA, "no group moved any data between ranks"));
}

struct error *ladder_run(struct session *session, struct plan *plan)
{
    const struct job *job = &session->job;
    struct ladder ladder = {
        .session = session, .plan = plan, .host_names = NEW(const char *, job->hosts)};
    for (int i = 0; i < job->world.size; i++)
        ladder.host_names[job->processes[i].host] = job->processes[i].host_name;
    session_describe_ranks(session, 0);
    recorder_print(session->recorder, session_banner(session));
    recorder_print(session->recorder, table_settings(session->options, session->memory->on_gpu));
    recorder_begin(session->recorder);
    struct error *error = session_agree(session, recorder_failure(session->recorder));
    if (!error)
        error = run_all_sizes(&ladder);
    if (!error)
        conclude(&ladder);
    for (size_t i = 0; i < ladder.count; i++)
        free(ladder.rows[i].slowest);
    free(ladder.rows);
    free(ladder.host_names);
    return error;
}
