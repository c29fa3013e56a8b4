/* Connections and channels. Without the monitoring tag, a principal sees only its own. */
#include <ctype.h>

#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/client_fields.h"
#include "server/api/routes/consumers.h"
#include "server/api/routes/table.h"
#include "server/api/stats.h"
#include "server/definitions/specs.h"
#include "server/session/sessions.h"

static struct sessions *sessions_of(const struct request *request) {
    return request->node->sessions;
}

/* Connections */

/* The address is what a message's holder shows. */
static bool goes_by(const struct session_info *info, struct amqp_bytes name) {
    struct amqp_bytes address = {(const uint8_t *)info->name, strcspn(info->name, " ")};
    char holder[2 * NAME_SIZE_MAX]; /* as a table of messages has it */
    snprintf(holder, sizeof holder, "%.*s@%.*s", BYTES_ARGS(info->user), BYTES_ARGS(address));
    return bytes_equal(name, address) || bytes_are(name, holder) ||
           bytes_equal(name, client_name(info));
}

/* By its name or else, if only one has that, by its address or the name that the client gave. NULL,
 * with the error set, if there is none or it is not the principal's to see. */
static struct session *find_session(struct request *request, struct amqp_bytes name) {
    struct session *found = sessions_find(sessions_of(request), name);
    size_t count = 0;
    for (struct session *session =
             found == NULL && name.size > 0 ? sessions_first(sessions_of(request)) : NULL;
         session != NULL; session = session_next(session)) {
        const struct session_info *info = session_info(session);
        if (goes_by(info, name) && principal_may_watch(request, info->user)) {
            found = session;
            count++;
        }
    }
    if (count > 1)
        request_refuse(request, "%zu connections go by '%.*s': name one by its address", count,
                       BYTES_ARGS(name));
    else if (found == NULL)
        amqp_fail(&request->error, AMQP_NOT_FOUND, "no connection '%.*s'", BYTES_ARGS(name));
    else if (!principal_may_watch(request, session_info(found)->user))
        amqp_fail(&request->error, AMQP_ACCESS_REFUSED, "User not authorised to access object");
    else
        return found;
    return NULL;
}

/* Whether the principal may see it, and it has the vhost and the user in the path. */
static bool is_asked_for(const struct request *request, const struct session_info *info) {
    struct amqp_bytes user = request_variable(request, "user");
    return principal_may_watch(request, info->user) &&
           (request->vhost == NULL || bytes_equal(request->vhost_name, info->vhost)) &&
           (user.data == NULL || bytes_equal(user, info->user));
}

static void write_text_or_null(struct buffer *table, const char *key, struct amqp_bytes text) {
    if (text.size > 0)
        table_put_text(table, key, text);
    else
        table_put_null(table, key);
}

static json_t *render_connection(struct request *request, const struct row *row) {
    const struct session *session = sessions_find(sessions_of(request), row->name);
    if (session == NULL || !principal_may_watch(request, session_info(session)->user))
        return NULL;
    const struct session_info *info = session_info(session);
    bool tls = info->tls_protocol != NULL;
    struct buffer table = {0};
    table_put_text(&table, "name", row->name);
    table_put_text(&table, "vhost", info->vhost);
    write_owner(&table, request, info);
    write_client_name(&table, info);
    write_peer(&table, info);
    table_put_text(&table, "host", bytes_of(info->local.host));
    table_put_integer(&table, "port", info->local.port);
    table_put_text(&table, "type", bytes_of("network"));
    table_put_text(&table, "protocol", bytes_of("AMQP 0-9-1"));
    table_put_text(&table, "state", bytes_of(info->blocked ? "blocked" : "running"));
    table_put_text(&table, "auth_mechanism", bytes_of(info->mechanism));
    table_put_flag(&table, "ssl", tls);
    write_text_or_null(&table, "ssl_protocol", bytes_of(tls ? info->tls_protocol : ""));
    write_text_or_null(&table, "ssl_cipher", bytes_of(tls ? info->tls_cipher : ""));
    write_text_or_null(&table, "peer_cert_subject", info->certificate_subject);
    table_put_table(&table, "client_properties", info->client_properties);
    json_t *object = finish_table(&table);
    set_count(object, "connected_at", info->connected_at);
    set_count(object, "channels", info->channel_count);
    set_count(object, "channel_max", info->channel_max);
    set_count(object, "frame_max", info->frame_max);
    set_count(object, "timeout", info->heartbeat_s);
    stats_put_connection(request->stats, info, object);
    return object;
}

static bool add_next_connection(struct listing *listing) {
    const struct session *session = name_cursor_take(&listing->cursor);
    if (session != NULL && is_asked_for(listing->request, session_info(session))) {
        const struct session_info *info = session_info(session);
        add_aliases(listing, info);
        listing_add(listing, info->vhost, bytes_of(info->name));
    }
    return session != NULL;
}

static bool list_connections(struct request *request) {
    struct listing *listing = listing_new(request, render_connection);
    listing->rows_have_names = true;
    listing->add_next = add_next_connection;
    sessions_open_cursor(sessions_of(request), &listing->cursor);
    return listing_reply(listing);
}

static bool get_connection(struct request *request) {
    const struct session *session = find_session(request, request_variable(request, "connection"));
    if (session == NULL)
        return false;
    struct row row = {.name = bytes_of(session_info(session)->name)};
    return reply_object(request, render_connection(request, &row));
}

