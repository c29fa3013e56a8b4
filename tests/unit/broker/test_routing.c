#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/properties.h"
#include "protocol/table.h"
#include "tests/unit/support/bare_broker.h"

enum { WORDS_MAX = 5, HASHED_KEYS = 4000 };

struct dotted {
    char words[WORDS_MAX + 1]; /* a letter each; "_" is the empty word */
    char text[2 * WORDS_MAX];
};

static struct dotted random_dotted(const char *alphabet, unsigned *seed) {
    struct dotted dotted = {0};
    char *end = dotted.text;
    for (int i = 0, count = rand_r(seed) % (WORDS_MAX + 1); i < count; i++) {
        dotted.words[i] = alphabet[(size_t)rand_r(seed) % strlen(alphabet)];
        if (i > 0)
            *end++ = '.';
        if (dotted.words[i] != '_')
            *end++ = dotted.words[i];
    }
    if (end == dotted.text)
        dotted.words[0] = '\0';
    return dotted;
}

static bool matches_by_definition(const char *pattern, const char *key) {
    if (*pattern == '#')
        return matches_by_definition(pattern + 1, key) ||
               (*key != '\0' && matches_by_definition(pattern, key + 1));
    if (*pattern == '\0' || *key == '\0')
        return *pattern == *key;
    return (*pattern == '*' || *pattern == *key) && matches_by_definition(pattern + 1, key + 1);
}

static void topics_match_as_defined_while_bindings_come_and_go(void **state) {
    (void)state;
    enum { QUEUES = 26 };
    char names[QUEUES][2] = {0};
    struct dotted patterns[QUEUES];
    struct binding_spec bindings[QUEUES];
    unsigned seed = 1;
    for (int step = 0; step < 3000; step++) {
        int changed = step < QUEUES ? step : rand_r(&seed) % QUEUES;
        names[changed][0] = (char)('A' + changed);
        if (step < QUEUES)
            given_queue(names[changed], "{}");
        else
            assert_true(vhost_unbind(bare_vhost(), &bindings[changed], &refusal));
        patterns[changed] = random_dotted("ab_*#", &seed);
        bindings[changed] =
            given_binding("amq.topic", names[changed], patterns[changed].text, "{}");

        struct dotted key = random_dotted("aabb_*#", &seed);
        char expected[2 * QUEUES] = "", *end = expected;
        for (int i = 0; i < QUEUES && i <= step; i++)
            if (matches_by_definition(patterns[i].words, key.words))
                end += sprintf(end, "%s%s", end > expected ? " " : "", names[i]);
        assert_string_equal(routed("amq.topic", key.text, "{}"), expected);
    }
}

/* Matching by trial would try more ways than there is time for. */
static void a_pattern_of_many_hashes_is_matched_in_one_pass(void **state) {
    (void)state;
    char pattern[NAME_SIZE_MAX + 1] = "", key[NAME_SIZE_MAX + 1] = "";
    for (size_t i = 0; i < NAME_SIZE_MAX; i++) {
        pattern[i] = "#.a."[i % 4];
        key[i] = "a."[i % 2];
    }
    pattern[NAME_SIZE_MAX - 1] = 'z';
    given_queue("q", "{}");
    given_binding("amq.topic", "q", pattern, "{}");
    assert_string_equal(routed("amq.topic", key, "{}"), "");
    key[NAME_SIZE_MAX - 1] = 'z';
    assert_string_equal(routed("amq.topic", key, "{}"), "q");
}

static void a_direct_key_has_no_wildcards(void **state) {
    (void)state;
    given_queue("q", "{}");
    given_binding("amq.direct", "q", "#", "{}");
    given_binding("amq.direct", "q", "a.*", "{}");
    assert_string_equal(routed("amq.direct", "a.b", "{}"), "");
    assert_string_equal(routed("amq.direct", "", "{}"), "");
    assert_string_equal(routed("amq.direct", "a.*", "{}"), "q");
}

static void cc_and_bcc_add_keys_but_no_second_copy(void **state) {
    (void)state;
    given_queue("a", "{}");
    given_queue("b", "{}");
    given_queue("c", "{}");
    struct route route = {.routing_key = bytes_of("a"),
                          .headers = table_of("{'CC': ['b', 7, 'a', '%0300d']}", 0),
                          .hidden_keys = array_of("['c', 'b']")};
    assert_string_equal(targets_of("", &route), "a b c");
    given_binding("amq.topic", "c", "b", "{}");
    assert_string_equal(targets_of("amq.topic", &route), "c");
    route.ignore_cc = true;
    assert_string_equal(targets_of("", &route), "a");
}

