/* What connections, channels and consumers all say of their client. */
#pragma once

#include "server/api/listing.h"
#include "server/session/sessions.h"

struct channel_name {
    char text[NAME_SIZE_MAX + 1];
};

struct channel_name name_of_channel(const struct channel_handle *handle);
/* Empty if the client gave none. */
struct amqp_bytes client_name(const struct session_info *info);
/* Lets a search find the next row by the client's name and its user. */
void add_aliases(struct listing *listing, const struct session_info *info);

/* Each appends fields to a table. */
void write_client_name(struct buffer *table, const struct session_info *info);
void write_peer(struct buffer *table, const struct session_info *info);
void write_owner(struct buffer *table, const struct request *request,
                 const struct session_info *info);
