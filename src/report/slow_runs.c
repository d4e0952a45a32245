// Names the runs that are slower than like ones, by the hosts that no fast run clears.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "base/units.h"
#include "report/lone_runs.h"

enum { LISTED = 50, RANGES_SHOWN = 8 };
#define FAR_FASTER 1.15

// What the runs that are held against each other may differ in.
enum likeness { ALIKE, SETTINGS_DIFFER, HARDWARE_DIFFERS };

struct peers {
    struct report *report;
    struct run *const *runs;
    size_t count;
    enum likeness likeness;
    struct lag *lags, *leads; // by run
    json_t *cleared;          // "collective host": the largest size at which it was fast
};

struct slow_run {
    struct run *run;
    const struct lag *lag;
    char *name; // of its suspects, or else its hosts, or else its file
    const char *first_suspect;
    size_t suspects;
    size_t runs; // that have this name; 0 in all but the worst of them
};

static void find_lags(const struct peers *peers)
{
    struct curve_sets sets = curve_sets_of(peers->runs, peers->count);
    for (size_t set = 0; set < sets.count; set++) {
        const struct like_curves *like = &sets.sets[set];
        struct norms norms = norms_of(like);
        for (const struct run_curve *one = like->each; one < like->each + like->count; one++) {
            lag_add(&peers->lags[one->run], one->curve, &norms, 1);
            lag_add(&peers->leads[one->run], one->curve, &norms, -1);
        }
        free(norms.each);
    }
    curve_sets_free(&sets);
}

static char *key_of(const struct curve *curve, const char *host)
{
    return text_format("%s %s", curve->collective ? curve->collective : "", host);
}

static json_t *find_cleared(const struct peers *peers)
{
    json_t *cleared = json_object();
    for (size_t i = 0; i < peers->count; i++) {
        const struct run *run = peers->runs[i];
        for (size_t c = 0; !peers->lags[i].severity && c < run->curve_count; c++) {
            const struct curve *curve = &run->curves[c];
            json_int_t size = (json_int_t)curve->points[curve->count - 1].size;
            for (size_t host = 0; host < run->header.host_names.count; host++) {
                char *key = key_of(curve, run->header.host_names.each[host]);
                if (json_integer_in(cleared, key) < size)
                    json_object_set_new_nocheck(cleared, key, json_integer(size));
                free(key);
            }
        }
    }
    return cleared;
}

static struct slow_run slow_run_of(const struct peers *peers, size_t index)
{
    struct slow_run slow = {.run = peers->runs[index], .lag = &peers->lags[index], .runs = 1};
    const struct text_list *hosts = &slow.run->header.host_names;
    const char **suspects = NEW(const char *, hosts->count);
    for (size_t i = 0; i < hosts->count; i++) {
        char *key = key_of(slow.lag->curve, hosts->each[i]);
        if ((size_t)json_integer_in(peers->cleared, key) < slow.lag->point->size)
            suspects[slow.suspects++] = hosts->each[i];
        free(key);
    }
    slow.first_suspect = slow.suspects ? suspects[0] : NULL;
    slow.name =
        slow.suspects ? host_ranges(suspects, slow.suspects, RANGES_SHOWN) : run_place(slow.run);
    free(suspects);
    return slow;
}

// "all_reduce of 1 GiB at 5 GB/s, 50% below the 10 GB/s of like runs"
static void add_figures(char **message, const struct lag *lag, double sign, enum likeness likeness)
{
    const struct point *point = lag->point;
    double ratio = exp(sign * lag->gap);
    text_append(message, "%s of %s ",
                lag->curve->collective ? lag->curve->collective : "a collective",
                size_label(point->size).text);
    if (point_has_exact_busbw(point))
        text_append(message, "at %.4g GB/s, %.0f%% %s the %.4g GB/s", point->busbw,
                    100 * fabs(1 / ratio - 1), sign > 0 ? "below" : "above", point->busbw * ratio);
    else
        text_append(message, "in %.5g us, against the %.5g us", point->time_us,
                    point->time_us / ratio);
    text_append(message, " of %s runs", likeness == HARDWARE_DIFFERS ? "most" : "like");
}

