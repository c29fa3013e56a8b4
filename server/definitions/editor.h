/* Changes of users, permissions, policies, limits, parameters and vhosts, each logged with its
 * author. A call that leaves everything as it was logs nothing. */
#pragma once

#include "server/auth/auth.h"
#include "server/broker/topology/policy.h"

struct parameter_spec;

struct editor {
    struct topology *topology;
    struct auth *auth;
    struct amqp_bytes user; /* unless it is empty, gets every permission in a vhost that it makes */
    char author[512];       /* for the log, after "by" */
};

bool editor_put_user(const struct editor *editor, const struct user_spec *spec,
                     struct amqp_error *error);
bool editor_put_permission(const struct editor *editor, const struct permission_spec *spec,
                           struct amqp_error *error);
bool editor_put_policy(const struct editor *editor, struct vhost *vhost,
                       const struct policy_spec *spec, struct amqp_error *error);
bool editor_put_vhost(const struct editor *editor, const struct vhost_spec *spec,
                      struct amqp_error *error);
bool editor_put_topic_permission(const struct editor *editor,
                                 const struct topic_permission_spec *spec,
                                 struct amqp_error *error);
bool editor_put_parameter(const struct editor *editor, struct vhost *vhost,
                          const struct parameter_spec *spec, struct amqp_error *error);
bool editor_put_global_parameter(const struct editor *editor, struct amqp_bytes parameter,
                                 struct amqp_error *error);
/* These two replace all the limits. */
bool editor_set_vhost_limits(const struct editor *editor, struct vhost *vhost,
                             struct amqp_bytes limits, struct amqp_error *error);
bool editor_set_user_limits(const struct editor *editor, const struct user *user,
                            struct amqp_bytes limits, struct amqp_error *error);

/* These four return false if there is no such thing. */
bool editor_delete_global_parameter(const struct editor *editor, struct amqp_bytes name);
bool editor_delete_user(const struct editor *editor, struct amqp_bytes name);
bool editor_delete_permission(const struct editor *editor, struct amqp_bytes user,
                              struct amqp_bytes vhost);
bool editor_delete_policy(const struct editor *editor, struct vhost *vhost, enum policy_kind kind,
                          struct amqp_bytes name);
/* The filter names a user and a vhost. */
void editor_delete_topic_permissions(const struct editor *editor,
                                     const struct topic_permission_spec *filter);
/* Close its connections and channels first. */
void editor_delete_vhost(const struct editor *editor, struct vhost *vhost);
