// Plays the drivers' transfers in memory, and checks that they deliver the blocks that they state.
#include "tests/unit/unit.h"

#include "base/numbers.h"
#include "collectives/collective.h"

static const struct traffic ramp = {.spread = 1};

struct player {
    struct layout layout;
    char *send, *recv;
    bool *matched;
};

static void receive(struct player *players, int rank, const struct layout_transfer *in)
{
    struct player *sender = &players[in->peer];
    for (size_t i = 0; i < sender->layout.transfer_count; i++) {
        const struct layout_transfer *out = &sender->layout.transfers[i];
        if (sender->matched[i] || out->direction == RECEIVE || out->peer != rank)
            continue;
        assert_int_equal(out->stage, in->stage);
        assert_int_equal(out->bytes, in->bytes);
        sender->matched[i] = true;
        memcpy(players[rank].recv + in->offset,
               (out->direction == SEND_INPUT ? sender->send : sender->recv) + out->offset,
               in->bytes);
        return;
    }
    assert_string_equal("a receive", "has no send");
}

static void play(const struct collective *collective, int ranks)
{
    struct shape shape =
        shape_for(collective, 100 * (size_t)ranks, VF_INT32, ranks, ranks / 2, &ramp);
    struct vf_pattern pattern = {1, 2, VF_INT32, VF_COPY, ranks};
    struct player *players = NEW(struct player, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        struct player *p = &players[rank];
        layout_build(&p->layout, collective, &shape, VF_INT32, VF_SUM, rank);
        assert_int_equal(p->layout.stages, players[0].layout.stages);
        p->send = NEW(char, p->layout.send_bytes);
        p->recv = NEW(char, p->layout.recv_bytes);
        p->matched = NEW(bool, p->layout.transfer_count);
        vf_fill(&pattern, VF_INPUT, p->send, p->layout.inputs, p->layout.input_count);
    }
    for (int stage = 0; stage < players[0].layout.stages; stage++)
        for (int rank = 0; rank < ranks; rank++)
            for (size_t i = 0; i < players[rank].layout.transfer_count; i++) {
                const struct layout_transfer *transfer = &players[rank].layout.transfers[i];
                if (transfer->stage == stage && transfer->direction == RECEIVE)
                    receive(players, rank, transfer);
            }
    for (struct player *p = players; p < players + ranks; p++) {
        struct vf_tally tally = VF_TALLY_CLEAN;
        vf_check(&pattern, VF_OUTPUT, p->recv, p->layout.outputs, p->layout.output_count, &tally);
        assert_int_equal(tally.wrong, 0);
        for (size_t i = 0; i < p->layout.transfer_count; i++)
            assert_true(p->matched[i] || p->layout.transfers[i].direction == RECEIVE);
        layout_free(&p->layout);
        free(p->send);
        free(p->recv);
        free(p->matched);
    }
    free(players);
}

TEST(transfers_deliver_every_block_at_any_rank_count)
{
    for (int i = 0; i < COLLECTIVE_COUNT; i++)
        for (int ranks = 1; ranks <= 33 && !collectives[i]->reduces; ranks++)
            play(collectives[i], ranks);
}

static void assert_role(const char *name, int rank, size_t send, size_t recv, size_t input_at,
                        size_t output_at)
{
    const struct collective *collective = collective_named(name, strlen(name));
    struct shape shape = shape_for(collective, 4096, VF_FLOAT, 4, 2, &ramp);
    struct layout layout;
    layout_build(&layout, collective, &shape, VF_FLOAT, VF_SUM, rank);
    assert_int_equal(layout.send_bytes, send);
    assert_int_equal(layout.recv_bytes, recv);
    assert_int_equal(layout.in_place_input, input_at);
    assert_int_equal(layout.in_place_output, output_at);
    layout_free(&layout);
}

TEST(a_rank_holds_what_its_role_needs)
{
    assert_role("all_reduce", 1, 4096, 4096, 0, 0);
    assert_role("reduce", 1, 4096, 0, 0, 0);
    assert_role("reduce", 2, 4096, 4096, 0, 0);
    assert_role("broadcast", 1, 0, 4096, 0, 0);
    assert_role("all_gather", 3, 1024, 4096, 3072, 0);
    assert_role("gather", 1, 1024, 0, 0, 0);
    assert_role("gather", 2, 1024, 4096, 2048, 0);
    assert_role("scatter", 1, 0, 1024, 0, 0);
    assert_role("scatter", 2, 4096, 1024, 0, 2048);
    assert_role("reduce_scatter", 3, 4096, 1024, 0, 3072);
    assert_role("All_To_All", 3, 4096, 4096, 0, 0);
}

