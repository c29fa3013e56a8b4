#include "tests/unit/storage/harm.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/directory.h"

static int open_data(struct store_fixture *fixture, int flags) {
    char path[PATH_MAX];
    fixture_close(fixture);
    generation_data_path(fixture->directory, 1, path);
    int fd = open(path, flags);
    assert_true(fd >= 0);
    return fd;
}

struct buffer harm_read(struct store_fixture *fixture) {
    int fd = open_data(fixture, O_RDONLY);
    struct stat status;
    struct buffer file = {0};
    assert_int_equal(fstat(fd, &status), 0);
    size_t size = (size_t)status.st_size;
    assert_int_equal(read(fd, buffer_extend(&file, size), size), size);
    close(fd);
    return file;
}

void harm_write(struct store_fixture *fixture, struct amqp_bytes file) {
    int fd = open_data(fixture, O_WRONLY);
    assert_int_equal(write(fd, file.data, file.size), file.size);
    assert_int_equal(ftruncate(fd, (off_t)file.size), 0);
    close(fd);
}

uint64_t harm_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed >> 33;
}

void harm_scramble(uint8_t *bytes, size_t size, uint64_t *seed) {
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)harm_random(seed);
}

static void harm_at(struct store_fixture *fixture, struct amqp_bytes text, bool whole_page) {
    struct buffer file = harm_read(fixture);
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t harmed = 0;
    uint64_t seed = 1;
    for (uint8_t *at; (at = memmem(file.data, file.size, text.data, text.size)) != NULL; harmed++) {
        if (whole_page)
            harm_scramble(at - (size_t)(at - file.data) % page_size, page_size, &seed);
        else
            at[text.size / 2] ^= 1;
    }
    assert_true(harmed > 0);
    harm_write(fixture, buffer_bytes(&file));
    buffer_free(&file);
}

void harm_byte_at(struct store_fixture *fixture, const char *text) {
    harm_at(fixture, bytes_of(text), false);
}

void harm_page_at(struct store_fixture *fixture, struct amqp_bytes text) {
    harm_at(fixture, text, true);
}

struct tampering {
    struct directory directory;
    MDB_env *env;
    struct db db;
};

static void begin(struct tampering *tampering, struct store_fixture *fixture) {
    struct store_error error;
    fixture_close(fixture);
    assert_true(directory_claim(&tampering->directory, fixture->directory, &error));
    tampering->directory.unsynced = true;
    tampering->env = generation_open(&tampering->directory, 1, GENERATION_WRITE, &error);
    assert_true(db_begin(&tampering->db, tampering->env, true));
}

static void end(struct tampering *tampering) {
    assert_true(db_commit(&tampering->db));
    mdb_env_close(tampering->env);
    directory_close(&tampering->directory);
}

void harm_value(struct store_fixture *fixture, struct key key) {
    struct tampering tampering;
    struct amqp_bytes value = {0};
    begin(&tampering, fixture);
    assert_true(db_get(&tampering.db, &key, &value));
    value = bytes_copy(value);
    uint8_t *room = db_reserve(&tampering.db, &key, value.size);
    memcpy(room, value.data, value.size);
    room[value.size - 1] ^= 1;
    bytes_free(value);
    end(&tampering);
}

void harm_delete(struct store_fixture *fixture, struct key key) {
    struct tampering tampering;
    struct amqp_bytes value;
    begin(&tampering, fixture);
    assert_true(db_get(&tampering.db, &key, &value));
    db_delete(&tampering.db, &key);
    end(&tampering);
}

void harm_put_number(struct store_fixture *fixture, struct key key, uint64_t number) {
    struct tampering tampering;
    begin(&tampering, fixture);
    db_put_number(&tampering.db, &key, number);
    end(&tampering);
}
