// Each input is reduced to a line for each run: its results, findings and end.
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "report/import/import.h"

#define BANNER                                                                                     \
    "# nccl-tests version 2.17.6 nccl-headers=22807 nccl-library=22807\n"                          \
    "# Collective test starting: all_reduce_perf_mpi\n"                                            \
    "# nThread 1 nGpus 1 minBytes 8 maxBytes 16 step: 2(factor) warmup iters: 5 iters: 20 "        \
    "agg iters: 1 validation: 1 graph: 0\n"
#define RANK_0 "#  Rank  0 Group  0 Pid 11 on a1 device  0 [0000:1b:00] Some GPU\n"
#define RANK_1 "#  Rank  1 Group  0 Pid 12 on 7b device  0 [0000:1b:00] Some GPU\n"
#define HEADING                                                                                    \
    "#   out-of-place   in-place\n"                                                                \
    "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
#define HEAD BANNER RANK_0 RANK_1 HEADING
#define LEAD "   8   2  float  sum  -1"
#define OUT "  10.5  1.00  1.25  0"
#define IN "  11.5  2.00  2.25  0"
#define ROW LEAD OUT IN "\n"
#define FOOTER "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1.75 \n#\n"
#define CELLS "8:1.25 8i:2.25 "
#define DEBUG ":12:13 [0] NCCL INFO Channel 00 : 0 1 2 3\n"

#define RUN "{\"record\":\"run\",\"schema\":1}\n"
#define RESULT "{\"record\":\"result\",\"size\":8,\"busbw\":1.25,\"wrong\":0}\n"
#define END "{\"record\":\"end\",\"status\":\"pass\"}\n"

#define JSON_HEAD                                                                                  \
    "{\"version\":1,\"start_time\":\"2025-11-01 10:00:00\",\"args\":[\"./gather_perf\"],"          \
    "\"env\":[\"NCCL_ALGO=Ring\",\"HOME=/h\",\"NCCL_TOKEN=x\"],\"nccl_version\":22807,\"config\":" \
    "{\"nthreads\":1,\"ngpus\":2,\"devices\":[{\"hostname\":\"a1\"}]},\"results\":["
#define JSON_ROW                                                                                   \
    "{\"size\":8,\"root\":\"     1\",\"out_of_place\":{\"time\":1,\"alg_bw\":inf,\"bus_bw\":1.25," \
    "\"nwrong\":0.0},\"in_place\":{\"cpu_time\":1,\"bus_bw\":2.25,\"nwrong\":null}}"
#define JSON_TAIL(okay)                                                                            \
    "],\"out_of_bounds\":{\"count\":0,\"okay\":\"true\"},"                                         \
    "\"average_bus_bandwidith\":{\"okay\":\"" okay "\"}}"

struct seen {
    char *text;
    json_t *run, *result; // the last of each
};

static void on_begin(void *context, const char *path __attribute__((unused)),
                     const struct run_record *run, json_t *record __attribute__((unused)))
{
    struct seen *seen = context;
    json_decref(seen->run);
    seen->run = record_to_json(&run_record_type, run);
}

static void on_result(void *context, const struct result *result,
                      json_t *record __attribute__((unused)))
{
    struct seen *seen = context;
    text_append(&seen->text, "%zu%s:%g%s ", result->size, result->in_place ? "i" : "",
                result->busbw, result_is_judged(result) ? "" : "?");
    json_decref(seen->result);
    seen->result = record_to_json(&result_type, result);
}

static void on_record(void *context, const struct record_type *type __attribute__((unused)),
                      const void *fields __attribute__((unused)), json_t *record)
{
    const char *kind = json_text_in(record, "record");
    const char *key = strcmp(kind, "end") == 0 ? "status" : "kind";
    const char *name = json_string_value(json_object_get(record, key));
    const char *host = json_string_value(json_object_get(record, "host"));
    text_append(&((struct seen *)context)->text, "%s%s%s ", name ? name : kind, host ? "@" : "",
                host ? host : "");
}

