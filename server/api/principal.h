/* The principal: who sent a request, and what they may do.
 * A check that fails sets the request's error. */
#pragma once

#include "server/api/request.h"
#include "server/definitions/editor.h"

/* Whether a browser sent it on behalf of a page that is not ours. */
bool principal_is_another_site(const struct request *request);
/* Those of a Basic login, if the request has one. They lie in its pool. */
bool principal_basic_credentials(struct request *request, struct credentials *credentials);
bool principal_refuse_login(struct request *request);
/* Logs the principal in by the request's headers, and goes on with `step`. */
bool principal_identify(struct request *request, request_step *step);
/* The same by a password, whose bytes must last as long as the request. */
bool principal_log_in(struct request *request, struct amqp_bytes user, struct amqp_bytes password,
                      request_step *step);
/* The same by a renewal key. */
bool principal_renew(struct request *request, struct amqp_bytes user, struct amqp_bytes key,
                     request_step *step);

/* NULL if the request has none. */
const char *principal_token(const struct request *request);

bool principal_has_role(const struct request *request, unsigned role);
/* ROLE_MANAGEMENT, and `role` too unless it is 0. */
bool principal_check_role(struct request *request, unsigned role);
bool principal_may_enter(const struct request *request, struct amqp_bytes vhost);
/* Whether it may see that user's connections. */
bool principal_may_watch(const struct request *request, struct amqp_bytes user);
/* Permissions in the request's vhost. */
bool principal_check(struct request *request, enum access_kind kind, enum resource_kind resource,
                     struct amqp_bytes name);
/* The same in any vhost. It sets no error. */
bool principal_may_read(const struct request *request, struct amqp_bytes vhost,
                        enum resource_kind resource, struct amqp_bytes name);
bool principal_check_declare(struct request *request, enum resource_kind resource,
                             struct amqp_bytes name, struct amqp_bytes arguments);
bool principal_check_topic_binding(struct request *request, const struct binding_spec *binding);
bool principal_check_topic_publish(struct request *request, const struct message *message);
/* Sets `request->walk` to a walk over the vhost that the path names or, if it names none, over all
 * that the principal may see. */
void principal_start_walk(struct request *request, struct walk_plan plan);
/* Makes changes in the principal's name. */
struct editor principal_editor(struct request *request);
/* Logs who did `what` to the request's queue or exchange, and to how many messages. */
void principal_log_change(const struct request *request, const char *what, uint64_t count);
