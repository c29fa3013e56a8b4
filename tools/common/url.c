#include "tools/common/url.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/memory.h"

#define QUERY_KEY(member)                                                                          \
    { #member, offsetof(struct amqp_url, member) }

static const struct {
    const char *name;
    size_t offset;
} query_keys[] = {
    QUERY_KEY(cacertfile), QUERY_KEY(certfile),       QUERY_KEY(keyfile),
    QUERY_KEY(verify),     QUERY_KEY(auth_mechanism), QUERY_KEY(server_name_indication),
};

static char **query_member(struct amqp_url *url, size_t index) {
    return (char **)(void *)((char *)url + query_keys[index].offset);
}

static char *copy_of(const char *text) {
    return (char *)bytes_copy(bytes_of(text)).data;
}

static char *decoded(const char *text) {
    char *plain = curl_easy_unescape(NULL, text, 0, NULL);
    char *copy = copy_of(plain);
    curl_free(plain);
    return copy;
}

/* Still encoded. */
static char *part_of(CURLU *parsed, CURLUPart part, const char *otherwise) {
    char *text = NULL;
    curl_url_get(parsed, part, &text, 0);
    char *copy = copy_of(text != NULL ? text : otherwise);
    curl_free(text);
    return copy;
}

static char *decoded_part_of(CURLU *parsed, CURLUPart part, const char *otherwise) {
    char *text = part_of(parsed, part, otherwise);
    char *plain = decoded(text);
    free(text);
    return plain;
}

/* Other clients' keys, such as heartbeat, are passed over. */
static void take_query(struct amqp_url *url, char *query) {
    for (char *value; (value = strsep(&query, "&")) != NULL;) {
        const char *name = strsep(&value, "=");
        for (size_t i = 0; value != NULL && i < ARRAY_COUNT(query_keys); i++) {
            if (strcmp(name, query_keys[i].name) != 0)
                continue;
            free(*query_member(url, i));
            *query_member(url, i) = decoded(value);
        }
    }
}

static void take_parts(struct amqp_url *url, CURLU *parsed) {
    url->user = decoded_part_of(parsed, CURLUPART_USER, "guest");
    url->password = decoded_part_of(parsed, CURLUPART_PASSWORD, "guest");
    url->port = part_of(parsed, CURLUPART_PORT, url->tls ? "5671" : "5672");
    char *host = part_of(parsed, CURLUPART_HOST, "localhost");
    host[strcspn(host, "]")] = '\0';
    url->host = copy_of(host + (host[0] == '['));
    free(host);
    char *path = decoded_part_of(parsed, CURLUPART_PATH, "/");
    url->vhost = copy_of(strlen(path) > 1 ? path + 1 : "/");
    free(path);
    char *query = part_of(parsed, CURLUPART_QUERY, "");
    take_query(url, query);
    free(query);
}

bool url_parse(const char *text, struct amqp_url *url, struct amqp_error *error) {
    *url = (struct amqp_url){.tls = strncasecmp(text, "amqps://", strlen("amqps://")) == 0};
    if (!url->tls && strncasecmp(text, "amqp://", strlen("amqp://")) != 0)
        return amqp_fail(error, AMQP_SYNTAX_ERROR, "the URL must begin with amqp:// or amqps://");
    CURLU *parsed = curl_url();
    CURLUcode code =
        curl_url_set(parsed, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME | CURLU_PATH_AS_IS);
    if (code == CURLUE_OK)
        take_parts(url, parsed);
    curl_url_cleanup(parsed);
    return code == CURLUE_OK ||
           amqp_fail(error, AMQP_SYNTAX_ERROR,
                     "the URL is not valid (%s); write @ / : # ? in a password as %%XX",
                     curl_url_strerror(code));
}

void url_free(struct amqp_url *url) {
    char *parts[] = {url->user, url->password, url->host, url->port, url->vhost};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        free(parts[i]);
    for (size_t i = 0; i < ARRAY_COUNT(query_keys); i++)
        free(*query_member(url, i));
}
