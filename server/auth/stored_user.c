#include "server/auth/stored_user.h"

#include "protocol/table.h"
#include "server/auth/accounts.h"

struct search {
    struct amqp_bytes name;
    struct stored_user *user;
    bool found;
};

static bool visit(void *context, const struct definition *definition) {
    struct search *search = context;
    struct amqp_bytes fields = definition->fields;
    if (definition->kind != DEFINITION_USER ||
        !bytes_equal(table_text(fields, "name"), search->name))
        return true;
    struct amqp_value tags;
    search->user->roles = table_find(fields, "tags", &tags) ? roles_of_tags(tags.bytes) : 0;
    search->found =
        password_hash_decode(table_text(fields, "hashing_algorithm"),
                             table_text(fields, "password_hash"), &search->user->hash) == NULL;
    return false;
}

bool stored_user_find(struct view *view, struct amqp_bytes name, struct stored_user *user) {
    struct search search = {name, user, false};
    view_definitions(view, 0, visit, &search);
    return search.found;
}
