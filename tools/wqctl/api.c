#include "tools/wqctl/api.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"

#define SOCKET_NAME "wqd.sock"

enum { CONNECT_TIMEOUT_S = 10, PROBE_INTERVAL_US = 1000 * 1000 };

struct api {
    CURL *curl;
    struct amqp_bytes base;  /* the URL before /api/, without a login */
    struct amqp_bytes place; /* what a message calls the broker */
    int directory;           /* or -1 */
    char error[CURL_ERROR_SIZE];

    /* Fetches the page on a second connection, to tell a busy broker from a frozen one. */
    CURL *probe;
    curl_off_t transferred; /* by the current exchange */
    uint64_t heard_us;
};

static size_t collect(char *data, size_t size, size_t count, void *reply) {
    put_bytes(reply, (struct amqp_bytes){(const uint8_t *)data, size * count});
    return size * count;
}

static struct api *api_new(const char *base, const char *place) {
    struct api *api = must_calloc(1, sizeof *api);
    struct amqp_bytes trimmed = bytes_of(base);
    while (trimmed.size > 0 && base[trimmed.size - 1] == '/')
        trimmed.size--;
    api->base = bytes_copy(trimmed);
    api->place = bytes_copy(place != NULL ? bytes_of(place) : trimmed);
    api->directory = -1;
    api->curl = curl_easy_init();
    curl_easy_setopt(api->curl, CURLOPT_ERRORBUFFER, api->error);
    curl_easy_setopt(api->curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(api->curl, CURLOPT_USERAGENT, "wqctl/" WQD_VERSION);
    curl_easy_setopt(api->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(api->curl, CURLOPT_TCP_KEEPALIVE, 1L);
    /* A queue may be called "..". */
    curl_easy_setopt(api->curl, CURLOPT_PATH_AS_IS, 1L);
    /* libcurl sends a request again when a reused connection dies, which could double an import. */
    curl_easy_setopt(api->curl, CURLOPT_FORBID_REUSE, 1L);
    return api;
}

struct api *api_by_directory(const char *data_dir) {
    int directory = open(data_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        complain("cannot open the data directory %s: %s; name the broker with --data-dir or --url",
                 data_dir, strerror(errno));
        return NULL;
    }
    struct api *api = api_new("http://localhost", data_dir);
    api->directory = directory;
    /* A socket's address holds about a hundred bytes, and a directory's path may take more. */
    struct sockaddr_un address;
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, directory);
    if (strlen(data_dir) + sizeof "/" SOCKET_NAME < sizeof address.sun_path)
        snprintf(address.sun_path, sizeof address.sun_path, "%s/" SOCKET_NAME, data_dir);
    curl_easy_setopt(api->curl, CURLOPT_UNIX_SOCKET_PATH, address.sun_path);
    curl_easy_setopt(api->curl, CURLOPT_PROXY, "");
    return api;
}

static bool is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* Takes the login out of the URL, so that no message can show it. */
static struct api *api_by_parts(CURLU *parts) {
    char *user = NULL, *password = NULL, *host = NULL, *base = NULL;
    curl_url_get(parts, CURLUPART_USER, &user, CURLU_URLDECODE);
    curl_url_get(parts, CURLUPART_PASSWORD, &password, CURLU_URLDECODE);
    curl_url_set(parts, CURLUPART_USER, NULL, 0);
    curl_url_set(parts, CURLUPART_PASSWORD, NULL, 0);
    curl_url_set(parts, CURLUPART_QUERY, NULL, 0);
    curl_url_set(parts, CURLUPART_FRAGMENT, NULL, 0);
    curl_url_get(parts, CURLUPART_HOST, &host, 0);
    curl_url_get(parts, CURLUPART_URL, &base, 0);

