#include "server/run/command.h"

#include <errno.h>
#include <event2/http.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As a shell reports them. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

__attribute__((format(printf, 2, 3))) static bool export(const char *name, const char *format,
                                                         ...) {
    char *value;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length < 0)
        return false;
    bool set = setenv(name, value, 1) == 0;
    free(value);
    return set;
}

static bool export_broker(const struct settings *settings, const struct listener *listeners) {
    bool amqps = listeners[LISTENER_AMQP].fd < 0, https = listeners[LISTENER_HTTP].fd < 0;
    const struct listener *amqp = &listeners[amqps ? LISTENER_AMQPS : LISTENER_AMQP];
    const struct listener *http = &listeners[https ? LISTENER_HTTPS : LISTENER_HTTP];
    const char *bare_host = amqp->host[0] == '[' ? amqp->address : amqp->host;
    char *user = evhttp_encode_uri(settings->default_user);
    char *password = evhttp_encode_uri(settings->default_password);
    char *vhost = evhttp_encode_uri(settings->default_vhost);
    char *data_dir = realpath(settings->data_dir, NULL);
    bool exported = user != NULL && password != NULL && vhost != NULL && data_dir != NULL &&
                    export("AMQP_URL", "%s://%s:%s@%s:%u/%s", amqps ? "amqps" : "amqp", user,
                           password, amqp->host, amqp->port, vhost) &&
                    export("AMQP_HOST", "%s", bare_host) && export("AMQP_PORT", "%u", amqp->port) &&
                    (http->fd < 0 ? unsetenv("WQD_URL") == 0
                                  : export("WQD_URL", "%s://%s:%s@%s:%u", https ? "https" : "http",
                                           user, password, http->host, http->port)) &&
                    export("WQD_DATA_DIR", "%s", data_dir);
    free(user);
    free(password);
    free(vhost);
    free(data_dir);
    return exported;
}

void command_exec(const struct settings *settings, const struct listener *listeners) {
    if (export_broker(settings, listeners))
        execvp(settings->command[0], settings->command);
    int cause = errno;
    log_refusal("cannot run %s: %s", settings->command[0], strerror(cause));
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}