static void each_match_mode_weighs_headers_in_its_own_way(void **state) {
    (void)state;
    const char *const modes[] = {"all", "all-with-x", "any", "any-with-x"};
    for (size_t i = 0; i < ARRAY_COUNT(modes); i++) {
        char arguments[64];
        snprintf(arguments, sizeof arguments, "{'x-match': '%s', 'a': 1, 'b': null, 'x-c': 'c'}",
                 modes[i]);
        given_queue(modes[i], "{}");
        given_binding("amq.match", modes[i], "", arguments);
    }
    assert_string_equal(routed("amq.match", "", "{}"), "");
    assert_string_equal(routed("amq.match", "", "{'a': '1', 'x-c': 'd'}"), "");
    assert_string_equal(routed("amq.match", "", "{'x-c': 'c'}"), "any-with-x");
    assert_string_equal(routed("amq.match", "", "{'b': 'anything'}"), "any any-with-x");
    assert_string_equal(routed("amq.match", "", "{'a': 1, 'b': 0}"), "all any any-with-x");
    assert_string_equal(routed("amq.match", "", "{'a': 1, 'b': 0, 'x-c': 'c'}"),
                        "all all-with-x any any-with-x");
}

static void header_bindings_that_share_a_condition_stay_apart(void **state) {
    (void)state;
    const char *const rules[][2] = {
        {"one", "{'kind': 'order', 'shop': 1}"},
        {"two", "{'kind': 'order', 'shop': 2}"},
        {"either", "{'x-match': 'any', 'shop': 1, 'rush': true, 'share': 0.5}"},
        {"always", "{}"},
        {"never", "{'x-match': 'any'}"},
    };
    struct binding_spec specs[ARRAY_COUNT(rules)];
    for (size_t i = 0; i < ARRAY_COUNT(rules); i++) {
        given_queue(rules[i][0], "{}");
        specs[i] = given_binding("amq.match", rules[i][0], "", rules[i][1]);
    }
    assert_string_equal(routed("amq.match", "", "{'kind': 'order'}"), "always");
    assert_string_equal(routed("amq.match", "", "{'shop': 2, 'rush': false}"), "always");
    assert_string_equal(routed("amq.match", "", "{'share': 0.5}"), "always either");
    assert_string_equal(routed("amq.match", "", "{'shop': 2, 'kind': 'order'}"), "always two");
    struct route large = {.headers = table_of("{'shop': 1, 'pad': '%0600d', 'kind': 'order'}", 0)};
    assert_string_equal(targets_of("amq.match", &large), "always either one");
    const uint8_t narrow[] = {4, 's', 'h', 'o', 'p', 'B', 1};
    assert_string_equal(
        targets_of("amq.match", &(struct route){.headers = {narrow, sizeof narrow}}),
        "always either");

    assert_true(vhost_unbind(bare_vhost(), &specs[0], &refusal));
    assert_true(vhost_unbind(bare_vhost(), &specs[3], &refusal));
    assert_string_equal(targets_of("amq.match", &large), "either");
    bare_reopen();
    assert_string_equal(routed("amq.match", "", "{'kind': 'order', 'shop': 2, 'rush': true}"),
                        "either two");
}

static void an_alternate_is_tried_only_by_the_exchange_that_matched_nothing(void **state) {
    (void)state;
    given_exchange("front", "direct", "{'alternate-exchange': 'amq.fanout'}");
    given_exchange("back", "direct", "{'alternate-exchange': ''}");
    given_queue("rest", "{}");
    given_queue("k", "{}");
    given_binding("amq.fanout", "rest", "", "{}");
    given_binding("front", "back", "k", "{}");
    given_binding("front", "back", "lost", "{}");
    given_binding("back", "k", "k", "{}");
    assert_string_equal(routed("front", "k", "{}"), "k");
    assert_string_equal(routed("back", "rest", "{}"), "");
    assert_string_equal(routed("front", "lost", "{}"), "");
    assert_string_equal(routed("front", "other", "{}"), "rest");
}

