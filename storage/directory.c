#include "storage/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "storage/damage.h"
#include "storage/file_names.h"
#include "storage/page_layout.h"

/* The first store's CURRENT has this name until the store is whole. That tells a creation that was
 * cut short from a store whose CURRENT has vanished. */
#define CURRENT_CREATING "CREATING"
#define CURRENT_NEXT CURRENT_FILE ".next"

enum { NAME_SIZE = 64, LOCK_RETRY_US = 5000, PRIVATE_DIRECTORY = 0700, PRIVATE_FILE = 0600 };

/* A broker that was killed holds its lock until the kernel has taken it apart. */
enum { DYING_BROKER_US = 2000 * 1000 };

/* The map costs only address space, of which ThreadSanitizer leaves little. */
#ifdef __SANITIZE_THREAD__
#define MAP_SIZE ((size_t)1 << 36)
#else
#define MAP_SIZE ((size_t)1 << 43)
#endif

struct name {
    char text[NAME_SIZE];
};

static struct name generation_name(uint64_t generation, const char *file) {
    struct name name;
    (void)snprintf(name.text, sizeof name.text, GENERATION_PREFIX "%" PRIu64 "%s", generation,
                   file);
    return name;
}

static bool fail_errno(struct store_error *error, const char *action,
                       const struct directory *directory, const char *name) {
    return store_fail(error, "cannot %s %s%s%s: %s", action, directory->path,
                      name[0] != '\0' ? "/" : "", name, strerror(errno));
}

static bool sync_name(const struct directory *directory, const char *name,
                      struct store_error *error) {
    if (directory->unsynced)
        return true;
    int fd = openat(directory->fd, name, O_RDONLY | O_CLOEXEC);
    bool synced = (fd >= 0 && fsync(fd) == 0) || fail_errno(error, "sync", directory, name);
    if (fd >= 0)
        close(fd);
    return synced;
}

static bool open_directory(struct directory *directory, const char *path,
                           struct store_error *error) {
    *directory = (struct directory){.fd = -1};
    if (strlen(path) >= sizeof directory->path)
        return store_fail(error, "the data directory's path is too long");
    memcpy(directory->path, path, strlen(path));
    directory->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory->fd >= 0 || fail_errno(error, "open data directory", directory, "");
}

/* Like mkdir -p, but each new directory is synced into its parent. */
static bool make_path(const char *path, struct store_error *error) {
    char partial[PATH_MAX];
    for (size_t end = 1; end <= strlen(path) && end < sizeof partial - 4; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        (void)snprintf(partial, sizeof partial, "%.*s", (int)end, path);
        if (access(partial, F_OK) == 0)
            continue;
        if (mkdir(partial, PRIVATE_DIRECTORY) != 0 && errno != EEXIST)
            return store_fail(error, "cannot create data directory %s: %s", path, strerror(errno));
        memcpy(partial + end, "/..", sizeof "/..");
        int parent = open(partial, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (parent >= 0) {
            (void)fsync(parent);
            close(parent);
        }
    }
    return true;
}

/* A broker holds the lock exclusively, and is awaited briefly. Readers share it, and are awaited
 * for as long as they take. */
static bool lock_exclusively(const struct directory *directory, struct store_error *error) {
    uint64_t until_us = clock_monotonic_us() + DYING_BROKER_US;
    for (bool first = true; flock(directory->fd, LOCK_EX | LOCK_NB) != 0; first = false) {
        if (errno != EWOULDBLOCK)
            return fail_errno(error, "lock data directory", directory, "");
        if (flock(directory->fd, LOCK_SH | LOCK_NB) == 0)
            flock(directory->fd, LOCK_UN);
        else if (clock_monotonic_us() >= until_us)
            return store_fail(error, "data directory %s is in use by another wqd", directory->path);
        if (first)
            log_debug("waiting for the lock of %s", directory->path);
        usleep(LOCK_RETRY_US);
    }
    return true;
}

bool directory_claim(struct directory *directory, const char *path, struct store_error *error) {
    directory->fd = -1;
    if (!make_path(path, error) || !open_directory(directory, path, error))
        return false;
    if (faccessat(directory->fd, ".", W_OK, AT_EACCESS) != 0)
        return fail_errno(error, "write to data directory", directory, "");
    return lock_exclusively(directory, error);
}

static bool has_entry(const char *path, const char *prefix) {
    DIR *listing = opendir(path);
    if (listing == NULL)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(listing)) != NULL;) {
        struct amqp_bytes name = bytes_of(entry->d_name);
        found = bytes_start_with(name, bytes_of(prefix)) && !bytes_are(name, ".") &&
                !bytes_are(name, "..") && !bytes_are(name, "lost+found");
    }
    closedir(listing);
    return found;
}

