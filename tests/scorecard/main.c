// scorecard COMMAND SEED CASES [-v]: counts the command's answers on CASES healthy fabrics and as
// many faulty ones. Exits 7 if it misses a target. scripts/scorecard builds and runs it.
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "tests/scorecard/scorecard.h"

static const struct scored_command {
    const char *name;
    scorer *score;
    int max_hosts;
} commands[] = {
    {"diagnose", score_diagnose, 1024},
    {"soak", score_soak, 256},
};

enum { ROW_HEALTHY, ROW_FAULTY, MAX_ROWS = 8 };

struct row {
    const char *name;
    int cases, passed, inconclusive, failed, exact, false_blames, false_exclusions;
    bool must_not_pass;
    double seconds;
};

static struct row *row_named(struct row *rows, const char *name)
{
    while (rows->name && !same_text(rows->name, name))
        rows++;
    rows->name = name;
    return rows;
}

static void count_answer(struct row *row, const struct answer *answer)
{
    row->cases++;
    row->must_not_pass |= answer->must_not_pass;
    row->passed += !answer->failed && !answer->inconclusive;
    row->inconclusive += answer->inconclusive;
    row->failed += answer->failed;
    row->exact += answer->exact;
    row->false_blames += answer->false_blame;
    row->false_exclusions += answer->false_exclusion;
    row->seconds += answer->seconds;
}

static void score_case(const struct scored_command *command, uint64_t seed, bool faulty,
                       bool verbose, struct row *rows)
{
    struct fabric fabric;
    fabric_draw(&fabric, 2 * seed + faulty, command->max_hosts);
    struct answer answer = command->score(&fabric, faulty);
    count_answer(answer.limit ? row_named(rows, answer.limit) : &rows[faulty], &answer);
    if (verbose && (answer.limit ? answer.false_blame || (answer.must_not_pass && !answer.failed)
                                 : !answer.exact)) {
        char *text = fabric_describe(&fabric);
        printf("seed %" PRIu64 ", %.0f s: %s\n%s", seed, answer.seconds, text,
               answer.findings ? answer.findings : "    no finding\n");
        free(text);
    }
    free(answer.findings);
    fabric_free(&fabric);
}

static void print_rows(const char *command, const struct row *rows)
{
    printf("%-28s %6s %6s %12s %6s %6s %11s %15s %7s\n", command, "cases", "pass", "inconclusive",
           "fail", "exact", "false blame", "false exclusion", "mean s");
    for (const struct row *row = rows; row->name; row++)
        printf("%-28s %6d %6d %12d %6d %6d %11d %15d %7.0f\n", row->name, row->cases, row->passed,
               row->inconclusive, row->failed, row->exact, row->false_blames, row->false_exclusions,
               row->seconds / row->cases);
}

static bool meets_targets(const struct row *rows)
{
    for (const struct row *row = rows; row->name; row++)
        if (row->must_not_pass && row->passed > 0)
            return false;
    const struct row *healthy = &rows[ROW_HEALTHY], *faulty = &rows[ROW_FAULTY];
    return healthy->failed == 0 && 50 * healthy->inconclusive <= healthy->cases &&
           faulty->passed == 0 && faulty->false_exclusions == 0 &&
           50 * faulty->exact >= 49 * faulty->cases;
}

static bool score_command(const struct scored_command *command, uint64_t seed, int cases,
                          bool verbose)
{
    struct row rows[MAX_ROWS] = {{.name = "healthy"}, {.name = "faulty"}};
    for (int kind = ROW_HEALTHY; kind <= ROW_FAULTY; kind++)
        for (uint64_t next = seed; rows[kind].cases < cases; next++)
            score_case(command, next, kind == ROW_FAULTY, verbose, rows);
    print_rows(command->name, rows);
    return meets_targets(rows);
}

int main(int count, char **words)
{
    int cases = count > 3 ? (int)strtol(words[3], NULL, 10) : 0, scored = 0, met = 0;
    for (size_t i = 0; cases > 0 && i < COUNT_OF(commands); i++) {
        if (!same_text(words[1], "all") && !same_text(words[1], commands[i].name))
            continue;
        scored++;
        met += score_command(&commands[i], strtoull(words[2], NULL, 10), cases, count > 4);
    }
    if (scored == 0)
        fprintf(stderr, "scorecard: no such command, or no cases; see scripts/scorecard --help\n");
    return scored == 0 ? CODE_USAGE : met == scored ? 0 : 7;
}