static bool delete_connections(struct request *request) {
    struct amqp_bytes name = request_variable(request, "connection");
    struct amqp_bytes user = request_variable(request, "user");
    const struct session *named = name.data != NULL ? find_session(request, name) : NULL;
    if (name.data != NULL && named == NULL)
        return false;
    if (named != NULL)
        user = session_info(named)->user;
    if (!bytes_equal(user, request->user) && !principal_check_role(request, ROLE_ADMINISTRATOR))
        return false;
    const char *reason = request_header(request, "X-Reason");
    for (struct session *session = sessions_first(sessions_of(request)); session != NULL;
         session = session_next(session)) {
        if (named != NULL ? session == named : is_asked_for(request, session_info(session)))
            session_close(session, reason != NULL ? reason : "Closed via management plugin");
    }
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

/* Channels */

static struct amqp_bytes connection_of_channel(struct amqp_bytes name) {
    const uint8_t *space = memrchr(name.data, ' ', name.size);
    return (struct amqp_bytes){name.data, space != NULL ? (size_t)(space - name.data) : 0};
}

static uint16_t number_of_channel(struct amqp_bytes name) {
    uint64_t number = 0;
    for (size_t i = connection_of_channel(name).size; i < name.size; i++) {
        if (isdigit(name.data[i]))
            number = min_u64(number * 10 + name.data[i] - '0', UINT16_MAX + 1);
    }
    return (uint16_t)number; /* No channel has the 0 that too large a number becomes. */
}

static json_t *describe_channel(struct request *request, const struct channel_handle *handle) {
    const struct session_info *info = session_info(handle->session);
    struct channel_info channel = channel_info(handle->channel);
    struct channel_name name = name_of_channel(handle);
    struct buffer table = {0}, connection = {0};
    table_put_text(&connection, "name", bytes_of(info->name));
    write_peer(&connection, info);
    table_put_table(&table, "connection_details", buffer_bytes(&connection));
    buffer_free(&connection);
    table_put_text(&table, "name", bytes_of(name.text));
    table_put_text(&table, "vhost", info->vhost);
    write_owner(&table, request, info);
    write_client_name(&table, info);
    json_t *object = finish_table(&table);
    set_text(object, "state", "running");
    set_count(object, "number", handle->number);
    set_flag(object, "confirm", channel.confirms);
    set_flag(object, "transactional", channel.transactional);
    set_count(object, "prefetch_count", channel.prefetch);
    set_count(object, "global_prefetch_count", channel.global_prefetch);
    set_count(object, "consumer_count", channel.consumers);
    set_count(object, "messages_unacknowledged", channel.unacked);
    set_count(object, "messages_unconfirmed", channel.unconfirmed);
    set_count(object, "messages_uncommitted", channel.uncommitted_messages);
    set_count(object, "acks_uncommitted", channel.uncommitted_acks);
    stats_put_channel(request->stats, handle, object);
    return object;
}

static json_t *render_channel(struct request *request, const struct row *row) {
    const struct channel_handle *handle = sessions_find_channel(
        sessions_of(request), connection_of_channel(row->name), number_of_channel(row->name));
    return handle != NULL ? describe_channel(request, handle) : NULL;
}

static void add_channel(void *context, const struct channel_handle *handle) {
    struct channel_name name = name_of_channel(handle);
    add_aliases(context, session_info(handle->session));
    listing_add(context, session_info(handle->session)->vhost, bytes_of(name.text));
}

static bool add_next_channels(struct listing *listing) {
    struct session *session = name_cursor_take(&listing->cursor);
    if (session != NULL && is_asked_for(listing->request, session_info(session)))
        session_each_channel(session, add_channel, listing);
    return session != NULL;
}

static bool list_channels(struct request *request) {
    struct amqp_bytes name = request_variable(request, "connection");
    struct session *named = name.data != NULL ? find_session(request, name) : NULL;
    if (name.data != NULL && named == NULL)
        return false;
    struct listing *listing = listing_new(request, render_channel);
    listing->rows_have_names = true;
    listing->add_next = add_next_channels;
    if (named != NULL)
        session_each_channel(named, add_channel, listing);
    else
        sessions_open_cursor(sessions_of(request), &listing->cursor);
    return listing_reply(listing);
}

static bool get_channel(struct request *request) {
    struct amqp_bytes name = request_variable(request, "channel");
    const struct session *session = find_session(request, connection_of_channel(name));
    if (session == NULL)
        return false;
    const struct channel_handle *handle = sessions_find_channel(
        sessions_of(request), bytes_of(session_info(session)->name), number_of_channel(name));
    if (handle == NULL)
        return reply_not_found(request);
    struct listing *consumers = new_consumer_listing(request);
    channel_each_consumer(handle->channel, add_consumer, consumers);
    return listing_reply_within(consumers, describe_channel(request, handle), "consumer_details");
}

const struct api_route clients_routes[] = {
    {GET, API("vhosts/:vhost/connections", list_connections)},
    {GET, API("vhosts/:vhost/channels", list_channels)},
    {GET, API("connections", list_connections)},
    {GET, API("connections/username/:user", list_connections)},
    {DELETE, API("connections/username/:user", delete_connections)},
    {GET, API("connections/:connection", get_connection)},
    {DELETE, API("connections/:connection", delete_connections)},
    {GET, API("connections/:connection/channels", list_channels)},
    {GET, API("channels", list_channels)},
    {GET, API("channels/:channel", get_channel)},
    {.pattern = NULL},
};
