#include "tests/unit/unit.h"

#include <math.h>

#include "records/fields.h"

struct part {
    char *name;
    int rank;
};

struct sample {
    char *text, chars[4], **words;
    int rank;
    size_t size, word_count, part_count;
    double real;
    bool flag;
    enum { RED, GREEN } colour;
    struct part inner, *pointed, *parts;
    json_t *evidence;
};

static const char *const colours[] = {"red", "green"};

#define RECORD struct part
static RECORD_TYPE(part_type, NULL, {FIELD(name)}, {FIELD(rank), .optional = true});
#undef RECORD

#define RECORD struct sample
static RECORD_TYPE(sample_type, "sample", {FIELD(size), .required = true}, {FIELD(text)},
                   {FIELD(chars), .zero_is_null = true}, {FIELD(rank)}, {FIELD(real)},
                   {FIELD(flag)}, {CHOICE_FIELD("colour", colour, colours), .otherwise = GREEN},
                   {STRUCT_FIELD(inner, part_type)}, {POINTER_FIELD(pointed, part_type)},
                   {LIST_FIELD("words", words, word_count, text_type), .zero_is_null = true},
                   {MAP_FIELD("parts", parts, part_count, part_type)}, {FIELD(evidence)});

// The JSON in these tests has ' for ".
static json_t *parse(const char *text)
{
    char *quoted = text_copy(text);
    for (char *at = quoted; (at = strchr(at, '\''));)
        *at = '"';
    json_t *json = json_loads(quoted, 0, NULL);
    free(quoted);
    assert_non_null(json);
    return json;
}

static bool read_sample(const char *text, struct sample *sample)
{
    json_t *json = parse(text);
    bool valid = record_from_json(&sample_type, json, sample);
    json_decref(json);
    return valid;
}

static void assert_copy_is_written_as(const char *input, const char *output)
{
    struct sample original, copy;
    assert_true(read_sample(input, &original));
    record_copy(&sample_type, &copy, &original);
    record_free(&sample_type, &original);
    json_t *written = record_to_json(&sample_type, &copy), *expected = parse(output);
    assert_true(json_equal(written, expected));
    json_decref(written);
    json_decref(expected);
    record_free(&sample_type, &copy);
}

TEST(every_type_survives_reading_copying_and_writing_in_any_order)
{
    const char *text =
        "{'record':'sample','evidence':{'a':[1]},'size':9007199254740993,'text':'t','rank':0,"
        "'chars':'abc','real':0.5,'flag':true,'colour':'red','inner':{'name':'i','rank':1},"
        "'pointed':{'name':'p'},'words':['a','b','c'],'parts':{'x':{'rank':2},'y':{}}}";
    assert_copy_is_written_as(text, text);
}

TEST(what_is_absent_is_null_and_an_empty_list_is_not)
{
    assert_copy_is_written_as(
        "{'size':0,'words':[],'colour':'blue','later':1}",
        "{'record':'sample','size':0,'text':null,'chars':null,'rank':null,'real':null,"
        "'flag':false,'colour':'green','inner':{'name':null},'pointed':null,'words':[],"
        "'parts':{},'evidence':null}");
}

TEST(a_wrong_type_is_noticed_and_read_as_null)
{
    static const char *const members[] = {"'text':1",          "'chars':1",
                                          "'rank':-2",         "'rank':1.5",
                                          "'rank':4294967296", "'real':'1'",
                                          "'flag':1",          "'colour':0",
                                          "'inner':[]",        "'pointed':1",
                                          "'words':{}",        "'words':[1]",
                                          "'parts':[]",        "'parts':{'x':{'rank':'0'}}"};
    struct sample sample;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        char *text = text_format("{'size':1,%s}", members[i]);
        assert_false(read_sample(text, &sample));
        assert_true(!sample.text && sample.rank == NOBODY && isnan(sample.real) && !sample.flag);
        record_free(&sample_type, &sample);
        free(text);
    }
    assert_false(read_sample("{'size':null}", &sample));
    record_free(&sample_type, &sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_survives_reading_copying_and_writing_in_any_order),
        cmocka_unit_test(what_is_absent_is_null_and_an_empty_list_is_not),
        cmocka_unit_test(a_wrong_type_is_noticed_and_read_as_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
