#include "storage/check/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE_SIZE_MIN = 4096, PAGE_SIZE_MAX = 32768, PIN_ATTEMPTS = 5000, PIN_RETRY_US = 2000 };

#define FILE_SIZE_MAX ((uint64_t)1 << 43)

/* The flags of the free tree are the environment's too, so only those that order keys count. */
static bool read_meta(const struct snapshot *snapshot, size_t number, struct meta_page *meta) {
    enum { ORDER_FLAGS = 0x7e };
    return pread(snapshot->fd, meta, sizeof *meta, (off_t)(number * snapshot->page_size)) ==
               sizeof *meta &&
           meta->header.flags == PAGE_META && meta->magic == LMDB_MAGIC &&
           meta->version == LMDB_DATA_VERSION && meta->free_tree.page_size == snapshot->page_size &&
           (meta->free_tree.flags & ORDER_FLAGS) == MDB_INTEGERKEY && meta->main_tree.flags == 0 &&
           meta->last_page > 0 && meta->last_page < FILE_SIZE_MAX / snapshot->page_size &&
           (meta->transaction % META_PAGES == number || meta->transaction == 0);
}

static bool read_newest_meta(struct snapshot *snapshot) {
    snapshot->damaged_headers = 0;
    bool found = false;
    for (size_t number = 0; number < META_PAGES; number++) {
        struct meta_page meta;
        if (!read_meta(snapshot, number, &meta)) {
            snapshot->damaged_headers++;
        } else if (!found || meta.transaction > snapshot->meta.transaction) {
            snapshot->meta = meta;
            found = true;
        }
    }
    return found;
}

static void find_meta(struct snapshot *snapshot) {
    for (snapshot->page_size = PAGE_SIZE_MIN; snapshot->page_size <= PAGE_SIZE_MAX;
         snapshot->page_size *= 2)
        if (read_newest_meta(snapshot))
            return;
    size_t native = (size_t)sysconf(_SC_PAGESIZE);
    snapshot->page_size = native < PAGE_SIZE_MAX ? native : PAGE_SIZE_MAX;
    snapshot->meta = (struct meta_page){.free_tree.root = NO_PAGE, .main_tree.root = NO_PAGE};
}

/* A transaction pins the newest snapshot. Its header is rewritten two commits later, so it is
 * known to be whole only if it was read before the next commit ended. While a header is being
 * synced it is in the file but cannot be pinned, and that lasts as long as the disk takes. */
static bool pin(struct snapshot *snapshot, struct store_error *error) {
    struct view *view = snapshot->view;
    for (int attempt = 0; attempt < PIN_ATTEMPTS && db_begin(&view->db, view->env, false);
         attempt++) {
        find_meta(snapshot);
        MDB_envinfo info;
        mdb_env_info(view->env, &info);
        if (snapshot->meta.transaction == mdb_txn_id(view->db.txn) &&
            snapshot->meta.transaction == info.me_last_txnid)
            return true;
        db_abort(&view->db);
        usleep(PIN_RETRY_US);
    }
    return store_fail(
        error, "cannot read the store in %s while its broker runs: %s", view->directory->path,
        view->db.status != 0 ? mdb_strerror(view->db.status) : "it never stood still");
}

bool snapshot_open(struct snapshot *snapshot, const char *directory, struct store_error *error) {
    *snapshot = (struct snapshot){.view = view_locate(directory, error), .fd = -1};
    struct view *view = snapshot->view;
    if (view == NULL)
        return false;
    if (view->mode == GENERATION_READ_LIVE) {
        if (!view_map(view, error))
            return false;
        mdb_env_get_fd(view->env, &snapshot->fd);
        snapshot->fd = fcntl(snapshot->fd, F_DUPFD_CLOEXEC, 0);
    } else {
        if (!generation_exists(view->directory, view->generation, error))
            return false;
        char path[PATH_MAX];
        generation_data_path(directory, view->generation, path);
        snapshot->fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    if (snapshot->fd < 0)
        return store_fail(error, "cannot open the store in %s: %s", directory, strerror(errno));
    if (view->env == NULL)
        find_meta(snapshot);
    else if (!pin(snapshot, error))
        return false;
    struct stat status;
    snapshot->file_size = fstat(snapshot->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    return true;
}

void snapshot_close(struct snapshot *snapshot) {
    if (snapshot->fd >= 0)
        close(snapshot->fd);
    view_close(snapshot->view);
}

struct view *snapshot_view(struct snapshot *snapshot, struct store_error *error) {
    struct view *view = snapshot->view;
    if (view->env != NULL)
        view_read_meta(view);
    else if (view_map(view, error))
        view_begin(view, view->env);
    return view->env != NULL ? view : NULL;
}
