/* storage/ reads and mends LMDB's pages itself, so it must refuse a library that it does not know.
 */
#include <lmdb.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "storage/directory.h"

#include <cmocka.h>

/* Takes the place of the library's. */
char *mdb_version(int *major, int *minor, int *patch) {
    static char name[] = "LMDB 1.0.0";
    *major = 1;
    *minor = *patch = 0;
    return name;
}

static void another_series_of_lmdb_is_refused(void **state) {
    (void)state;
    char path[] = "/tmp/wqd-version-XXXXXX";
    struct directory directory;
    struct store_error error;
    assert_true(mkdtemp(path) != NULL && directory_claim(&directory, path, &error) &&
                directory_prepare(&directory, 1, &error));
    MDB_env *env = generation_open(&directory, 1, GENERATION_CREATE, &error);
    bool opened = env != NULL;
    mdb_env_close(env);
    directory_remove_generation(&directory, 1);
    directory_close(&directory);
    rmdir(path);
    assert_false(opened);
    assert_non_null(strstr(error.text, "LMDB 1.0.0"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(another_series_of_lmdb_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