static bool check_empty(const char *path, struct store_error *error) {
    return !has_entry(path, "") || store_fail(error, "%s is not empty", path);
}

/* It looks before locking too, as the caller may hold this very directory's lock as a reader. */
bool directory_claim_empty(struct directory *directory, const char *path,
                           struct store_error *error) {
    directory->fd = -1;
    if (!check_empty(path, error) || !directory_claim(directory, path, error) ||
        !check_empty(path, error))
        return false;
    (void)fchmod(directory->fd, PRIVATE_DIRECTORY);
    return true;
}

bool directory_visit(struct directory *directory, const char *path, enum generation_mode *mode,
                     struct store_error *error) {
    if (!open_directory(directory, path, error))
        return false;
    bool locked = flock(directory->fd, LOCK_SH | LOCK_NB) == 0;
    *mode = locked ? GENERATION_READ_LOCKED : GENERATION_READ_LIVE;
    return true;
}

void directory_close(struct directory *directory) {
    if (directory->fd >= 0)
        close(directory->fd);
    directory->fd = -1;
}

static bool take_labelled(char **text, const char *label, uint64_t *number) {
    if (strncmp(*text, label, strlen(label)) != 0)
        return false;
    *number = strtoull(*text + strlen(label), text, 10);
    *text += strspn(*text, "\r\n");
    return *number > 0;
}

