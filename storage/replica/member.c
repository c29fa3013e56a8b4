#include "storage/replica/member.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "storage/directory.h"
#include "storage/file_names.h"

static json_t *id_to_json(uint64_t id) {
    return json_sprintf("%016" PRIx64, id);
}

static bool parse(json_t *object, struct member *member) {
    const char *node, *replica, *cluster, *founders[CLUSTER_SIZE];
    int had_etcd;
    if (json_unpack(object, "{ss ss ss s[sss] sb}", "node", &node, "replica", &replica, "cluster",
                    &cluster, "etcd_founders", &founders[0], &founders[1], &founders[2], "had_etcd",
                    &had_etcd) != 0)
        return false;
    snprintf(member->node, sizeof member->node, "%s", node);
    member->replica = strtoull(replica, NULL, 16);
    member->cluster = strtoull(cluster, NULL, 16);
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        member->founders[i] = strtoull(founders[i], NULL, 16);
    member->had_etcd = had_etcd;
    return member->replica != 0;
}

bool member_read(const struct directory *directory, struct member *member,
                 struct store_error *error) {
    *member = (struct member){0};
    int fd = openat(directory->fd, MEMBER_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || store_fail(error, "cannot read %s/" MEMBER_FILE ": %s",
                                             directory->path, strerror(errno));
    json_t *object = json_loadfd(fd, 0, NULL);
    close(fd);
    bool parsed = parse(object, member);
    json_decref(object);
    return parsed || store_fail(error, "%s/" MEMBER_FILE " is damaged", directory->path);
}

bool member_write(const struct directory *directory, const struct member *member,
                  struct store_error *error) {
    json_t *object =
        json_pack("{ss so so s[ooo] sb}", "node", member->node, "replica",
                  id_to_json(member->replica), "cluster", id_to_json(member->cluster),
                  "etcd_founders", id_to_json(member->founders[0]), id_to_json(member->founders[1]),
                  id_to_json(member->founders[2]), "had_etcd", member->had_etcd);
    char *text = json_dumps(object, JSON_INDENT(2));
    bool written = directory_replace_file(directory, MEMBER_FILE, text, error);
    free(text);
    json_decref(object);
    return written;
}
