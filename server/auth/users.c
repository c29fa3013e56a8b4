#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "protocol/table.h"
#include "server/auth/accounts.h"
#include "server/broker/topology/limits.h"

enum { TAGS_SIZE_MAX = 4096 };

unsigned roles_of_tags(struct amqp_bytes tags) {
    static const struct {
        const char *tag;
        unsigned roles;
    } grants[] = {
        {"management", ROLE_MANAGEMENT},
        {"policymaker", ROLE_MANAGEMENT | ROLE_POLICYMAKER},
        {"monitoring", ROLE_MANAGEMENT | ROLE_MONITORING},
        {"administrator",
         ROLE_MANAGEMENT | ROLE_POLICYMAKER | ROLE_MONITORING | ROLE_ADMINISTRATOR},
        {"impersonator", ROLE_IMPERSONATOR},
    };
    unsigned roles = 0;
    struct amqp_value tag;
    for (struct cursor cursor = cursor_over(tags); array_next(&cursor, &tag);)
        for (size_t i = 0; i < ARRAY_COUNT(grants); i++)
            if (bytes_are(tag.bytes, grants[i].tag))
                roles |= grants[i].roles;
    return roles;
}

static void set_tags(struct account *account, struct amqp_bytes tags) {
    struct amqp_bytes old = account->user.tags; /* `tags` may be these */
    account->user.tags = bytes_copy(tags);
    account->user.roles = roles_of_tags(tags);
    bytes_free(old);
}

static void set_hash(struct account *account, const struct password_hash *hash) {
    account->hash = *hash;
    account->hash_text = password_hash_encode(hash);
    account->user.password_hash = bytes_of(account->hash_text.base64);
    account->user.hashing_algorithm = password_hash_algorithm(hash);
}

static struct account *account_add(struct auth *auth, uint64_t id, struct amqp_bytes name) {
    struct account *account = must_calloc(1, sizeof *account);
    account->id = id;
    account->user.name = bytes_copy(name);
    set_hash(account, &(struct password_hash){0});
    name_index_add(&auth->accounts, &account->entry, account->user.name);
    return account;
}

static void account_remove(struct auth *auth, struct account *account) {
    name_index_remove(&auth->accounts, &account->entry);
    bytes_free(account->renewals);
    bytes_free(account->user.name);
    bytes_free(account->user.tags);
    bytes_free(account->user.limits);
    free(account);
}

void accounts_free(struct auth *auth) {
    for (struct account *account; (account = name_index_first(&auth->accounts)) != NULL;)
        account_remove(auth, account);
}

void account_store(struct auth *auth, const struct account *account) {
    struct buffer fields = {0};
    table_put_text(&fields, "name", account->user.name);
    table_put_text(&fields, "password_hash", account->user.password_hash);
    table_put_text(&fields, "hashing_algorithm", bytes_of(account->user.hashing_algorithm));
    table_put_array(&fields, "tags", account->user.tags);
    if (account->renewals.size > 0)
        table_put_table(&fields, "renewals", account->renewals);
    if (account->user.limits.size > 0)
        table_put_table(&fields, "limits", account->user.limits);
    broker_put_definition(
        auth->broker, &(struct definition){account->id, DEFINITION_USER, buffer_bytes(&fields)});
    buffer_free(&fields);
    auth->generation++;
}

void account_restore(struct auth *auth, const struct definition *definition) {
    struct amqp_bytes fields = definition->fields, name = table_text(fields, "name");
    if (auth_user_named(auth, name) != NULL)
        return;
    struct account *account = account_add(auth, definition->id, name);
    account->user.limits = bytes_copy(table_table(fields, "limits"));
    struct amqp_value tags;
    if (table_find(fields, "tags", &tags))
        set_tags(account, tags.bytes);
    struct password_hash hash;
    const char *fault = password_hash_decode(table_text(fields, "hashing_algorithm"),
                                             table_text(fields, "password_hash"), &hash);
    if (fault != NULL)
        log_warning("user '%.*s' cannot log in: %s", BYTES_ARGS(name), fault);
    set_hash(account, &hash);
    account->renewals = bytes_copy(table_table(fields, "renewals"));
}