// The same hosts were fast in a log that does not name its collective either.
static bool may_be_another_test(const struct slow_run *slow)
{
    return slow->suspects == 0 && !slow->lag->curve->collective;
}

static void add_advice(struct finding *finding, const struct peers *peers,
                       const struct slow_run *slow)
{
    const char *label = peers->report->setups.each[slow->run->setup].label;
    text_append(&finding->message, ".\n");
    if (peers->likeness == HARDWARE_DIFFERS)
        text_append(&finding->message,
                    "Few runs have its GPUs, ranks and sizes%s%s%s. If it is meant to differ, "
                    "report on it separately",
                    label ? " (" : "", label ? label : "", label ? ")" : "");
    else if (peers->likeness == SETTINGS_DIFFER)
        text_append(&finding->message,
                    "Its settings differ from most (%s). Run it again with theirs",
                    label ? label : "it lacks some");
    else if (may_be_another_test(slow))
        text_append(&finding->message,
                    "If the logs are of different collectives, report on them separately");
    else if (finding->severity != SEVERITY_FAULT)
        text_append(&finding->message, "Noise could do that. Run it again");
    else if (slow->suspects == 0)
        text_append(&finding->message, "Look for other traffic or jobs at that time");
    else if (slow->suspects == 1)
        text_append(&finding->message, "`collbench doctor` shows the state of its GPUs and links");
    else
        text_append(&finding->message, "`collbench diagnose` on these hosts can find the part");
}

static void list_run(const struct peers *peers, const struct slow_run *slow)
{
    enum finding_kind kind = slow->suspects == 0   ? FINDING_SLOW_RUN
                             : slow->suspects == 1 ? FINDING_SLOW_HOST
                                                   : FINDING_SLOW_GROUP;
    struct finding finding = finding_new(kind, "%s%s ran ",
                                         slow->suspects == 0   ? ""
                                         : slow->suspects == 1 ? "host "
                                                               : "hosts ",
                                         slow->name);
    finding.severity = peers->likeness != ALIKE || may_be_another_test(slow) ? SEVERITY_DOUBT
                                                                             : slow->lag->severity;
    finding.host = slow->suspects == 1 ? slow->first_suspect : NULL;
    add_figures(&finding.message, slow->lag, 1, peers->likeness);
    if (slow->run->header.host_names.count > 0)
        text_append(&finding.message, ", in %s", slow->run->path);
    if (slow->runs > 1)
        text_append(&finding.message, " and %zu more slow run%s", slow->runs - 1,
                    plural(slow->runs - 1));
    if (slow->suspects < slow->run->header.host_names.count)
        text_append(&finding.message, ". %s in other runs",
                    slow->suspects ? "The rest of its hosts were fast" : "Each host was fast");
    add_advice(&finding, peers, slow);
    report_add_finding(peers->report, finding);
}

// The gravest first, and then the slowest.
static int compare_slow_runs(const void *left, const void *right)
{
    const struct slow_run *a = left, *b = right;
    if (a->lag->severity != b->lag->severity)
        return a->lag->severity > b->lag->severity ? -1 : 1;
    int order = (a->lag->gap < b->lag->gap) - (a->lag->gap > b->lag->gap);
    return order ? order : (a->lag > b->lag) - (a->lag < b->lag);
}

static void count_by_name(struct slow_run *slow, size_t count)
{
    json_t *firsts = json_object();
    for (size_t i = 0; i < count; i++) {
        if (json_object_get(firsts, slow[i].name)) {
            slow[json_integer_in(firsts, slow[i].name)].runs++;
            slow[i].runs = 0;
        } else {
            json_object_set_new_nocheck(firsts, slow[i].name, json_integer((json_int_t)i));
        }
    }
    json_decref(firsts);
}

static void list_runs(const struct peers *peers, struct slow_run *slow, size_t count)
{
    qsort(slow, count, sizeof *slow, compare_slow_runs);
    count_by_name(slow, count);
    const char **rest = NEW(const char *, count);
    size_t listed = 0, rest_count = 0;
    for (size_t i = 0; i < count; i++)
        if (slow[i].runs && listed++ < LISTED)
            list_run(peers, &slow[i]);
        else if (slow[i].runs)
            rest[rest_count++] = slow[i].name;
    if (rest_count) {
        char *names = host_ranges(rest, rest_count, 0);
        struct finding finding =
            finding_new(FINDING_SLOW_RUN, "%zu more are slow: %s", rest_count, names);
        finding.severity = SEVERITY_DOUBT; // any fault is among the listed
        report_add_finding(peers->report, finding);
        free(names);
    }
    free(rest);
}