static void on_finish(void *context)
{
    text_append(&((struct seen *)context)->text, "|");
}

static void on_empty(void *context, const char *path __attribute__((unused)), const char *reason,
                     enum absence absence)
{
    text_append(&((struct seen *)context)->text, "%.*s|", (int)strcspn(reason, ";"),
                absence == ABSENCE_BY_NAME ? "skipped" : reason);
}

static struct sink sink_for(struct seen *seen)
{
    *seen = (struct seen){0};
    return (struct sink){seen, on_begin, on_result, on_record, on_finish, on_empty};
}

static void seen_free(struct seen *seen)
{
    free(seen->text);
    json_decref(seen->run);
    json_decref(seen->result);
}

static struct error *read_bytes(const char *bytes, size_t length, struct seen *seen)
{
    struct sink sink = sink_for(seen);
    int descriptor = memfd_create("input", 0);
    assert_int_equal(pwrite(descriptor, bytes, length, 0), length);
    return import_descriptor(descriptor, "input", &sink);
}

static void check_bytes(const char *bytes, size_t length, const char *expected)
{
    struct seen seen;
    assert_no_error(read_bytes(bytes, length, &seen));
    assert_string_equal(seen.text, expected);
    seen_free(&seen);
}

#define CHECK(input, expected) check_bytes(input, sizeof(input) - 1, expected)

// The run record and the last result, as JSON with ' for ", hold `part`.
static void check_field(const char *input, const char *part)
{
    struct seen seen;
    assert_no_error(read_bytes(input, strlen(input), &seen));
    json_t *both = json_pack("[OO?]", seen.run, seen.result);
    char *text = json_dumps(both, JSON_COMPACT);
    for (char *c = text; (c = strchr(c, '"'));)
        *c = '\'';
    assert_contains(text, part);
    free(text);
    json_decref(both);
    seen_free(&seen);
}

TEST(a_log_says_what_ran)
{
    const char *log = HEAD "a1:1:1 [0] NCCL INFO NCCL_IB_TC set by environment to 41.\n"
                           "a1:1:1 [0] NCCL INFO NCCL_TOKEN set by environment to x\n" ROW FOOTER;
    check_field(log, "'command':'all_reduce_perf_mpi','backend':'nccl','ranks':2,'hosts':2");
    check_field(log, "'versions':{'nccl-tests':'2.17.6','nccl':'2.28.7'}");
    check_field(log, "'stepfactor':2,'iters':20},'environment':{'NCCL_IB_TC':'41'}");
    check_field(log, "'collective':'all_reduce','size':8,'count':2,'type':'float','op':'sum'");
    check_field(log, "'ops':null,'timed_ops':null,'verified_ops':null,'wrong':0");
    check_field(ROW, "'command':null,'backend':null,'ranks':null");
    check_field(ROW, "'collective':null");
    check_field(BANNER RANK_1 HEADING ROW, "'group':0,'ranks':null");
    check_field(BANNER RANK_0 "# Rank 1 Group 1 Pid 5 on b device 0 [0x1b] GPU\n" HEADING ROW,
                "'group':0,'ranks':1");
}

#define RANK_LINE(rank, host, name)                                                                \
    "#  Rank " rank " Group 0 Pid 7 on " host " device 0 [0x1b] " name "\n"

TEST(like_rank_lines_are_read_and_hide_no_failure)
{
    check_field(BANNER RANK_LINE("0", "n9", "GPU") RANK_LINE("1", "na", "GPU")
                    RANK_LINE("2", "n9", "GPU") HEADING ROW,
                "'ranks':3,'hosts':2,'host_names':['n9','na']");
    CHECK(BANNER RANK_LINE("0", "n1", "NVIDIA H100 A") RANK_LINE("1", "n2", "Caught signal"),
          "error fail |");
}

