/* Users, logins and permissions. Call everything on the event thread; slow hashes run on a thread
 * of this folder's own. Changes join the broker's open batch: answer after a broker_sync.
 *
 * Wiring: auth_new; broker_open with auth_restore as `restore_access` and the auth as `context`;
 * auth_start; auth_collect whenever auth_wake_fd is readable; auth_free; broker_close. */
#pragma once

#include "server/broker/broker.h"
#include "server/broker/topology/vhost.h"
#include "server/settings/settings.h"

struct auth;

/* NULL, with errno set, if there is no descriptor left. `settings` outlives it. */
struct auth *auth_new(const struct settings *settings);
void auth_restore(void *auth, const struct definition *definition);
/* Gives a new store its first vhost and user, and creates those that the settings name. */
bool auth_start(struct auth *auth, struct broker *broker, struct amqp_error *error);
/* In place of auth_start, after a failover: creates nothing. */
void auth_resume(struct auth *auth, struct broker *broker);

/* Passwords that were found right, kept where they outlast this `struct auth`. Each comes with the
 * hash that it matched, so a changed password needs no forgetting. */
struct shared_passwords {
    bool (*has)(void *context, struct amqp_bytes hash_and_password);
    void (*add)(void *context, struct amqp_bytes hash_and_password);
    void *context;
};

/* Call it before auth_start or auth_resume. */
void auth_share_passwords(struct auth *auth, struct shared_passwords shared);
int auth_wake_fd(const struct auth *auth);
/* Calls the `done` of the logins that are decided. */
void auth_collect(struct auth *auth);
/* Cancel all logins first. May store a last hash, so the broker must be open. Accepts NULL. */
void auth_free(struct auth *auth);
/* Grows with every change of a user or a permission. */
uint64_t auth_generation(const struct auth *auth);
/* Fails with a text that names the limit if that many more would pass one. */
bool auth_has_room(const struct auth *auth, uint64_t more_users, uint64_t more_permissions,
                   struct amqp_error *error);

/* Users */

/* What a user's tags allow. Each of the first four includes those that RabbitMQ's does. */
enum user_role {
    ROLE_MANAGEMENT = 1,
    ROLE_POLICYMAKER = 2,
    ROLE_MONITORING = 4,
    ROLE_ADMINISTRATOR = 8,
    ROLE_IMPERSONATOR = 16, /* may publish with any `user_id` */
};

/* Lent until the next change of the generation: keep a copy of the name, not the pointer. */
struct user {
    struct amqp_bytes name;
    struct amqp_bytes tags;          /* an array of strings */
    struct amqp_bytes password_hash; /* base64; empty if no password logs in */
    const char *hashing_algorithm;
    unsigned roles;
    struct amqp_bytes limits; /* see topology/limits.h */
};

enum password_form {
    PASSWORD_KEPT,   /* as it is; a new user has none */
    PASSWORD_PLAIN,  /* the empty one never logs in */
    PASSWORD_HASHED, /* base64, as in a definitions file; empty for no password */
};

struct user_spec {
    struct amqp_bytes name;
    struct amqp_bytes tags; /* an array of strings */
    enum password_form form;
    struct amqp_bytes password;
    struct amqp_bytes hashing_algorithm; /* with PASSWORD_HASHED; empty means RabbitMQ's SHA-256 */
};

bool user_spec_check(const struct user_spec *spec, struct amqp_error *error);
/* Creates or changes the user, at once: a plain password's hash is made slow in the background. */
bool auth_put_user(struct auth *auth, const struct user_spec *spec, struct amqp_error *error);
/* Replaces them all. 404 if the user is missing. */
bool auth_set_user_limits(struct auth *auth, struct amqp_bytes name, struct amqp_bytes limits,
                          struct amqp_error *error);
/* Takes the user's permissions along. False if there is no such user. The caller closes the user's
 * connections, which until then are refused everything. */
bool auth_delete_user(struct auth *auth, struct amqp_bytes name);
/* NULL if there is none. */
const struct user *auth_user_named(struct auth *auth, struct amqp_bytes name);

typedef void user_visitor(void *context, const struct user *user);

void auth_each_user(struct auth *auth, user_visitor *visit, void *context);
/* The same over several turns. Each auth_visit_next_ function returns false at the end. */
struct name_cursor;
void auth_open_user_cursor(struct auth *auth, struct name_cursor *cursor);
bool auth_visit_next_user(struct name_cursor *cursor, user_visitor *visit, void *context);

/* Logins */

struct credentials {
    struct amqp_bytes user, password;
    struct amqp_bytes address; /* the peer's, without its port; floods are told apart by it */
    bool loopback;
    bool certified; /* a verified client certificate names the user, so no password is needed */
};

/* Embed one, zeroed but for `done`. */
struct login {
    /* Called from auth_collect, only after OUTCOME_LATER. `user` is NULL if it was refused. */
    void (*done)(struct login *login, const struct user *user);
    const struct user *user; /* after OUTCOME_DONE */
    const char *refusal;     /* why, for the log and never for the client; static */
    struct attempt *attempt; /* the auth's, while the login waits */
};