TEST(large_layouts_do_not_wrap)
{
    const struct collective *alltoall = collective_named("alltoall", 8);
    size_t block = 8388608 * sizeof(float);
    struct shape shape = shape_for(alltoall, 720 * block, VF_FLOAT, 720, 0, &ramp);
    struct layout layout;
    layout_build(&layout, alltoall, &shape, VF_FLOAT, VF_SUM, 719);
    assert_int_equal(layout.recv_bytes, 24159191040);
    assert_int_equal(layout.outputs[719].offset, 719 * block);
    layout_free(&layout);
}

static struct error *parse(struct traffic *traffic, const char *text, double scale)
{
    char *copy = text_format("%s", text);
    struct error *error = traffic_parse_matrix(traffic, copy, scale);
    free(copy);
    return error;
}

TEST(a_matrix_reads_alike_however_it_was_saved)
{
    const char *const texts[] = {"0 100\n1e3 16",
                                 "\r\n0\t100\r\n\r\n1000\t16\r\n",
                                 "Bytes per pair\nto 0,to 1\n0,100\n1000,16\n,\n",
                                 "Plan 7\nfrom,rank 0,rank 1\nrank 0,0,100\nrank 1,1000,16\n",
                                 ",0,1\n0,0,100\n1,1000,16\n",
                                 "from/to;1;2\n1;0;100\n2;1000;16\n",
                                 "   a b\na 0 100\nb 1000 16\n",
                                 "# plan\n\"0\";\"100\";\n\"1000.0\";\"16\"; # last\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct traffic traffic = {0};
        assert_no_error(parse(&traffic, texts[i], 2));
        assert_int_equal(traffic.dimension, 2);
        assert_memory_equal(traffic.matrix, ((uint64_t[]){0, 192, 2000, 32}), 32);
        assert_int_equal(traffic_busiest(&traffic, 1), 0);
        assert_int_equal(traffic_busiest(&traffic, 2), 2032);
        free(traffic.matrix);
    }
}

TEST(the_busiest_rank_is_known_for_every_number_of_ranks)
{
    struct traffic traffic = {0};
    assert_no_error(parse(&traffic, "1.024 0 64\n2 0 0\n0 0 1", 1000));
    assert_int_equal(traffic_busiest(&traffic, 1), 1024);
    assert_int_equal(traffic_busiest(&traffic, 2), 1024 + 2000);
    assert_int_equal(traffic_busiest(&traffic, 3), 1024 + 64000);
    free(traffic.matrix);
}

TEST(a_bad_matrix_is_refused_with_its_line)
{
    struct traffic traffic = {0};
    assert_error(parse(&traffic, "1 2\n3", 1), CODE_USAGE, "line 2: 1 value");
    assert_error(parse(&traffic, "1 2\n3 -4", 1), CODE_USAGE, "line 2: column 2: '-4'");
    assert_error(parse(&traffic, "1 2\n3 4K", 1), CODE_USAGE, "'4K'");
    assert_error(parse(&traffic, "1,5 2,5\n3,5 4,5", 1), CODE_USAGE, "square");
    assert_error(parse(&traffic, "1\n2", 1), CODE_USAGE, "square");
    assert_error(parse(&traffic, "0;4.096\n4.096;0", 2), CODE_USAGE, "thousands separator");
    assert_error(parse(&traffic, "0\t1.048.576\n16\t0", 1), CODE_USAGE, "thousands separator");
    assert_error(parse(&traffic, "1 2\nb 3 4", 1), CODE_USAGE, "line 2");
    assert_error(parse(&traffic, "1e300", 1), CODE_USAGE, "more than");
    assert_error(parse(&traffic, "\n", 1), CODE_USAGE, "no row");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfers_deliver_every_block_at_any_rank_count),
        cmocka_unit_test(a_rank_holds_what_its_role_needs),
        cmocka_unit_test(large_layouts_do_not_wrap),
        cmocka_unit_test(a_matrix_reads_alike_however_it_was_saved),
        cmocka_unit_test(the_busiest_rank_is_known_for_every_number_of_ranks),
        cmocka_unit_test(a_bad_matrix_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
