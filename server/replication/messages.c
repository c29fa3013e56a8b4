/* A message is its kind, its fields as a long string, and then its bulk. Each kind has one
 * function, which both writes and reads its fields. */
#include "server/replication/messages.h"

struct codec {
    struct buffer *out; /* NULL when reading */
    struct cursor in;
};

static uint64_t number(struct codec *codec, uint64_t value, size_t size) {
    if (codec->out == NULL)
        return take_number(&codec->in, size);
    set_number(buffer_extend(codec->out, size), value, size);
    return value;
}

static void code_u64(struct codec *codec, uint64_t *field) {
    *field = number(codec, *field, 8);
}

static void code_u32(struct codec *codec, uint32_t *field) {
    *field = (uint32_t)number(codec, *field, 4);
}

static uint8_t code_below(struct codec *codec, unsigned value, unsigned end) {
    uint8_t coded = (uint8_t)number(codec, value, 1);
    codec->in.overrun |= coded >= end;
    return coded;
}

static void code_ids(struct codec *codec, uint64_t ids[CLUSTER_SIZE]) {
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        code_u64(codec, &ids[i]);
}

static void code_position(struct codec *codec, struct position *position) {
    code_u32(codec, &position->epoch);
    code_u64(codec, &position->number);
}

static void code_view(struct codec *codec, struct cluster_view *view) {
    code_u64(codec, &view->revision);
    code_u64(codec, &view->cluster);
    code_u32(codec, &view->epoch);
    code_u32(codec, &view->format);
    view->leader = code_below(codec, view->leader, CLUSTER_SIZE);
    code_u64(codec, &view->nonce);
    code_ids(codec, view->set);
}

static void code_version(struct codec *codec, char version[VERSION_SIZE]) {
    for (size_t i = 0; i < VERSION_SIZE - 1; i++)
        version[i] = (char)code_below(codec, (uint8_t)version[i], '~' + 1);
}

static void code_status(struct codec *codec, struct node_status *status) {
    code_u64(codec, &status->serial);
    code_u64(codec, &status->nonce);
    code_u64(codec, &status->replica);
    code_u64(codec, &status->cluster);
    status->flags = (uint16_t)number(codec, status->flags, 2);
    code_view(codec, &status->view);
    code_position(codec, &status->position);
    code_position(codec, &status->committed);
    code_u32(codec, &status->probe.epoch);
    code_u64(codec, &status->probe.number);
    code_u64(codec, &status->probe.sent_us);
    code_u64(codec, &status->stream);
    code_u64(codec, &status->applied);
    code_u64(codec, &status->room);
    code_u64(codec, &status->wall_ms);
    status->successor = code_below(codec, status->successor, NO_NODE + 1);
    code_u32(codec, &status->format);
    code_version(codec, status->version);
}

static void code_join(struct codec *codec, struct join *join) {
    code_u32(codec, &join->epoch);
    code_u64(codec, &join->stream);
    code_position(codec, &join->baseline.position);
    code_position(codec, &join->baseline.committed);
}

static void code_update(struct codec *codec, struct stream_update *sent) {
    code_u32(codec, &sent->epoch);
    code_u64(codec, &sent->stream);
    code_u64(codec, &sent->offset);
    sent->update.kind = code_below(codec, sent->update.kind, UPDATE_KIND_COUNT);
    code_position(codec, &sent->update.position);
    code_position(codec, &sent->update.committed);
    code_u64(codec, &sent->update.room_wanted);
}

static void code_etcd(struct codec *codec, struct etcd_status *etcd) {
    code_u64(codec, &etcd->nonce);
    code_u64(codec, &etcd->replica);
    code_ids(codec, etcd->founders);
    etcd->is_healthy = code_below(codec, etcd->is_healthy, 2);
    etcd->sponsor = code_below(codec, etcd->sponsor, NO_NODE + 1);
    code_u64(codec, &etcd->admitted);
}

/* Returns where the message keeps its bulk, or NULL if it has none. */
static struct amqp_bytes *code_fields(struct codec *codec, struct peer_message *message) {
    switch (message->kind) {
    case PEER_STATUS:
        code_status(codec, &message->status);
        return NULL;
    case PEER_JOIN:
        code_join(codec, &message->join);
        return &message->join.baseline.keys;
    case PEER_UPDATE:
        code_update(codec, &message->update);
        return &message->update.update.effects;
    case PEER_PROPOSAL:
        code_view(codec, &message->proposal);
        return NULL;
    case PEER_ETCD:
        code_etcd(codec, &message->etcd);
        return NULL;
    case PEER_PASSWORDS:
        return &message->passwords;
    }
    codec->in.overrun = true;
    return NULL;
}

struct amqp_bytes peer_message_encode(struct buffer *out, const struct peer_message *message) {
    struct peer_message copy = *message;
    put_u8(out, (uint8_t)message->kind);
    put_u32(out, 0);
    size_t start = out->size;
    const struct amqp_bytes *bulk = code_fields(&(struct codec){.out = out}, &copy);
    set_number(out->data + start - 4, out->size - start, 4);
    return bulk != NULL ? *bulk : (struct amqp_bytes){0};
}

bool peer_message_decode(struct amqp_bytes bytes, struct peer_message *message) {
    struct cursor cursor = cursor_over(bytes);
    memset(message, 0, sizeof *message);
    message->kind = take_u8(&cursor);
    struct codec codec = {.in = cursor_over(take_long_string(&cursor))};
    struct amqp_bytes *bulk = code_fields(&codec, message);
    if (bulk != NULL)
        *bulk = take_bytes(&cursor, cursor.left);
    return cursor_done(&cursor) && !codec.in.overrun;
}
