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
    const struct listener *amqp = &listeners[LISTENER_AMQP];
    const struct listener *http = &listeners[LISTENER_HTTP];
    const char *bare_host = amqp->host[0] == '[' ? settings->bind : amqp->host;
    char *user = evhttp_encode_uri(settings->default_user);
    char *password = evhttp_encode_uri(settings->default_password);
    char *vhost = evhttp_encode_uri(settings->default_vhost);
    char *data_dir = realpath(settings->data_dir, NULL);
    bool exported =
        user != NULL && password != NULL && vhost != NULL && data_dir != NULL &&
        export("AMQP_URL", "amqp://%s:%s@%s:%u/%s", user, password, amqp->host, amqp->port,
               vhost) &&
        export("AMQP_HOST", "%s", bare_host) && export("AMQP_PORT", "%u", amqp->port) &&
        export("WQD_URL", "http://%s:%s@%s:%u", user, password, http->host, http->port) &&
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