TEST(a_stored_run_record_is_read_whole)
{
    check_field("{\"record\":\"run\",\"schema\":1,\"inventory\":[{\"count\":2,\"gpus\":[],"
                "\"memlock\":\"unlimited\",\"shm\":64}],\"environment_files\":{}}\n",
                "'environment_files':{},'devices':null,'simulated':false,'inventory':[{'count':2,"
                "'hosts':null,'nics':null,'gpus':[],'driver':null,'gpudirect':null,'cpus':null,"
                "'own_cpus':null,'memlock':'unlimited','shm':64}]");
}

TEST(layouts)
{
    CHECK(HEAD ROW FOOTER, CELLS "pass |");
    CHECK(HEAD "8 2 float      -1" OUT IN "\n" FOOTER, CELLS "pass |");
    CHECK("size count type time algbw busbw error time algbw busbw error\n"
          "8 2 float 16 1.00 1.25 2e-07 17 2.00 2.25 1e+00\n" FOOTER,
          "8:1.25 8i:2.25? pass |");
    CHECK("# in-place\n# size count type redop root time algbw busbw #wrong algo proto "
          "nchannels\n" LEAD IN " RING LL 4\n" FOOTER,
          "8i:2.25 pass |");
    CHECK(HEAD LEAD " N/A N/A N/A N/A" IN "\n" FOOTER, "8i:2.25 pass |");
    check_field("size count type redop root cputime algbw busbw #wrong r_min r_mean r_max "
                "cputime algbw busbw #wrong r_min r_mean r_max timestamp\n" LEAD OUT " 1 2 3" IN
                " 4 5 6 2027-01-02 13:25:23\n",
                "'time_us':null,'time_min_us':4.0,'time_mean_us':5.0,'time_max_us':6.0");
}

TEST(prefixes_and_line_ends)
{
    CHECK("\xef\xbb\xbf 0: " LEAD OUT IN "\r\n 0: Out of bounds values : 0 OK\r"
          "2025-01-01T00:00:00Z Avg bus bandwidth : 1\r",
          CELLS "pass |");
    CHECK(HEAD "[1,0]<stdout>:" LEAD "[1,0]<stdout>:" OUT "[1,1]<stdout>:7b" DEBUG
               "[1,0]<stdout>:" IN "\n" FOOTER,
          CELLS "pass |");
}

TEST(torn_rows_are_joined)
{
    CHECK(HEAD LEAD "a1" DEBUG "a1" DEBUG OUT "7b" DEBUG IN "other" DEBUG "\n" FOOTER,
          CELLS "pass |");
    CHECK(HEAD LEAD OUT "  11.5  2.00  2.25  17b" DEBUG, CELLS "wrong_data fail |");
    CHECK(HEAD LEAD "# NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY: nranks=2\n#  rank=0\n" OUT IN
                    "\n" FOOTER,
          CELLS "pass |");
}

TEST(failures)
{
    CHECK(HEAD LEAD "7b: Test NCCL failure x.cu:1 'remote error'\n"
                    " .. 7b pid 12: Test failure y.cu:2\n",
          "error@7b fail |");
    CHECK(HEAD LEAD OUT " 1 2 2.25 1.04858e+06\n" FOOTER, CELLS "wrong_data fail |");
    CHECK(HEAD ROW "# Out of bounds values : 1 FAILED\n", CELLS "wrong_data fail |");
    CHECK(HEAD ROW "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1 FAILED\n",
          CELLS "below_threshold fail |");
    CHECK(HEAD ROW FOOTER "srun: error: a1: task 0: Killed\n", CELLS "error fail |");
    CHECK(HEAD ROW "*** STEP 1.0 ON a1 CANCELLED AT 10:00 ***\n",
          CELLS "interrupted interrupted |");
}

