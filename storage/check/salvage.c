#include "storage/check/salvage.h"

#include "storage/check/salvage_internal.h"

enum { TARGET_GENERATION = 1, SCRATCH_GENERATION = 2 };

/* Nothing is synced before the end: until CURRENT is written, the directory is no store. */
static MDB_env *create_generation(struct directory directory, uint64_t generation,
                                  struct store_error *error) {
    directory.unsynced = true;
    if (!directory_prepare(&directory, generation, error))
        return NULL;
    return generation_open(&directory, generation, GENERATION_CREATE, error);
}

static bool fill(const struct snapshot *source, const struct directory *directory,
                 struct findings *findings, struct store_error *error) {
    MDB_env *scratch = create_generation(*directory, SCRATCH_GENERATION, error);
    MDB_env *target = scratch ? create_generation(*directory, TARGET_GENERATION, error) : NULL;
    bool filled = target != NULL;
    if (filled) {
        struct gathered gathered = {0};
        int status = salvage_gather(source, scratch, findings, &gathered);
        if (status == 0)
            status = salvage_rebuild(scratch, target, findings, &gathered);
        if (status == 0)
            status = mdb_env_sync(target, true);
        if (status != 0)
            filled = store_fail(error, "cannot write the store in %s: %s", directory->path,
                                mdb_strerror(status));
        else if (!gathered.has_records)
            filled = store_fail(error, "nothing in %s is readable", source->view->directory->path);
    }
    mdb_env_close(scratch);
    mdb_env_close(target);
    directory_remove_generation(directory, SCRATCH_GENERATION);
    if (!filled)
        directory_remove_generation(directory, TARGET_GENERATION);
    return filled;
}

bool store_salvage(const char *directory, const char *new_directory, struct findings *findings,
                   struct store_error *error) {
    struct snapshot source;
    struct directory target = {.fd = -1};
    bool made = snapshot_open(&source, directory, error) &&
                directory_claim_empty(&target, new_directory, error) &&
                fill(&source, &target, findings, error) &&
                directory_switch(&target, TARGET_GENERATION, error);
    directory_close(&target);
    snapshot_close(&source);
    return made;
}
