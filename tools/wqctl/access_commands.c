#include <stdlib.h>

#include "tools/common/terminal.h"
#include "tools/wqctl/compact.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/input.h"
#include "tools/wqctl/request.h"

#define USER_ROUTE "users/$1"
#define TOPIC_ROUTE "topic-permissions/$V/$1"
#define PASSWORD_HELP                                                                              \
    "With PASSWORD left out, it is the first line of standard input, which keeps it out of the "   \
    "list of processes."

/* Sends the request with the password, and frees it. */
static int finish_with_password(struct request *request) {
    const char *password = request->call->arguments[1];
    struct buffer input = {0};
    if (password == NULL && input_read(NULL, &input)) {
        put_u8(&input, '\0');
        input.data[strcspn((const char *)input.data, "\r\n")] = '\0';
        password = (const char *)input.data;
    }
    bool given = password != NULL && *password != '\0';
    request_set_text(request, "password", password);
    buffer_free(&input);
    if (given)
        return request_finish(request);
    request_free(request);
    return complain_of_usage("the password is empty");
}

/* Any word may be a tag, so a misspelt one would lock its user out with no sign. */
static void set_tags(struct request *request, const char *tags) {
    static const char *const known[] = {"administrator", "monitoring",   "policymaker",
                                        "management",    "impersonator", NULL};
    for (const char *at = tags + strspn(tags, ", "); *at != '\0'; at += strspn(at, ", ")) {
        struct amqp_bytes tag = {(const uint8_t *)at, strcspn(at, ", ")};
        const char *const *other = known;
        while (*other != NULL && !bytes_equal(tag, bytes_of(*other)))
            other++;
        if (*other == NULL)
            complain("warning: the tag '%.*s' grants nothing", BYTES_ARGS(tag));
        at += tag.size;
    }
    request_set_text(request, "tags", tags);
}

static int add_user(const struct call *call) {
    struct request existing = request_new(call, "GET", USER_ROUTE);
    bool answered = request_probe(&existing);
    bool exists = field(existing.reply, "name") != NULL;
    request_free(&existing);
    if (exists)
        complain("user '%s' exists; `user password` and `user tags` change it", call->arguments[0]);
    if (!answered || exists)
        return EXIT_FAILURE;

    struct request request = request_of_command(call);
    set_tags(&request, call_text(call, OPT_TAGS, ""));
    return finish_with_password(&request);
}

/* The API replaces a user as a whole, so a change starts from what is there. */
static int change_password(const struct call *call) {
    json_t *user = request_get(call, USER_ROUTE);
    if (user == NULL)
        return EXIT_FAILURE;
    struct request request = request_of_command(call);
    request_set(&request, "tags", json_incref(field(user, "tags")));
    json_decref(user);
    return finish_with_password(&request);
}

static int change_tags(const struct call *call) {
    struct request request = request_of_command(call);
    request.body = request_get(call, USER_ROUTE);
    if (request.body == NULL) {
        request_free(&request);
        return EXIT_FAILURE;
    }
    set_tags(&request, call->arguments[1]);
    return request_finish(&request);
}

static int add_vhost(const struct call *call) {
    struct request request = request_of_command(call);
    request_set_text(&request, "default_queue_type", call_text(call, OPT_DEFAULT_QUEUE_TYPE, NULL));
    return request_finish(&request);
}

static int set_permission(const struct call *call) {
    struct request request = request_of_command(call);
    request_set_text(&request, "configure", call->arguments[1]);
    request_set_text(&request, "write", call->arguments[2]);
    request_set_text(&request, "read", call->arguments[3]);
    return request_finish(&request);
}

static int set_topic_permission(const struct call *call) {
    struct request request = request_of_command(call);
    request_set_text(&request, "exchange", call->arguments[1]);
    request_set_text(&request, "write", call->arguments[2]);
    request_set_text(&request, "read", call->arguments[3]);
    return request_finish(&request);
}

/* The API reports success for an exchange that has no such permission, so it is looked up first. */
static int delete_topic_permission(const struct call *call) {
    const char *route = call->arguments[1] != NULL ? TOPIC_ROUTE "/$2" : TOPIC_ROUTE;
    json_t *existing = request_get(call, route);
    if (existing == NULL)
        return EXIT_FAILURE;
    json_decref(existing);
    struct request request = request_new(call, "DELETE", route);
    return request_finish(&request);
}

static int close_connection(const struct call *call) {
    const char *reason = call_text(call, OPT_REASON, "closed with wqctl");
    if (strpbrk(reason, "\r\n") != NULL)
        return complain_of_usage("--reason must be one line");
    char header[256];
    snprintf(header, sizeof header, "X-Reason: %s", reason);
    struct request request = request_of_command(call);
    request.exchange.header = header;
    return request_finish(&request);
}

const struct command access_commands[] = {
    {"connection close", "CONNECTION", "Close a connection; what it holds is requeued",
     .details = "CONNECTION is the name that `wqctl connections` shows, the address of a message's "
                "holder, or the name that the client gave itself.",
     .options = OPTION(REASON), .run = close_connection, .method = "DELETE",
     .route = "connections/$1"},
    {"compact", "", "Shrink the store's file to what is in use, while the broker serves",
     .details = "It needs free disk for a copy of what is in use. In a cluster it compacts the "
                "node that it calls. It goes on if wqctl is interrupted.",
     .options = OPTION(JSON), .run = run_compact, .method = "POST", .route = "compaction"},
    {"user add", "USER [PASSWORD]", "Add a user, who needs a permission to do anything",
     .details = PASSWORD_HELP, .options = OPTION(TAGS), .run = add_user, .method = "PUT",
     .route = USER_ROUTE},
    {"user password", "USER [PASSWORD]", "Change a user's password", .details = PASSWORD_HELP,
     .run = change_password, .method = "PUT", .route = USER_ROUTE},
    {"user tags", "USER TAGS", "Replace a user's tags, which are given with commas",
     .run = change_tags, .method = "PUT", .route = USER_ROUTE},
    {"user delete", "USER", "Delete a user", .run = run_route, .method = "DELETE",
     .route = USER_ROUTE},
    {"vhost add", "VHOST", "Add a vhost", .options = OPTION(DEFAULT_QUEUE_TYPE), .run = add_vhost,
     .method = "PUT", .route = "vhosts/$1"},
    {"vhost delete", "VHOST", "Delete a vhost with everything in it", .run = run_route,
     .method = "DELETE", .route = "vhosts/$1"},
    {"permission set", "USER CONFIGURE WRITE READ", "Let a user into a vhost",
     .details =
         "Each of the three is a regular expression for names: '.*' allows all, and '' none.",
     .options = OPTION(VHOST), .run = set_permission, .method = "PUT",
     .route = "permissions/$V/$1"},
    {"permission delete", "USER", "Shut a user out of a vhost", .options = OPTION(VHOST),
     .run = run_route, .method = "DELETE", .route = "permissions/$V/$1"},
    {"topic-permission set", "USER EXCHANGE WRITE READ",
     "Restrict a user's routing keys at a topic exchange",
     .details = "WRITE is a regular expression for the keys that the user may publish with, and "
                "READ one for those that it may bind with.",
     .options = OPTION(VHOST), .run = set_topic_permission, .method = "PUT", .route = TOPIC_ROUTE},
    {"topic-permission delete", "USER [EXCHANGE]", "Lift that restriction, at one exchange or all",
     .options = OPTION(VHOST), .run = delete_topic_permission},
    {0},
};
