/* Who sent a request, and what they may do. A check that fails sets the request's error. */
#pragma once

#include "server/http/request.h"

/* Whether a browser sent it on behalf of a page that is not ours. */
bool caller_is_another_site(const struct request *request);
/* The step that logs the caller in, and then goes on to the handler. */
bool caller_identify(struct request *request);

bool caller_has_role(const struct request *request, unsigned role);
/* ROLE_MANAGEMENT, and `role` too unless it is 0. */
bool caller_check_role(struct request *request, unsigned role);
bool caller_may_enter(const struct request *request, struct amqp_bytes vhost);
/* Whether it may see that user's connections. */
bool caller_may_watch(const struct request *request, struct amqp_bytes user);
/* Permissions in the request's vhost. */
bool caller_check(struct request *request, enum access_kind kind, enum resource_kind resource,
                  struct amqp_bytes name);
bool caller_check_declare(struct request *request, enum resource_kind resource,
                          struct amqp_bytes name, struct amqp_bytes arguments);
/* Visits the vhost that the path names or, if it names none, all that the caller may see. */
void caller_each_vhost(struct request *request, vhost_visitor *visit, void *context);
/* Gives the caller every permission in a vhost that it has just made. */
bool caller_take_vhost(struct request *request, struct amqp_bytes vhost);
/* Logs who did `what` to the request's queue, and to how many messages. */
void caller_log_change(const struct request *request, const char *what, uint64_t count);