static void a_long_ring_of_exchanges_routes_once_and_unravels(void **state) {
    (void)state;
    enum { LINKS = 5000 };
    char name[16], next[16] = "q";
    given_queue("q", "{}");
    for (int i = LINKS - 1; i >= 0; i--) {
        snprintf(name, sizeof name, "x%d", i);
        struct exchange_spec spec = {bytes_of(name), bytes_of("fanout"), .auto_delete = true};
        assert_true(vhost_declare_exchange(bare_vhost(), &spec, &refusal));
        given_binding(name, next, "", "{}");
        memcpy(next, name, sizeof name);
    }
    struct binding_spec back = given_binding("x4999", "x0", "", "{}");
    assert_string_equal(routed("x0", "", "{}"), "q");

    uint64_t ready;
    assert_true(vhost_unbind(bare_vhost(), &back, &refusal));
    assert_int_equal(topology_counts(bare_topology()).exchanges, LINKS);
    assert_true(vhost_delete_queue(bare_vhost(), bytes_of("q"), 0, NULL, &ready, &refusal));
    assert_int_equal(topology_counts(bare_topology()).exchanges, 0);
    assert_int_equal(topology_counts(bare_topology()).bindings, 0);
}

static void only_a_positive_number_delays(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"1", "+1"},
        {"5000000000", "+5000000000"},
        {"'250'", "+250"},
        {"0.25", "+1"},
        {"'1500.5'", "+1501"},
        {"'99999999999999999999'", "+9223372036854775807"},
        {"1e300", "+9223372036854775807"},
        {"0", "q"},
        {"-5", "q"},
        {"'-5'", "q"},
        {"''", "q"},
        {"'5s'", "q"},
        {"'nan'", "q"},
        {"true", "q"},
        {"null", "q"},
        {"[5]", "q"},
    };
    given_exchange("later", "x-delayed-message", "{'x-delayed-type': 'fanout'}");
    given_queue("q", "{}");
    given_binding("later", "q", "", "{}");
    assert_string_equal(routed("later", "", "{}"), "q");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct route route = {.headers = table_of("{'x-delay': %s}", cases[i][0])};
        assert_string_equal(targets_of("later", &route), cases[i][1]);
    }
}

static void a_delay_holds_only_the_way_through_its_exchange(void **state) {
    (void)state;
    struct exchange *later =
        given_exchange("later", "x-delayed-message", "{'x-delayed-type': 'topic'}");
    struct queue *slow = given_queue("slow", "{}");
    given_queue("quick", "{}");
    given_binding("amq.fanout", "quick", "", "{}");
    given_binding("amq.fanout", "later", "", "{}");
    given_binding("later", "slow", "a.*", "{}");
    assert_string_equal(routed("amq.fanout", "a.b", "{'x-delay': 7}"), "+7 quick");

    struct targets targets = {0};
    struct route route = {bytes_of("a.b"), .headers = table_of("{'x-delay': -7}")};
    exchange_route_due(later, &route, &targets);
    assert_int_equal(targets.count, 1);
    assert_ptr_equal(targets.items[0].queue, slow);
    free(targets.items);
}

static void given_shards(const char *arguments) {
    given_exchange("shards", "x-consistent-hash", arguments);
    given_queue("a", "{}");
    given_queue("b", "{}");
    given_queue("c", "{}");
    given_binding("shards", "a", "1", "{}");
    given_binding("shards", "b", "1", "{}");
    given_binding("shards", "c", "2", "{}");
}

/* The first letter of each key's queue. */
static void place_keys(char *places, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char key[32];
        snprintf(key, sizeof key, "key-%zu", i);
        const char *queue = targets_of("shards", &(struct route){.routing_key = bytes_of(key)});
        assert_int_equal(strlen(queue), 1);
        places[i] = queue[0];
    }
}

static void keys_spread_by_weight_and_a_new_queue_takes_only_its_share(void **state) {
    (void)state;
    char before[HASHED_KEYS], after[HASHED_KEYS];
    given_shards("{}");
    place_keys(before, HASHED_KEYS);
    given_queue("d", "{}");
    struct binding_spec added = given_binding("shards", "d", "4", "{}");
    place_keys(after, HASHED_KEYS);

    size_t shares[4] = {0};
    for (size_t i = 0; i < HASHED_KEYS; i++) {
        assert_true(after[i] == before[i] || after[i] == 'd');
        shares[after[i] - 'a']++;
    }
    assert_in_range(shares[0], 420, 580);
    assert_in_range(shares[1], 420, 580);
    assert_in_range(shares[2], 900, 1100);
    assert_in_range(shares[3], 1880, 2120);

    assert_true(vhost_unbind(bare_vhost(), &added, &refusal));
    bare_reopen();
    place_keys(after, HASHED_KEYS);
    assert_memory_equal(before, after, HASHED_KEYS);
}