    struct api *api = NULL;
    if (host != NULL && base != NULL && strncmp(base, "http", 4) == 0) {
        api = api_new(base, NULL);
        curl_easy_setopt(api->curl, CURLOPT_USERNAME, user != NULL ? user : "guest");
        curl_easy_setopt(api->curl, CURLOPT_PASSWORD, user != NULL ? password : "guest");
        if (is_loopback(host))
            curl_easy_setopt(api->curl, CURLOPT_PROXY, "");
    }
    curl_free(user);
    curl_free(password);
    curl_free(host);
    curl_free(base);
    return api;
}

struct api *api_by_url(const char *url, const char *cacert) {
    CURLU *parts = curl_url();
    struct api *api = NULL;
    if (curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK)
        api = api_by_parts(parts);
    curl_url_cleanup(parts);
    if (api == NULL)
        complain("the URL must be that of the management port, such as "
                 "http://USER:PASSWORD@HOST:15672, with the password percent-encoded");
    else if (cacert != NULL)
        curl_easy_setopt(api->curl, CURLOPT_CAINFO, cacert);
    return api;
}

static int check_for_life(void *context, curl_off_t to_receive, curl_off_t received,
                          curl_off_t to_send, curl_off_t sent) {
    (void)to_receive;
    (void)to_send;
    struct api *api = context;
    if (received + sent == api->transferred) {
        if (clock_monotonic_us() - api->heard_us < PROBE_INTERVAL_US)
            return 0;
        /* Any other failure is an answer of a kind, as from a broker that is restarting. */
        if (curl_easy_perform(api->probe) == CURLE_OPERATION_TIMEDOUT)
            return 1;
    }
    api->transferred = received + sent;
    api->heard_us = clock_monotonic_us();
    return 0;
}

void api_set_answer_timeout(struct api *api, int64_t milliseconds) {
    api->probe = curl_easy_duphandle(api->curl);
    curl_easy_setopt(api->probe, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_setopt(api->probe, CURLOPT_URL, (const char *)api->base.data);
    curl_easy_setopt(api->probe, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(api->probe, CURLOPT_TIMEOUT_MS, (long)milliseconds);
    curl_easy_setopt(api->curl, CURLOPT_XFERINFOFUNCTION, check_for_life);
    curl_easy_setopt(api->curl, CURLOPT_XFERINFODATA, api);
    curl_easy_setopt(api->curl, CURLOPT_NOPROGRESS, (long)(milliseconds == 0));
}

void api_close(struct api *api) {
    if (api == NULL)
        return;
    curl_easy_cleanup(api->probe);
    curl_easy_cleanup(api->curl);
    if (api->directory >= 0)
        close(api->directory);
    bytes_free(api->base);
    bytes_free(api->place);
    free(api);
}

static void explain_failure(struct api *api, struct api_exchange *exchange, CURLcode code) {
    long cause = 0, sent = 0;
    curl_easy_getinfo(api->curl, CURLINFO_OS_ERRNO, &cause);
    curl_easy_getinfo(api->curl, CURLINFO_REQUEST_SIZE, &sent);
    exchange->in_doubt =
        sent > 0 && code != CURLE_UNSUPPORTED_PROTOCOL && strcmp(exchange->method, "GET") != 0;

    const char *why = api->error[0] != '\0' ? api->error : curl_easy_strerror(code);
    if (code == CURLE_COULDNT_CONNECT && cause != 0)
        why = strerror((int)cause);
    if (code == CURLE_ABORTED_BY_CALLBACK)
        why = "it was silent for the whole of --answer-timeout";
    if (code == CURLE_UNSUPPORTED_PROTOCOL)
        complain("%.*s does not speak HTTP; --url takes the management port, not that of AMQP",
                 BYTES_ARGS(api->place));
    else if (exchange->in_doubt)
        complain("the broker at %.*s did not answer (%s); the change may have been made",
                 BYTES_ARGS(api->place), why);
    else if (code == CURLE_COULDNT_CONNECT && (cause == ENOENT || cause == ECONNREFUSED))
        complain("no broker is running at %.*s", BYTES_ARGS(api->place));
    else
        complain("cannot reach the broker at %.*s: %s", BYTES_ARGS(api->place), why);
}

void api_exchange(struct api *api, struct api_exchange *exchange) {
    struct buffer url = {0};
    put_format(&url, "%.*s/api/%s", BYTES_ARGS(api->base), exchange->target);
    put_u8(&url, '\0');
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    if (exchange->header != NULL)
        headers = curl_slist_append(headers, exchange->header);

    curl_easy_setopt(api->curl, CURLOPT_URL, (const char *)url.data);
    curl_easy_setopt(api->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(api->curl, CURLOPT_WRITEDATA, &exchange->reply);
    curl_easy_setopt(api->curl, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(api->curl, CURLOPT_HTTPGET, 1L);
    if (strcmp(exchange->method, "GET") != 0) {
        const char *body = exchange->body.size > 0 ? (const char *)exchange->body.data : "";
        curl_easy_setopt(api->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.size);
        curl_easy_setopt(api->curl, CURLOPT_POSTFIELDS, body);
    }

    api->transferred = 0;
    api->heard_us = clock_monotonic_us();
    CURLcode code = curl_easy_perform(api->curl);
    if (code == CURLE_OK)
        curl_easy_getinfo(api->curl, CURLINFO_RESPONSE_CODE, &exchange->status);
    else if (!exchange->is_quiet)
        explain_failure(api, exchange, code);
    curl_slist_free_all(headers);
    buffer_free(&url);
}
