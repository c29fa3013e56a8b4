#include "tools/wqctl/migrate/definitions.h"

#include "tools/common/terminal.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/request.h"

static bool has_text(const json_t *entry, const char *key, const char *text) {
    return strcmp(field_text(entry, key), text) == 0;
}

static bool may_enter(const json_t *file, const char *user, const char *vhost) {
    const json_t *permissions = field(file, "permissions");
    for (size_t i = 0; i < json_array_size(permissions); i++) {
        const json_t *permission = json_array_get(permissions, i);
        if (has_text(permission, "user", user) && has_text(permission, "vhost", vhost))
            return true;
    }
    return false;
}

static bool belongs_to(const json_t *file, const char *list, const json_t *entry,
                       const char *vhost) {
    if (strcmp(list, "users") == 0)
        return may_enter(file, field_text(entry, "name"), vhost);
    if (strcmp(list, "left_out") == 0 && *field_text(entry, "vhost") == '\0')
        return true;
    return has_text(entry, strcmp(list, "vhosts") == 0 ? "name" : "vhost", vhost);
}

static bool is_wanted(const struct peer *target, const json_t *file, const char *list,
                      const json_t *entry) {
    const char *vhost = call_text(&target->call, OPT_VHOST, NULL);
    /* A remark on what was left out names the user of a permission as it names a user. */
    bool is_user =
        strcmp(list, "users") == 0 ||
        word_is_among(bytes_of(field_text(entry, "list")), "users permissions topic_permissions");
    const char *user = field_text(entry, is_user ? "name" : "user");
    if (peer_made_user(user) || (vhost != NULL && !belongs_to(file, list, entry, vhost)))
        return false;
    if (strcmp(list, "global_parameters") == 0)
        return !has_text(entry, "name", "internal_cluster_id");
    if (target->user == NULL || strcmp(user, target->user) != 0)
        return true;
    /* Another password, or narrower permissions, would lock wqctl out halfway. */
    if (strcmp(list, "users") == 0)
        complain("user '%s' stays as it is at the target, as wqctl logs in with it", user);
    return false;
}

/* A vhost's own export would lack its users, so the whole one is cut down. */
static json_t *select_entries(const struct peer *target, json_t *file) {
    json_t *selection = json_copy(file), *entries, *entry;
    const char *list;
    json_object_foreach (file, list, entries) {
        if (!json_is_array(entries))
            continue;
        json_t *kept = json_array();
        size_t index;
        json_array_foreach (entries, index, entry) {
            if (is_wanted(target, file, list, entry))
                json_array_append(kept, entry);
        }
        json_object_set_new(selection, list, kept);
    }
    return selection;
}

static void tell_each(const json_t *entries, const char *verdict) {
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        complain("%s: %s", verdict,
                 json_is_string(entry) ? json_string_value(entry) : field_text(entry, "text"));
    }
}

static bool load(const struct peer *target, json_t *file) {
    const struct call *call = &target->call;
    bool dry_run = call_has(call, OPT_DRY_RUN);
    if (dry_run && !(target->is_wqd && request_can_try_definitions(call))) {
        complain("note: the target cannot try definitions without loading them");
        return true;
    }
    struct request request = request_new(call, "POST", "definitions");
    if (dry_run)
        request_add_parameter(&request, "dry-run", "true");
    /* A dry run goes on to its table, to report everything at once. */
    if (target->is_wqd && (dry_run || call_has(call, OPT_SKIP_UNSUPPORTED)))
        request_add_parameter(&request, "skip-unsupported", "true");
    request.body = json_incref(file);
    bool loaded = request_send(&request);
    const json_t *skipped = field(request.reply, "skipped");
    tell_each(field(request.reply, "warnings"), "warning");
    tell_each(skipped, "unsupported");
    json_object_set(file, "skipped", (json_t *)skipped);

    bool needs_flag =
        json_is_true(field(json_array_get(field(request.reply, "refusals"), 0), "unsupported")) ||
        (json_array_size(skipped) > 0 && !call_has(call, OPT_SKIP_UNSUPPORTED));
    if (!loaded)
        complain("the target refused the definitions, so no message has moved");
    if (needs_flag)
        complain("--skip-unsupported leaves out what wqd lacks, and moves the rest");
    request_free(&request);
    return loaded;
}

json_t *copy_definitions(const struct peer *source, const struct peer *target) {
    bool for_rabbitmq = source->is_wqd && !target->is_wqd;
    json_t *whole =
        request_get(&source->call, for_rabbitmq ? "definitions?for-rabbitmq=true" : "definitions");
    json_t *file = json_is_object(whole) ? select_entries(target, whole) : NULL;
    json_decref(whole);
    if (file == NULL)
        return NULL;
    tell_each(field(file, "left_out"), "note");
    json_object_del(file, "left_out");
    if (json_array_size(field(file, "vhosts")) == 0)
        complain("the source has no vhost '%s'", call_text(&source->call, OPT_VHOST, "/"));
    else if (load(target, file))
        return file;
    json_decref(file);
    return NULL;
}