/* An upgrade that changed the hash would put a key's tasks on two queues at once. */
static void keys_stay_where_earlier_releases_put_them(void **state) {
    (void)state;
    char places[33] = "";
    given_shards("{}");
    place_keys(places, sizeof places - 1);
    assert_string_equal(places, "baacccacabacbccbccabcacbcccccbbb");
}

static void a_hashed_header_replaces_the_routing_key(void **state) {
    (void)state;
    given_shards("{'hash-header': 'user'}");
    unsigned reached = 0;
    for (uint8_t user = 0; user < 40; user++) {
        struct route wide = {bytes_of("one"), .headers = table_of("{'user': %d}", user)};
        char place = targets_of("shards", &wide)[0];
        reached |= 1U << (place - 'a');
        const uint8_t field[] = {4, 'u', 's', 'e', 'r', 'B', user};
        struct route narrow = {bytes_of("other"), .headers = {field, sizeof field}};
        assert_int_equal(targets_of("shards", &narrow)[0], place);
    }
    assert_int_equal(reached, 7);
}

static char place_of_properties(const char *key, struct amqp_properties properties) {
    struct buffer encoded = {0};
    properties.present = AMQP_MESSAGE_ID | AMQP_CORRELATION_ID;
    properties_encode(&encoded, &properties);
    struct route route = {bytes_of(key), .properties = buffer_bytes(&encoded)};
    char place = targets_of("shards", &route)[0];
    buffer_free(&encoded);
    return place;
}

static void a_hashed_property_replaces_the_routing_key(void **state) {
    (void)state;
    given_shards("{'hash-property': 'message_id'}");
    unsigned reached = 0;
    for (char id[] = "A"; id[0] <= 'z'; id[0]++) {
        struct amqp_properties properties = {.message_id = bytes_of(id)};
        char place = place_of_properties("one", properties);
        reached |= 1U << (place - 'a');
        properties.correlation_id = bytes_of("unrelated");
        assert_int_equal(place_of_properties("other", properties), place);
    }
    assert_int_equal(reached, 7);
}

static void a_weight_is_a_positive_integer(void **state) {
    (void)state;
    given_shards("{}");
    struct binding_spec spec = {bytes_of("shards"), bytes_of("a"), .routing_key = bytes_of("1x")};
    assert_refused(vhost_bind(bare_vhost(), &spec, NULL, &refusal), AMQP_PRECONDITION_FAILED,
                   "The binding key must be an integer: <<\"1x\">>");
    spec.routing_key = bytes_of("0");
    assert_refused(vhost_bind(bare_vhost(), &spec, NULL, &refusal), AMQP_PRECONDITION_FAILED,
                   "The binding key must be greater than 0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BARE_TEST(topics_match_as_defined_while_bindings_come_and_go),
        BARE_TEST(a_pattern_of_many_hashes_is_matched_in_one_pass),
        BARE_TEST(a_direct_key_has_no_wildcards),
        BARE_TEST(cc_and_bcc_add_keys_but_no_second_copy),
        BARE_TEST(each_match_mode_weighs_headers_in_its_own_way),
        BARE_TEST(header_bindings_that_share_a_condition_stay_apart),
        BARE_TEST(an_alternate_is_tried_only_by_the_exchange_that_matched_nothing),
        BARE_TEST(a_long_ring_of_exchanges_routes_once_and_unravels),
        BARE_TEST(only_a_positive_number_delays),
        BARE_TEST(a_delay_holds_only_the_way_through_its_exchange),
        BARE_TEST(keys_spread_by_weight_and_a_new_queue_takes_only_its_share),
        BARE_TEST(keys_stay_where_earlier_releases_put_them),
        BARE_TEST(a_hashed_header_replaces_the_routing_key),
        BARE_TEST(a_hashed_property_replaces_the_routing_key),
        BARE_TEST(a_weight_is_a_positive_integer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
