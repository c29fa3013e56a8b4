#include "storage/reader_id.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "storage/file_names.h"
#include "storage/view_internal.h"

/* A reader locks the byte of the lock file that has the number of its process. */
static bool is_own_byte_locked(const struct view *view) {
    char name[NAME_MAX];
    (void)snprintf(name, sizeof name, GENERATION_PREFIX "%" PRIu64 "/" LOCK_FILE, view->generation);
    int fd = openat(view->directory->fd, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct flock byte = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = getpid(), .l_len = 1};
    bool is_locked = fcntl(fd, F_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
    close(fd);
    return is_locked;
}

bool reader_id_is_taken(const char *directory) {
    struct store_error ignored;
    struct view *view = view_locate(directory, &ignored);
    bool is_taken = view != NULL && view->mode == GENERATION_READ_LIVE && is_own_byte_locked(view);
    view_close(view);
    return is_taken;
}
