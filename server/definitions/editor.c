#include "server/definitions/editor.h"

#include "server/definitions/specs.h"

/* `deed` is NULL if nothing changed. */
static void log_change(const struct editor *editor, const char *what, struct amqp_bytes name,
                       const char *deed) {
    if (deed != NULL)
        log_info("%s '%.*s' %s by %s", what, BYTES_ARGS(name), deed, editor->author);
}

static void log_change_in(const struct editor *editor, const char *what, struct amqp_bytes name,
                          struct amqp_bytes vhost, const char *deed) {
    if (deed != NULL)
        log_info("%s '%.*s' in vhost '%.*s' %s by %s", what, BYTES_ARGS(name), BYTES_ARGS(vhost),
                 deed, editor->author);
}

static bool are_alike(struct amqp_bytes one, struct amqp_bytes other) {
    return value_equivalent((struct amqp_value){'F', one}, (struct amqp_value){'F', other});
}

static const char *policy_noun(enum policy_kind kind) {
    return kind == POLICY_OPERATOR ? "operator policy" : "policy";
}

/* Compares two tables from specs.h, of which the first may be empty, and frees them. */
static const char *deed_between(struct buffer *before, struct buffer *after) {
    bool existed = before->size > 0;
    bool same = are_alike(buffer_bytes(before), buffer_bytes(after));
    buffer_free(before);
    buffer_free(after);
    return !existed ? "created" : same ? NULL : "changed";
}

/* A plain password always counts as set: only a slow hash could tell whether it is the old one. */
bool editor_put_user(const struct editor *editor, const struct user_spec *spec,
                     struct amqp_error *error) {
    const struct user *old = auth_user_named(editor->auth, spec->name);
    bool existed = old != NULL;
    bool other_tags = existed && !bytes_equal(old->tags, spec->tags);
    struct amqp_bytes old_hash = bytes_copy(existed ? old->password_hash : bytes_of(""));
    bool done = auth_put_user(editor->auth, spec, error);
    if (done && !existed)
        log_change(editor, "user", spec->name, "created");
    if (done && other_tags)
        log_change(editor, "tags of user", spec->name, "changed");
    if (done && existed) {
        struct amqp_bytes hash = auth_user_named(editor->auth, spec->name)->password_hash;
        if (!bytes_equal(hash, old_hash))
            log_change(editor, "password of user", spec->name, hash.size > 0 ? "set" : "removed");
    }
    bytes_free(old_hash);
    return done;
}

bool editor_put_permission(const struct editor *editor, const struct permission_spec *spec,
                           struct amqp_error *error) {
    const struct permission_spec *old = auth_permission(editor->auth, spec->user, spec->vhost);
    struct buffer before = {0}, after = {0};
    if (old != NULL)
        write_permission(&before, old);
    write_permission(&after, spec);
    const char *deed = deed_between(&before, &after);
    if (!auth_put_permission(editor->auth, spec, error))
        return false;
    log_change_in(editor, "permission of", spec->user, spec->vhost, deed);
    return true;
}

bool editor_put_policy(const struct editor *editor, struct vhost *vhost,
                       const struct policy_spec *spec, struct amqp_error *error) {
    const struct policy_spec *old = vhost_policy_named(vhost, spec->kind, spec->name);
    struct buffer before = {0}, after = {0};
    if (old != NULL)
        write_policy(&before, old);
    write_policy(&after, spec);
    const char *deed = deed_between(&before, &after);
    if (!vhost_put_policy(vhost, spec, error))
        return false;
    log_change_in(editor, policy_noun(spec->kind), spec->name, vhost_name(vhost), deed);
    return true;
}

bool editor_put_vhost(const struct editor *editor, const struct vhost_spec *spec,
                      struct amqp_error *error) {
    const struct vhost *old = topology_vhost_named(editor->topology, spec->name);
    bool existed = old != NULL;
    struct buffer before = {0}, after = {0};
    if (existed)
        write_vhost(&before, vhost_spec(old));
    write_vhost(&after, spec);
    const char *deed = deed_between(&before, &after);
    const struct vhost *vhost = topology_put_vhost(editor->topology, spec, error);
    if (vhost == NULL)
        return false;
    log_change(editor, "vhost", vhost_name(vhost), deed);
    struct amqp_bytes all = bytes_of(".*");
    struct permission_spec permission = {editor->user, vhost_name(vhost), {all, all, all}};
    return existed || editor->user.size == 0 || editor_put_permission(editor, &permission, error);
}