TEST(a_flawed_log_is_no_pass)
{
    CHECK("# bytes N type op time algbw busbw res time algbw busbw res\n8 2 float sum" OUT IN
          "\n" FOOTER,
          "damaged no_data inconclusive |");
    CHECK(HEAD FOOTER, "no_data inconclusive |");
    CHECK(HEAD ROW LEAD "  10,5  1,00  1,25  0\n" FOOTER, CELLS "damaged inconclusive |");
    CHECK(HEAD ROW OUT IN "\n" FOOTER, CELLS "damaged inconclusive |");
    CHECK(HEAD ROW LEAD " 1" OUT IN "\n" FOOTER, CELLS "damaged inconclusive |");
    CHECK(HEAD ROW "\0\0\0\n" FOOTER, CELLS "damaged inconclusive |");
    CHECK(HEAD LEAD OUT "  11.5  2.00  2.2", "8:1.25 damaged |");
}

TEST(several_runs)
{
    CHECK(HEAD ROW FOOTER BANNER RANK_0 RANK_1 HEAD ROW HEAD ROW FOOTER,
          CELLS "pass ||" CELLS "|" CELLS "pass |");
    CHECK(HEAD ROW FOOTER "# nccl-te", CELLS "pass ||");
    CHECK(BANNER RANK_0 BANNER RANK_0 HEADING HEADING ROW ROW FOOTER FOOTER,
          CELLS CELLS "singleton@a1 inconclusive |");
    CHECK(BANNER RANK_0 HEADING ROW BANNER RANK_0 HEADING ROW FOOTER ROW FOOTER,
          CELLS "|" CELLS CELLS "singleton inconclusive |");
    CHECK(BANNER "1: " RANK_0 HEADING ROW FOOTER, CELLS "singleton@a1 inconclusive |");
}

#define OWN "# collbench version 0.2.0 backend=mpi buffers=host\n" RANK_0 RANK_1
#define TABLE(name)                                                                                \
    "# Collective test starting: " name "\n" HEADING ROW                                           \
    "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n#\n"                                  \
    "# Collective test concluded: " name "\n#\n"

TEST(our_own_sweep)
{
    CHECK(OWN TABLE("gather") TABLE("reduce") "\n", CELLS CELLS "pass |");
    CHECK(OWN TABLE("gather"), CELLS "|");
    CHECK(OWN TABLE("gather") "\n .. a1 pid 1: Test failure (exit 8)\nsrun: error: a1: task 0: 8\n",
          CELLS "inconclusive |");
    check_field(OWN TABLE("gather") TABLE("reduce"), "'collective':'reduce'");
}

TEST(json)
{
    CHECK(JSON_HEAD JSON_ROW JSON_TAIL("unchecked"), "8:1.25 8i:2.25? pass |");
    CHECK(JSON_HEAD JSON_ROW JSON_TAIL("false"), "8:1.25 8i:2.25? below_threshold fail |");
    CHECK(JSON_HEAD JSON_ROW ",{\"size\":16,\"out_of", "8:1.25 8i:2.25? damaged |");
    CHECK(JSON_HEAD JSON_ROW ",{\"size\":16}" JSON_TAIL("true"),
          "8:1.25 8i:2.25? damaged inconclusive |");
    CHECK(JSON_HEAD JSON_ROW "]}", "8:1.25 8i:2.25? |");
    check_field(JSON_HEAD JSON_ROW, "'environment':{'NCCL_ALGO':'Ring'}");
    check_field(JSON_HEAD JSON_ROW, "'root':1,'placement':'in','group':0,'ranks':2");
    CHECK("[{\"name\":\"AllReduce\",\"size\":8,\"inPlace\":1,\"busBw\":2.25,\"wrong\":\"3\"}]",
          "8i:2.25 wrong_data unverifiable fail |");
    CHECK("{\"results\":[{\"size\":1}]}",
          "it holds no results of collbench, nccl-tests or rccl-tests|");
}