/* Whether it is guest, from where guest may not log in. */
bool auth_bars_guest(const struct settings *settings, const struct credentials *credentials);
/* Copies `credentials`. Most logins are decided at once, from memory. Logs nothing. */
enum outcome auth_login(struct auth *auth, struct login *login,
                        const struct credentials *credentials);
/* `done` will not be called. Harmless if the login is not waiting. */
void auth_cancel_login(struct auth *auth, struct login *login);

/* Permissions */

enum access_kind { ACCESS_CONFIGURE, ACCESS_WRITE, ACCESS_READ, ACCESS_KIND_COUNT };
enum resource_kind { RESOURCE_QUEUE, RESOURCE_EXCHANGE };

struct permission_spec {
    struct amqp_bytes user, vhost;
    struct amqp_bytes patterns[ACCESS_KIND_COUNT]; /* the empty pattern allows nothing */
};

/* Checks the patterns alone. */
bool permission_spec_check(const struct permission_spec *spec, struct amqp_error *error);
/* Creates or replaces it. 404 if the user or the vhost is missing. */
bool auth_put_permission(struct auth *auth, const struct permission_spec *spec,
                         struct amqp_error *error);
/* False if there is none. */
bool auth_delete_permission(struct auth *auth, struct amqp_bytes user, struct amqp_bytes vhost);
/* NULL if the user may not enter the vhost. */
const struct permission_spec *auth_permission(struct auth *auth, struct amqp_bytes user,
                                              struct amqp_bytes vhost);
/* vhost_delete, and the permissions for it go too. Close its connections first. */
void auth_delete_vhost(struct auth *auth, struct vhost *vhost);

typedef void permission_visitor(void *context, const struct permission_spec *permission);

void auth_each_permission(struct auth *auth, permission_visitor *visit, void *context);
void auth_open_permission_cursor(struct auth *auth, struct name_cursor *cursor);
bool auth_visit_next_permission(struct name_cursor *cursor, permission_visitor *visit,
                                void *context);

/* A user in a vhost. Set the first three, whose bytes are lent, and zero the rest. It holds nothing
 * to free, and notices changed permissions by itself, so a connection keeps one for life. */
struct access {
    struct auth *auth;
    struct amqp_bytes user, vhost;
    uint64_t generation;
    struct permission *permission;
};

/* For connection.open: NULL with 530 if the vhost is missing or closed to the user. */
struct vhost *access_enter(struct access *access, struct amqp_error *error);
/* 403 if it is refused. The empty exchange name counts as "amq.default". Cheap enough for every
 * publish: ".*" and the name last allowed need no matching. */
bool access_check(struct access *access, enum access_kind kind, enum resource_kind resource,
                  struct amqp_bytes name, struct amqp_error *error);
/* What a declare that is not passive needs: configure and, if `arguments` name a dead-letter or an
 * alternate exchange, read on the declared thing and write on that exchange. */
bool access_check_declare(struct access *access, enum resource_kind resource,
                          struct amqp_bytes name, struct amqp_bytes arguments,
                          struct amqp_error *error);

/* Topic permissions. A user who has none for an exchange may use any routing key there. */

/* The two patterns may hold {username} and {vhost}. As a filter, it selects by its three names, and
 * a name whose `data` is NULL selects all. */
struct topic_permission_spec {
    struct amqp_bytes user, vhost, exchange, write, read;
};

/* Checks the patterns alone. */
bool topic_permission_spec_check(const struct topic_permission_spec *spec,
                                 struct amqp_error *error);
/* Creates or replaces it. 404 if the user or the vhost is missing. */
bool auth_put_topic_permission(struct auth *auth, const struct topic_permission_spec *spec,
                               struct amqp_error *error);
/* The one with the same three names, or NULL. */
const struct topic_permission_spec *
auth_topic_permission(struct auth *auth, const struct topic_permission_spec *names);
/* Returns how many there were. */
size_t auth_delete_topic_permissions(struct auth *auth, const struct topic_permission_spec *filter);

typedef void topic_permission_visitor(void *context, const struct topic_permission_spec *spec);

void auth_each_topic_permission(struct auth *auth, const struct topic_permission_spec *filter,
                                topic_permission_visitor *visit, void *context);
void auth_open_topic_permission_cursor(struct auth *auth, struct name_cursor *cursor);
bool auth_visit_next_topic_permission(struct name_cursor *cursor,
                                      const struct topic_permission_spec *filter,
                                      topic_permission_visitor *visit, void *context);

/* Both give 403 if it is refused. The keys in the headers CC and BCC count as routing keys. */
bool access_check_topic_publish(const struct access *access, struct amqp_bytes exchange,
                                struct amqp_bytes routing_key, struct amqp_bytes headers,
                                struct amqp_error *error);
bool access_check_topic_binding(const struct access *access, struct amqp_bytes exchange,
                                struct amqp_bytes routing_key, struct amqp_error *error);
