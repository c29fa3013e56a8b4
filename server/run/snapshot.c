#include "server/run/snapshot.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "storage/file_names.h"

struct path {
    char text[PATH_MAX];
};

static struct path path_in(const struct snapshot *snapshot, const char *folder, const char *name) {
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s/%s", snapshot->data_dir, folder, name);
    return path;
}

/* CURRENT has two lines: the format, and the generation. */
static void read_current(struct snapshot *snapshot) {
    FILE *file = fopen(path_in(snapshot, ".", CURRENT_FILE).text, "re");
    if (file == NULL)
        return;
    if (fscanf(file, "%63[^\n] %255[^./\r\n]", snapshot->format, snapshot->generation) != 2)
        snapshot->generation[0] = '\0';
    fclose(file);
}

/* Skips the unwritten space that the store holds in reserve. */
static bool copy_data(int from, int to) {
    off_t next = 0;
    while ((next = lseek(from, next, SEEK_DATA)) >= 0) {
        off_t target = next;
        size_t size = (size_t)(lseek(from, next, SEEK_HOLE) - next);
        if (copy_file_range(from, &next, to, &target, size, 0) <= 0)
            return false;
    }
    return errno == ENXIO && ftruncate(to, lseek(from, 0, SEEK_END)) == 0;
}

void snapshot_take(struct snapshot *snapshot, const char *data_dir) {
    *snapshot = (struct snapshot){.data_dir = data_dir, .copy = -1};
    read_current(snapshot);
    if (snapshot->generation[0] == '\0')
        return;
    struct path copy = path_in(snapshot, ".", ".snapshot-XXXXXX");
    int data = open(path_in(snapshot, snapshot->generation, DATA_FILE).text, O_RDONLY | O_CLOEXEC);
    if (data >= 0)
        snapshot->copy = mkostemp(copy.text, O_CLOEXEC);
    if (snapshot->copy < 0 || unlink(copy.text) != 0 || !copy_data(data, snapshot->copy)) {
        snapshot->failure = errno;
        if (snapshot->copy >= 0)
            close(snapshot->copy);
    }
    if (data >= 0)
        close(data);
}

static bool removed(struct path path) {
    return remove(path.text) == 0 || errno == ENOENT;
}

static bool remove_generation(const struct snapshot *snapshot, const char *generation) {
    return removed(path_in(snapshot, generation, DATA_FILE)) &&
           removed(path_in(snapshot, generation, LOCK_FILE)) &&
           removed(path_in(snapshot, ".", generation));
}

/* A compaction that was cut short leaves more than one. */
static bool remove_other_generations(const struct snapshot *snapshot) {
    DIR *listing = opendir(snapshot->data_dir);
    if (listing == NULL)
        return false;
    bool all_removed = true;
    for (const struct dirent *entry; all_removed && (entry = readdir(listing)) != NULL;) {
        if (fnmatch(GENERATION_PREFIX "[0-9]*", entry->d_name, 0) == 0 &&
            strcmp(entry->d_name, snapshot->generation) != 0)
            all_removed = remove_generation(snapshot, entry->d_name);
    }
    closedir(listing);
    return all_removed;
}

static bool write_data(const struct snapshot *snapshot, int fd) {
    return copy_data(snapshot->copy, fd);
}

static bool write_current(const struct snapshot *snapshot, int fd) {
    return dprintf(fd, "%s\n%s\n", snapshot->format, snapshot->generation) > 0;
}

/* Whole or not at all, so a failure leaves a store that opens. */
static bool replace_file(const struct snapshot *snapshot, struct path path,
                         bool write_content(const struct snapshot *, int fd)) {
    struct path draft = path_in(snapshot, ".", ".snapshot-XXXXXX");
    int fd = mkostemp(draft.text, O_CLOEXEC);
    if (fd < 0)
        return false;
    bool replaced =
        write_content(snapshot, fd) && fsync(fd) == 0 && rename(draft.text, path.text) == 0;
    if (!replaced)
        unlink(draft.text);
    close(fd);
    return replaced;
}

static bool put_back(const struct snapshot *snapshot) {
    const char *generation = snapshot->generation;
    struct path current = path_in(snapshot, ".", CURRENT_FILE);
    if (generation[0] == '\0')
        return removed(current);
    return (mkdir(path_in(snapshot, ".", generation).text, 0700) == 0 || errno == EEXIST) &&
           removed(path_in(snapshot, generation, LOCK_FILE)) &&
           replace_file(snapshot, path_in(snapshot, generation, DATA_FILE), write_data) &&
           replace_file(snapshot, current, write_current);
}

bool snapshot_restore(const struct snapshot *snapshot) {
    if (snapshot->failure == 0 && put_back(snapshot) && remove_other_generations(snapshot))
        return true;
    log_error("cannot reset the store in %s: %s", snapshot->data_dir,
              strerror(snapshot->failure != 0 ? snapshot->failure : errno));
    return false;
}
