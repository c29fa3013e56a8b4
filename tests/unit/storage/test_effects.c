#include "storage/replica/effects.h"
#include "storage/store_internal.h"
#include "storage/writer.h"
#include "tests/unit/storage/store_fixture.h"

static void the_delete_of_a_key_that_was_never_here_is_listed_for_the_journal(void **state) {
    struct store_fixture *fixture = *state;
    struct key key = key_id(AREA_DEFINITION, UINT64_MAX);
    struct buffer effects = {0};
    struct buffer touched = {0};
    struct db db;
    db_begin(&db, store_writer(fixture->store)->env, true);
    assert_false(effects_put_current(&effects, &db, key_bytes(&key), &(struct item){0}));
    db.touched = &touched;
    effects_apply(&db, buffer_bytes(&effects));
    db_abort(&db);
    struct cursor keys = cursor_over(buffer_bytes(&touched));
    assert_true(bytes_equal(take_short_string(&keys), key_bytes(&key)));
    buffer_free(&effects);
    buffer_free(&touched);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_delete_of_a_key_that_was_never_here_is_listed_for_the_journal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
