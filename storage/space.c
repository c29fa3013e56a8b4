#include "storage/space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    ROOM_MIN = 1 << 20,
    STEP_MIN = 1 << 16,
    /* With less than this free, a short write, which LMDB calls EIO, is put down to a full disk. */
    NEARLY_FULL = 1 << 20,
};

static uint64_t file_size(MDB_env *env) {
    MDB_envinfo info;
    MDB_stat stat;
    mdb_env_info(env, &info);
    mdb_env_stat(env, &stat);
    return ((uint64_t)info.me_last_pgno + 1) * stat.ms_psize;
}

void space_init(struct space *space, MDB_env *env, uint64_t reserve) {
    *space = (struct space){.env = env, .reserve = reserve, .file_size = file_size(env)};
    mdb_env_get_fd(env, &space->fd);
}

uint64_t space_free(const struct space *space) {
    struct statvfs status;
    return fstatvfs(space->fd, &status) == 0 ? (uint64_t)status.f_bavail * status.f_frsize : 0;
}

static bool extend(struct space *space, uint64_t size) {
    if (fallocate(space->fd, FALLOC_FL_KEEP_SIZE, (off_t)space->held, (off_t)size) == 0)
        return true;
    /* Where space cannot be held, its being free has to do. */
    return errno == EOPNOTSUPP && space_free(space) + space->file_size >= space->held + size;
}

struct disk_usage space_hold(struct space *space, uint64_t live, uint64_t wanted) {
    /* A file that grows has no free page to give, perhaps because a reader pins them. */
    uint64_t size = file_size(space->env);
    uint64_t used = size > space->file_size ? size : live;
    space->file_size = size;
    if (space->held < size)
        space->held = size;

    uint64_t floor = used + space->reserve;
    uint64_t needed = floor + ROOM_MIN + wanted;
    if (space->held < needed) {
        uint64_t goal = needed + ROOM_MIN + wanted;
        for (uint64_t step = goal - space->held; space->held < goal && step >= STEP_MIN;) {
            if (extend(space, step))
                space->held += step;
            else
                step /= 2;
        }
    }
    return (struct disk_usage){
        .file = size,
        .live = live,
        .free = space_free(space),
        .spare = space->held > used ? space->held - used : 0,
        .room = space->held > floor ? space->held - floor : 0,
        .exhausted = space->held < needed,
    };
}

void space_release(struct space *space) {
    struct stat status;
    if (fstat(space->fd, &status) == 0 && ftruncate(space->fd, status.st_size) == 0)
        space->held = 0;
}

bool space_ran_out(const struct space *space, int status) {
    return status == ENOSPC || status == EDQUOT || status == EFBIG || status == MDB_MAP_FULL ||
           (status == EIO && space_free(space) < NEARLY_FULL);
}