bool editor_put_topic_permission(const struct editor *editor,
                                 const struct topic_permission_spec *spec,
                                 struct amqp_error *error) {
    const struct topic_permission_spec *old = auth_topic_permission(editor->auth, spec);
    struct buffer before = {0}, after = {0};
    if (old != NULL)
        write_topic_permission(&before, old);
    write_topic_permission(&after, spec);
    const char *deed = deed_between(&before, &after);
    if (!auth_put_topic_permission(editor->auth, spec, error))
        return false;
    log_change_in(editor, "topic permission of", spec->user, spec->vhost, deed);
    return true;
}

bool editor_put_parameter(const struct editor *editor, struct vhost *vhost,
                          const struct parameter_spec *spec, struct amqp_error *error) {
    return spec->is_policy ? editor_put_policy(editor, vhost, &spec->policy, error)
                           : editor_set_vhost_limits(editor, vhost, spec->limits, error);
}

bool editor_put_global_parameter(const struct editor *editor, struct amqp_bytes parameter,
                                 struct amqp_error *error) {
    struct amqp_bytes name = table_text(parameter, "name");
    struct amqp_bytes old = topology_parameter_named(editor->topology, name);
    if (are_alike(old, parameter))
        return true;
    if (!topology_put_parameter(editor->topology, parameter, error))
        return false;
    log_change(editor, "global parameter", name, old.size > 0 ? "changed" : "created");
    return true;
}

bool editor_set_vhost_limits(const struct editor *editor, struct vhost *vhost,
                             struct amqp_bytes limits, struct amqp_error *error) {
    struct vhost_spec spec = *vhost_spec(vhost);
    if (are_alike(spec.limits, limits))
        return true;
    spec.limits = limits;
    if (topology_put_vhost(editor->topology, &spec, error) == NULL)
        return false;
    log_change(editor, "limits of vhost", spec.name, "changed");
    return true;
}

bool editor_set_user_limits(const struct editor *editor, const struct user *user,
                            struct amqp_bytes limits, struct amqp_error *error) {
    if (are_alike(user->limits, limits))
        return true;
    if (!auth_set_user_limits(editor->auth, user->name, limits, error))
        return false;
    log_change(editor, "limits of user", user->name, "changed");
    return true;
}

bool editor_delete_global_parameter(const struct editor *editor, struct amqp_bytes name) {
    if (!topology_delete_parameter(editor->topology, name))
        return false;
    log_change(editor, "global parameter", name, "deleted");
    return true;
}

void editor_delete_topic_permissions(const struct editor *editor,
                                     const struct topic_permission_spec *filter) {
    if (auth_delete_topic_permissions(editor->auth, filter) > 0)
        log_change_in(editor, "topic permission of", filter->user, filter->vhost, "deleted");
}

bool editor_delete_user(const struct editor *editor, struct amqp_bytes name) {
    if (!auth_delete_user(editor->auth, name))
        return false;
    log_change(editor, "user", name, "deleted");
    return true;
}

bool editor_delete_permission(const struct editor *editor, struct amqp_bytes user,
                              struct amqp_bytes vhost) {
    if (!auth_delete_permission(editor->auth, user, vhost))
        return false;
    log_change_in(editor, "permission of", user, vhost, "deleted");
    return true;
}

bool editor_delete_policy(const struct editor *editor, struct vhost *vhost, enum policy_kind kind,
                          struct amqp_bytes name) {
    if (!vhost_delete_policy(vhost, kind, name))
        return false;
    log_change_in(editor, policy_noun(kind), name, vhost_name(vhost), "deleted");
    return true;
}

void editor_delete_vhost(const struct editor *editor, struct vhost *vhost) {
    log_change(editor, "vhost", vhost_name(vhost), "deleted");
    auth_delete_vhost(editor->auth, vhost);
}