void account_rehash(struct auth *auth, struct account *account, const struct password_hash *hash) {
    set_hash(account, hash);
    account_store(auth, account);
}

bool user_spec_check(const struct user_spec *spec, struct amqp_error *error) {
    if (spec->name.size == 0 || spec->name.size > NAME_SIZE_MAX)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "user name must have 1 to %d bytes, not %zu", NAME_SIZE_MAX,
                         spec->name.size);
    if (spec->tags.size > TAGS_SIZE_MAX || spec->password.size > PASSWORD_SIZE_MAX)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "invalid user '%.*s': a user has at most %d bytes of password and %d of "
                         "tags",
                         BYTES_ARGS(spec->name), PASSWORD_SIZE_MAX, TAGS_SIZE_MAX);
    struct password_hash hash;
    const char *fault = spec->form == PASSWORD_HASHED
                            ? password_hash_decode(spec->hashing_algorithm, spec->password, &hash)
                            : NULL;
    return fault == NULL || amqp_fail(error, AMQP_PRECONDITION_FAILED, "invalid user '%.*s': %s",
                                      BYTES_ARGS(spec->name), fault);
}

static void set_password(struct auth *auth, struct account *account, const struct user_spec *spec) {
    bool plain = spec->form == PASSWORD_PLAIN && spec->password.size > 0;
    struct password_hash hash = {0};
    if (plain)
        hash = password_hash_make(spec->password, ROUNDS_QUICK);
    else
        password_hash_decode(spec->hashing_algorithm, spec->password, &hash);
    if (password_hash_equal(&hash, &account->hash))
        return;
    set_hash(account, &hash);
    account->memory = (struct password_memory){0};
    bytes_free(account->renewals);
    account->renewals = (struct amqp_bytes){0};
    if (plain)
        logins_learn_password(auth, account, spec->password);
}

bool auth_put_user(struct auth *auth, const struct user_spec *spec, struct amqp_error *error) {
    if (!user_spec_check(spec, error))
        return false;
    struct account *account = name_index_find(&auth->accounts, spec->name);
    if (!auth_has_room(auth, account == NULL, 0, error))
        return false;
    if (account == NULL)
        account = account_add(auth, broker_new_id(auth->broker), spec->name);
    set_tags(account, spec->tags);
    if (spec->form != PASSWORD_KEPT)
        set_password(auth, account, spec);
    account_store(auth, account);
    return true;
}

bool auth_set_user_limits(struct auth *auth, struct amqp_bytes name, struct amqp_bytes limits,
                          struct amqp_error *error) {
    struct account *account = name_index_find(&auth->accounts, name);
    if (account == NULL)
        return amqp_fail(error, AMQP_NOT_FOUND, "no user '%.*s'", BYTES_ARGS(name));
    if (!limits_check(limits, USER_LIMIT_NAMES, error))
        return false;
    struct amqp_bytes old = account->user.limits;
    account->user.limits = bytes_copy(limits);
    bytes_free(old);
    account_store(auth, account);
    return true;
}

bool auth_delete_user(struct auth *auth, struct amqp_bytes name) {
    struct account *account = name_index_find(&auth->accounts, name);
    if (account == NULL)
        return false;
    permissions_delete_of_user(auth, account->user.name);
    broker_delete_definition(auth->broker, account->id);
    account_remove(auth, account);
    auth->generation++;
    return true;
}

const struct user *auth_user_named(struct auth *auth, struct amqp_bytes name) {
    const struct account *account = name_index_find(&auth->accounts, name);
    return account != NULL ? &account->user : NULL;
}

void auth_each_user(struct auth *auth, user_visitor *visit, void *context) {
    struct account *account;
    NAME_INDEX_FOREACH (account, &auth->accounts)
        visit(context, &account->user);
}

void auth_open_user_cursor(struct auth *auth, struct name_cursor *cursor) {
    name_cursor_open(cursor, &auth->accounts);
}

bool auth_visit_next_user(struct name_cursor *cursor, user_visitor *visit, void *context) {
    const struct account *account = name_cursor_take(cursor);
    if (account != NULL)
        visit(context, &account->user);
    return account != NULL;
}