static bool read_current(const struct directory *directory, uint64_t *format, uint64_t *generation,
                         struct store_error *error) {
    *format = *generation = 0;
    int fd = openat(directory->fd, CURRENT_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return fail_errno(error, "read", directory, CURRENT_FILE);
    if (fd < 0)
        return directory_has_file(directory, CURRENT_CREATING) ||
               !has_entry(directory->path, GENERATION_PREFIX) ||
               store_fail(error, "%s holds a store, but its file CURRENT is missing",
                          directory->path);
    char content[2 * NAME_SIZE] = "";
    bool readable = read(fd, content, sizeof content - 1) >= 0;
    close(fd);
    char *next = content;
    if (readable && take_labelled(&next, "format ", format) && *format > STORE_FORMAT)
        return store_fail(error,
                          "the store in %s has format %" PRIu64 ", and this version reads up to "
                          "format %d: use a newer wqd",
                          directory->path, *format, STORE_FORMAT);
    if (*format == 0 || !take_labelled(&next, GENERATION_PREFIX, generation))
        return store_fail(error, "%s/CURRENT is damaged", directory->path);
    return true;
}

bool directory_current(const struct directory *directory, uint64_t *generation,
                       struct store_error *error) {
    uint64_t format;
    return read_current(directory, &format, generation, error);
}

/* The mode is for a directory that was made for us, as a volume or by mkdir. */
bool directory_begin_creation(const struct directory *directory, struct store_error *error) {
    (void)fchmod(directory->fd, PRIVATE_DIRECTORY);
    int fd = openat(directory->fd, CURRENT_CREATING, O_WRONLY | O_CREAT | O_CLOEXEC, PRIVATE_FILE);
    if (fd < 0)
        return fail_errno(error, "write to data directory", directory, "");
    close(fd);
    return true;
}

bool directory_prepare(const struct directory *directory, uint64_t generation,
                       struct store_error *error) {
    directory_remove_generation(directory, generation);
    struct name name = generation_name(generation, "");
    return mkdirat(directory->fd, name.text, PRIVATE_DIRECTORY) == 0 ||
           fail_errno(error, "create", directory, name.text);
}

static bool write_file(const struct directory *directory, const char *name, const char *line,
                       struct store_error *error) {
    int fd = openat(directory->fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, PRIVATE_FILE);
    bool written =
        (fd >= 0 && dprintf(fd, "%s\n", line) > 0) || fail_errno(error, "write", directory, name);
    if (fd >= 0)
        close(fd);
    return written && sync_name(directory, name, error);
}

static bool rename_file(const struct directory *directory, const char *from, const char *to,
                        struct store_error *error) {
    return (renameat(directory->fd, from, directory->fd, to) == 0 ||
            fail_errno(error, "replace", directory, to)) &&
           sync_name(directory, ".", error);
}

bool directory_switch(const struct directory *directory, uint64_t generation,
                      struct store_error *error) {
    const char *next =
        faccessat(directory->fd, CURRENT_FILE, F_OK, 0) == 0 ? CURRENT_NEXT : CURRENT_CREATING;
    struct name name = generation_name(generation, "");
    char content[2 * NAME_SIZE];
    (void)snprintf(content, sizeof content, "format %d\n%s", STORE_FORMAT, name.text);
    return write_file(directory, next, content, error) && sync_name(directory, name.text, error) &&
           sync_name(directory, ".", error) && rename_file(directory, next, CURRENT_FILE, error);
}

bool directory_has_file(const struct directory *directory, const char *name) {
    return faccessat(directory->fd, name, F_OK, 0) == 0;
}

bool directory_replace_file(const struct directory *directory, const char *name, const char *line,
                            struct store_error *error) {
    char next[NAME_SIZE];
    (void)snprintf(next, sizeof next, "%s.next", name);
    return write_file(directory, next, line, error) && rename_file(directory, next, name, error);
}

bool directory_remove_file(const struct directory *directory, const char *name,
                           struct store_error *error) {
    return (unlinkat(directory->fd, name, 0) == 0 ||
            fail_errno(error, "remove", directory, name)) &&
           sync_name(directory, ".", error);
}

bool directory_upgrade(const struct directory *directory, struct store_error *error) {
    uint64_t format, generation;
    if (!read_current(directory, &format, &generation, error))
        return false;
    if (generation == 0 || format == STORE_FORMAT)
        return true;
    log_info("upgrading the store in %s from format %" PRIu64
             " to %d, which an older wqd cannot open",
             directory->path, format, STORE_FORMAT);
    return directory_switch(directory, generation, error);
}

void directory_remove_generation(const struct directory *directory, uint64_t generation) {
    struct name data = generation_name(generation, "/" DATA_FILE);
    struct name lock = generation_name(generation, "/" LOCK_FILE);
    struct name folder = generation_name(generation, "");
    unlinkat(directory->fd, data.text, 0);
    unlinkat(directory->fd, lock.text, 0);
    unlinkat(directory->fd, folder.text, AT_REMOVEDIR);
}

void generation_data_path(const char *directory, uint64_t generation, char path[PATH_MAX]) {
    (void)snprintf(path, PATH_MAX, "%s/%s", directory,
                   generation_name(generation, "/" DATA_FILE).text);
}

static unsigned open_flags(const struct directory *directory, enum generation_mode mode) {
    if (mode == GENERATION_READ_LOCKED)
        return MDB_NOTLS | MDB_RDONLY | MDB_NOLOCK;
    if (mode == GENERATION_READ_LIVE)
        return MDB_NOTLS | MDB_RDONLY;
    return MDB_NOTLS | (directory->unsynced ? MDB_NOSYNC : 0U);
}

bool generation_exists(const struct directory *directory, uint64_t generation,
                       struct store_error *error) {
    struct name data = generation_name(generation, "/" DATA_FILE);
    struct stat status;
    if (fstatat(directory->fd, data.text, &status, 0) != 0 ? errno != ENOENT : status.st_size > 0)
        return true;
    return store_fail(error, "the store's data file %s/%s is missing or empty", directory->path,
                      data.text);
}

/* LMDB knows a reader by its process id. The first read locks that byte of the lock file until the
 * close, and fails if a process of another PID namespace has it. */
static bool take_reader_id(MDB_env *env) {
    MDB_txn *txn = NULL;
    int status = mdb_txn_begin(env, NULL, MDB_RDONLY, &txn);
    if (status == 0)
        mdb_txn_abort(txn);
    return status != EAGAIN;
}

/* A broker cuts down a generation that it has removed, but not while this lock is shared. */
static bool hold_data_file(MDB_env *env) {
    struct stat status;
    int fd;
    mdb_env_get_fd(env, &fd);
    return (flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK) && fstat(fd, &status) == 0 &&
           status.st_nlink > 0;
}

static bool join_readers(MDB_env *env, const char *path, enum generation_mode mode,
                         struct store_error *error) {
    if (mode == GENERATION_READ_LIVE && !hold_data_file(env))
        return store_fail(error, "a compaction has just replaced %s: try again", path);
    if (mode == GENERATION_READ_LOCKED || take_reader_id(env))
        return true;
    if (mode == GENERATION_READ_LIVE)
        return store_fail(error,
                          "a process in another container reads %s under the same process id: "
                          "try again",
                          path);
    log_warning("waiting for a process in another container, which reads %s under the same "
                "process id",
                path);
    while (!take_reader_id(env))
        usleep(LOCK_RETRY_US);
    return true;
}

static bool check_lmdb_version(struct store_error *error) {
    int major, minor, patch;
    const char *name = mdb_version(&major, &minor, &patch);
    return (major == LMDB_MAJOR && minor == LMDB_MINOR) ||
           store_fail(error, "this version needs LMDB %d.%d, and the library here is %s",
                      LMDB_MAJOR, LMDB_MINOR, name);
}

static MDB_env *map(const char *path, unsigned flags, struct store_error *error) {
    int result = ENOMEM;
    /* A limit on address space shows as ENOMEM, or under Valgrind as EINVAL. */
    for (size_t size = MAP_SIZE; (result == ENOMEM || result == EINVAL) && size >> 26; size /= 2) {
        MDB_env *env = NULL;
        result = mdb_env_create(&env);
        if (result == 0)
            result = mdb_env_set_assert(env, damage_on_assertion);
        if (result == 0)
            result = mdb_env_set_mapsize(env, size);
        if (result == 0)
            result = mdb_env_open(env, path, flags, PRIVATE_FILE);
        if (result == 0)
            return env;
        mdb_env_close(env);
    }
    store_fail(error, "cannot open the store in %s: %s%s", path, mdb_strerror(result),
               damage_advice(result));
    return NULL;
}

MDB_env *generation_open(const struct directory *directory, uint64_t generation,
                         enum generation_mode mode, struct store_error *error) {
    if (!check_lmdb_version(error) ||
        (mode != GENERATION_CREATE && !generation_exists(directory, generation, error)))
        return NULL;
    char path[PATH_MAX];
    struct name folder = generation_name(generation, "");
    (void)snprintf(path, sizeof path, "%s/%s", directory->path, folder.text);
    damage_guard_begin();
    MDB_env *env = map(path, open_flags(directory, mode), error);
    if (env != NULL && !join_readers(env, path, mode, error)) {
        mdb_env_close(env);
        env = NULL;
    }
    damage_guard_end();
    return env;
}

bool generation_copy(const struct directory *directory, uint64_t generation, MDB_env *source,
                     struct store_error *error) {
    if (!directory_prepare(directory, generation, error))
        return false;
    struct name data = generation_name(generation, "/" DATA_FILE);
    int fd = openat(directory->fd, data.text, O_WRONLY | O_CREAT | O_CLOEXEC, PRIVATE_FILE);
    if (fd < 0)
        return fail_errno(error, "create", directory, data.text);
    damage_guard_begin();
    int result = mdb_env_copyfd2(source, fd, MDB_CP_COMPACT);
    damage_guard_end();
    if (result == 0 && !directory->unsynced && fsync(fd) != 0)
        result = errno;
    close(fd);
    return result == 0 || store_fail(error, "cannot copy the store to %s/%s: %s%s", directory->path,
                                     data.text, mdb_strerror(result), damage_advice(result));
}
