/* Field tables as JSON. The exact form must give back the very bytes. */
#include <stdlib.h>

#include "protocol/json.h"
#include "tests/unit/protocol/literal.h"

static void assert_json(json_t *json, const char *expected) {
    char *text = json != NULL ? json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY) : strdup("");
    assert_string_equal(text, expected);
    free(text);
    json_decref(json);
}

static json_t *through_text(const json_t *json) {
    char *text = json_dumps(json, JSON_ENCODE_ANY);
    json_t *read = text != NULL ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    free(text);
    return read;
}

static void assert_comes_back(struct amqp_bytes table) {
    json_t *types;
    json_t *values = table_to_exact_json(table, &types);
    json_t *read_values = through_text(values);
    json_t *read_types = through_text(types);
    struct buffer again = {0};
    struct amqp_error error;
    if (!table_from_exact_json(&again, read_values, read_types, &error))
        fail_msg("%s", error.text);
    assert_bytes_equal(buffer_bytes(&again), table);
    buffer_free(&again);
    json_t *all[] = {values, types, read_values, read_types};
    for (size_t i = 0; i < ARRAY_COUNT(all); i++)
        json_decref(all[i]);
}

static void a_type_is_written_only_where_the_value_cannot_tell_it(void **state) {
    (void)state;
    const struct {
        struct amqp_bytes table;
        const char *values, *types;
    } cases[] = {
        {BYTES("\1kS\0\0\0\2hi"), "{\"k\":\"hi\"}", ""},
        {BYTES("\1kI\xff\xff\xff\xfe"), "{\"k\":-2}", ""},
        {BYTES("\1kb\xfe"), "{\"k\":-2}", "{\"k\":\"int8\"}"},
        {BYTES("\1kl\0\x20\0\0\0\0\0\1"), "{\"k\":\"9007199254740993\"}", "{\"k\":\"int64\"}"},
        {BYTES("\1kD\2\0\0\0\x0a"), "{\"k\":\"0.10\"}", "{\"k\":\"decimal\"}"},
        {BYTES("\1kx\0\0\0\1\xff"), "{\"k\":\"base64:/w==\"}", "{\"k\":\"bytes\"}"},
        {BYTES("\1kA\0\0\0\3VB\7"), "{\"k\":[null,7]}", "{\"k\":[null,\"uint8\"]}"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        json_t *types;
        assert_json(table_to_exact_json(cases[i].table, &types), cases[i].values);
        assert_json(types, cases[i].types);
        assert_comes_back(cases[i].table);
    }
}

static void every_scalar_comes_back_whatever_its_bits(void **state) {
    (void)state;
    static const char letters[] = "tbBsuIifDlLdT";
    static const char sizes[] = "1112244458888";
    static const uint8_t edges[] = {0, 0, 0, 1, 0x7f, 0x80, 0xf0, 0xff};
    uint64_t seed = 1;
    for (size_t round = 0; round < 5000; round++) {
        size_t kind = round % (sizeof letters - 1);
        uint8_t field[11] = {1, 'k', (uint8_t)letters[kind]};
        for (size_t i = 3; i < sizeof field; i++) {
            seed = seed * 6364136223846793005U + 1;
            field[i] = round % 2 ? (uint8_t)(seed >> 40) : edges[seed >> 61];
        }
        assert_comes_back((struct amqp_bytes){field, 3 + (size_t)(sizes[kind] - '0')});
    }
}

static void awkward_names_and_strings_come_back(void **state) {
    (void)state;
    assert_comes_back(BYTES("\1kV\1kt\1\1kV"));
    assert_comes_back(BYTES("\0V\1\0V\1\xffV\7base64:V"));
    assert_comes_back(BYTES("\1kS\0\0\0\13base64:AAAA"));
    assert_comes_back(BYTES("\1kS\0\0\0\3a\0b\1eF\0\0\0\0\1aA\0\0\0\0"));
}

static void a_value_that_does_not_fit_its_type_is_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{\"size\":128}", "{\"size\":\"int8\"}"},
        {"{\"size\":-1}", "{\"size\":\"uint32\"}"},
        {"{\"size\":\"1x\"}", "{\"size\":\"int64\"}"},
        {"{\"size\":1}", "{\"size\":\"huge\"}"},
        {"{\"size\":\"base64:!\"}", "{}"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        json_t *values = json_loads(cases[i][0], 0, NULL);
        json_t *types = json_loads(cases[i][1], 0, NULL);
        struct buffer table = {0};
        struct amqp_error error;
        assert_false(table_from_exact_json(&table, values, types, &error));
        assert_non_null(strstr(error.text, "size"));
        buffer_free(&table);
        json_decref(values);
        json_decref(types);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_type_is_written_only_where_the_value_cannot_tell_it),
        cmocka_unit_test(every_scalar_comes_back_whatever_its_bits),
        cmocka_unit_test(awkward_names_and_strings_come_back),
        cmocka_unit_test(a_value_that_does_not_fit_its_type_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
