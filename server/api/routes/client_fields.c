#include "server/api/routes/client_fields.h"

#include <stdio.h>

struct channel_name name_of_channel(const struct channel_handle *handle) {
    struct channel_name name;
    snprintf(name.text, sizeof name.text, "%s (%u)", session_info(handle->session)->name,
             handle->number);
    return name;
}

struct amqp_bytes client_name(const struct session_info *info) {
    return table_text(info->client_properties, "connection_name");
}

void add_aliases(struct listing *listing, const struct session_info *info) {
    listing_add_alias(listing, client_name(info));
    listing_add_alias(listing, info->user);
}

void write_client_name(struct buffer *table, const struct session_info *info) {
    if (client_name(info).size > 0)
        table_put_text(table, "user_provided_name", client_name(info));
}

void write_peer(struct buffer *table, const struct session_info *info) {
    table_put_text(table, "peer_host", bytes_of(info->peer.host));
    table_put_integer(table, "peer_port", info->peer.port);
}

void write_owner(struct buffer *table, const struct request *request,
                 const struct session_info *info) {
    table_put_text(table, "node", bytes_of(request->node->name));
    table_put_text(table, "user", info->user);
}