// Runs with settings of their own may be an experiment. Only a few of them on hosts of their own
// look like hosts that are set up wrongly.
static bool has_odd_settings(const struct peers *peers, const struct run *run)
{
    size_t alike = peers->report->setups.each[run->setup].run_count;
    return peers->count > 2 && are_few(alike, peers->count);
}

static void name_slow_runs(struct peers *peers)
{
    struct slow_run *slow = NEW(struct slow_run, peers->count);
    size_t count = 0;
    for (size_t i = 0; i < peers->count; i++) {
        struct run *run = peers->runs[i];
        if (!peers->lags[i].severity || run->slow ||
            (peers->likeness != HARDWARE_DIFFERS && run->judged_as_pair) ||
            (peers->likeness == SETTINGS_DIFFER && !has_odd_settings(peers, run)))
            continue;
        if (!peers->cleared)
            peers->cleared = find_cleared(peers);
        slow[count] = slow_run_of(peers, i);
        if (peers->likeness == SETTINGS_DIFFER && slow[count].suspects == 0) {
            free(slow[count].name);
            continue;
        }
        run->slow = true;
        count++;
    }
    list_runs(peers, slow, count);
    for (size_t i = 0; i < count; i++)
        free(slow[i].name);
    free(slow);
}

// Where most runs are slow, they set the norm.
static void doubt_the_norm(const struct peers *peers)
{
    const struct lag *best = NULL;
    for (size_t i = 0; i < peers->count; i++) {
        const struct lag *lead = &peers->leads[i];
        if (lead->severity == SEVERITY_FAULT && !peers->runs[i]->judged_as_pair &&
            lead->gap > (best ? best->gap : log(FAR_FASTER)))
            best = lead;
    }
    if (!best)
        return;
    char *place = run_place(peers->runs[best - peers->leads]);
    struct finding finding = finding_new(FINDING_INCONCLUSIVE, "%s ran ", place);
    add_figures(&finding.message, best, -1, ALIKE);
    text_append(&finding.message, ".\nEither most runs are slow, or the hardware differs; "
                                  "--criteria can say what is right");
    report_add_finding(peers->report, finding);
    free(place);
}

static void judge(struct report *report, struct run *const *runs, size_t count,
                  enum likeness likeness)
{
    if (count < 2)
        return;
    struct peers peers = {
        report, runs, count, likeness, NEW(struct lag, count), NEW(struct lag, count), NULL};
    find_lags(&peers);
    name_slow_runs(&peers);
    if (likeness == ALIKE)
        doubt_the_norm(&peers);
    json_decref(peers.cleared);
    free(peers.leads);
    free(peers.lags);
}

// No run clears a host here: one that nothing was held against may be slow too.
static void judge_lone_runs(struct report *report)
{
    struct peers peers = {.report = report,
                          .runs = report->runs,
                          .count = report->count,
                          .likeness = HARDWARE_DIFFERS,
                          .lags = NEW(struct lag, report->count),
                          .cleared = json_object()};
    find_lone_lags(report, peers.lags);
    name_slow_runs(&peers);
    json_decref(peers.cleared);
    free(peers.lags);
}

void report_judge_like_runs(struct report *report)
{
    const struct setups *setups = &report->setups;
    for (size_t i = 0; i < setups->count; i++)
        judge(report, setups->each[i].runs, setups->each[i].run_count, ALIKE);
    struct run **runs = NEW(struct run *, report->count);
    int hardware = 0;
    for (const struct setup *first = setups->each; first < setups->each + setups->count; first++) {
        if (first->hardware != hardware)
            continue;
        size_t count = 0;
        for (size_t i = 0; i < report->count; i++)
            if (setups->each[report->runs[i]->setup].hardware == hardware)
                runs[count++] = report->runs[i];
        if (count > first->run_count)
            judge(report, runs, count, SETTINGS_DIFFER);
        hardware++;
    }
    free(runs);
    judge_lone_runs(report);
}
