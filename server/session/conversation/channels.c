/* A connection's channels. */
#include <stdlib.h>

#include "base/memory.h"
#include "server/session/conversation/state.h"

/* Where the channel is, or would be. */
static size_t position_of(const struct session *session, uint16_t number) {
    size_t low = 0, high = session->info.channel_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (session->channels[middle]->handle.number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct session_channel *session_find_channel(const struct session *session, uint16_t number) {
    size_t at = position_of(session, number);
    bool found = at < session->info.channel_count && session->channels[at]->handle.number == number;
    return found ? session->channels[at] : NULL;
}

void session_add_channel(struct session *session, uint16_t number) {
    struct sessions *sessions = session->sessions;
    struct session_channel *channel = must_calloc(1, sizeof *channel);
    const char *name = session->info.name;
    struct channel_identity identity = {
        .vhost = session->vhost,
        .peer = {(const uint8_t *)name, strcspn(name, " ")},
        .user = session->info.user,
        .number = number,
    };
    channel->handle = (struct channel_handle){
        .id = ++sessions->last_id,
        .session = session,
        .channel = channel_open(broker_channels(sessions->broker), &identity,
                                &session_channel_events, channel),
        .number = number,
    };
    if (!session_takes_deliveries(session))
        channel_set_writable(channel->handle.channel, false);
    usage_add(&sessions->user_usage, session->info.user, USAGE_CHANNELS);
    sessions->totals.channels++;
    sessions->totals.channels_opened++;

    size_t at = position_of(session, number), count = session->info.channel_count++;
    session->channels =
        array_grow(session->channels, count, &session->channel_capacity, sizeof channel);
    memmove(session->channels + at + 1, session->channels + at, (count - at) * sizeof channel);
    session->channels[at] = channel;
}

static void end_work(struct session_channel *channel) {
    if (channel->handle.channel == NULL)
        return;
    channel_close(channel->handle.channel);
    channel->handle.channel = NULL;
    struct session *session = channel->handle.session;
    usage_remove(&session->sessions->user_usage, session->info.user, USAGE_CHANNELS);
    session->sessions->totals.channels--;
    abandon_publish(channel);
    forget_reply_consumer(channel, channel->reply_tag);
    free(channel->failure);
    channel->failure = NULL;
}

void session_remove_channel(struct session_channel *channel) {
    struct session *session = channel->handle.session;
    end_work(channel);
    size_t at = position_of(session, channel->handle.number), count = --session->info.channel_count;
    memmove(session->channels + at, session->channels + at + 1, (count - at) * sizeof channel);
    free(channel);
}

void session_remove_channels(struct session *session) {
    session_set_writable(session, false);
    for (size_t i = 0; i < session->info.channel_count; i++) {
        end_work(session->channels[i]);
        free(session->channels[i]);
    }
    session->info.channel_count = 0;
    free(session->channels);
    session->channels = NULL;
    session->channel_capacity = 0;
}

void session_each_channel(struct session *session, channel_visitor *visit, void *context) {
    for (size_t i = 0; i < session->info.channel_count; i++) {
        if (session->channels[i]->handle.channel != NULL)
            visit(context, &session->channels[i]->handle);
    }
}

const struct channel_handle *sessions_find_channel(struct sessions *sessions,
                                                   struct amqp_bytes connection, uint16_t number) {
    const struct session *session = sessions_find(sessions, connection);
    const struct session_channel *found =
        session != NULL ? session_find_channel(session, number) : NULL;
    return found != NULL && found->handle.channel != NULL ? &found->handle : NULL;
}

void session_set_writable(struct session *session, bool writable) {
    size_t count = session->info.channel_count;
    /* Each time another channel goes first, so that a busy one cannot take all the room. */
    size_t first = session->first_to_resume++;
    for (size_t i = 0; i < count && (!writable || session_takes_deliveries(session)); i++) {
        struct channel *channel = session->channels[(first + i) % count]->handle.channel;
        if (channel != NULL)
            channel_set_writable(channel, writable);
    }
}

static void note_tag(void *tags, const struct consumer_info *consumer) {
    put_short_string(tags, consumer->options.tag);
}

static void stop_consuming(void *context, const struct channel_handle *handle) {
    (void)context;
    struct buffer tags = {0};
    channel_each_consumer(handle->channel, note_tag, &tags);
    for (struct cursor rest = cursor_over(buffer_bytes(&tags)); rest.left > 0;)
        channel_cancel(handle->channel, take_short_string(&rest));
    buffer_free(&tags);
    channel_abandon(handle->channel);
}

void session_stop_consuming(struct session *session) {
    session_each_channel(session, stop_consuming, NULL);
}

void session_fail_channel(struct session_channel *channel, const struct amqp_error *error,
                          uint32_t failed_method) {
    struct session *session = channel->handle.session;
    /* A passive declare is how clients ask whether something exists. */
    log_write(error->code == AMQP_NOT_FOUND ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
              "closing channel %u of connection %s: %s - %s", channel->handle.number,
              session->info.name, amqp_code_name(error->code), error->text);
    session_send_close(session, channel->handle.number, error, failed_method);
    end_work(channel);
}

void session_close_failed_channels(struct session *session) {
    if (!session->has_failed_channel)
        return;
    session->has_failed_channel = false;
    for (size_t i = 0; i < session->info.channel_count; i++) {
        if (session->channels[i]->failure != NULL)
            session_fail_channel(session->channels[i], session->channels[i]->failure, 0);
    }
}