TEST(results_files)
{
    CHECK(RUN RESULT "{\"record\":\"new\"}\n" END RUN, "8:1.25 new pass ||");
    CHECK(RUN RESULT "{\"record\":\"end\",\"status\":\"pa", "8:1.25 damaged |");
    CHECK(RUN "junk\n" RESULT END, "8:1.25 damaged inconclusive |");
    CHECK(RESULT END, "8:1.25 damaged inconclusive |");
    CHECK(RUN END RESULT, "8:1.25 damaged inconclusive |");
    CHECK(RUN "{\"record\":\"result\",\"size\":8,\"wrong\":\"3\"}\n" END, "damaged inconclusive |");
    CHECK(RUN "{\"record\":\"result\",\"size\":8,\"wrong\":3}\n" END, "8:nan fail |");
    CHECK(RUN "{\"record\":\"end\",\"status\":\"fail\"}\n" END, "damaged fail |");
}

TEST(no_cut_passes)
{
    static const char *const inputs[] = {
        HEAD ROW "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n",
        OWN TABLE("gather") TABLE("reduce") "\n", JSON_HEAD JSON_ROW JSON_TAIL("true"),
        RUN RESULT "{\"record\":\"end\",\"status\":\"pass\"}"};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        for (size_t length = 1; length <= strlen(inputs[i]); length++) {
            struct seen seen;
            assert_no_error(read_bytes(inputs[i], length, &seen));
            assert_int_equal(strstr(seen.text, "pass") != NULL, length == strlen(inputs[i]));
            assert_null(strstr(seen.text, ":1.2 "));
            seen_free(&seen);
        }
    }
}

static void check_refused(const char *input, size_t length, const char *part)
{
    struct seen seen;
    assert_error(read_bytes(input, length, &seen), CODE_USAGE, part);
    seen_free(&seen);
}

TEST(refusals)
{
    CHECK("\xff\xfe#\0 \0", "it is not plain text|");
    CHECK("srun: error: a1: task 0: Killed\n",
          "it holds no run, and says: srun: error: a1: task 0: Killed|");
    const char *newer = "{\"record\":\"run\",\"schema\":2}\n";
    check_refused(newer, strlen(newer), "schema 2");
    size_t length = (size_t)33 << 20;
    char *line = memset(NEW(char, length), '[', length);
    check_refused(line, length, "longer than 32 MiB");
    line[snprintf(line, length, "{\"a\":")] = '[';
    check_refused(line, length, "nests deeper");
    free(line);
}

TEST(folders)
{
    static const char *const files[][2] = {
        {"b.log", ROW}, {"a", RUN END}, {"c.md", HEAD ROW FOOTER}, {"d.err", ""}};
    char folder[] = "/tmp/collbench-import-XXXXXX";
    assert_int_equal(chdir(mkdtemp(folder)), 0);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        FILE *file = fopen(files[i][0], "w");
        fputs(files[i][1], file);
        fclose(file);
    }
    assert_int_equal(symlink(".", "loop"), 0);
    struct seen seen;
    struct sink sink = sink_for(&seen);
    assert_no_error(import_path(folder, &sink));
    assert_string_equal(seen.text, "pass |" CELLS "|skipped|it is empty|");
    assert_error(import_path("missing.log", &sink), CODE_USAGE, "missing.log");
    seen_free(&seen);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlink(files[i][0]);
    unlink("loop");
    assert_int_equal(chdir("/") || rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_says_what_ran),
        cmocka_unit_test(like_rank_lines_are_read_and_hide_no_failure),
        cmocka_unit_test(a_stored_run_record_is_read_whole),
        cmocka_unit_test(layouts),
        cmocka_unit_test(prefixes_and_line_ends),
        cmocka_unit_test(torn_rows_are_joined),
        cmocka_unit_test(failures),
        cmocka_unit_test(a_flawed_log_is_no_pass),
        cmocka_unit_test(several_runs),
        cmocka_unit_test(our_own_sweep),
        cmocka_unit_test(json),
        cmocka_unit_test(results_files),
        cmocka_unit_test(no_cut_passes),
        cmocka_unit_test(refusals),
        cmocka_unit_test(folders)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
