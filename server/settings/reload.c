#include "server/settings/reload.h"

#include <xxhash.h>

#include "base/bytes.h"
#include "server/settings/settings_table.h"

static const void *field_of(const struct setting *setting, const struct settings *settings) {
    return (const char *)settings + setting->offset;
}

static uint64_t hash_text(const char *text, uint64_t hash) {
    return text != NULL ? XXH3_64bits_withSeed(text, strlen(text), hash) : hash;
}

static uint64_t hash_texts(char *const *texts, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash_text(texts[i], hash);
    return hash;
}

static uint64_t hash_value(const struct setting *setting, const struct settings *settings) {
    uint64_t hash = 0;
    switch (setting->type) {
    case SETTING_PATH:
    case SETTING_TEXT:
    case SETTING_ADDRESS:
    case SETTING_NAME:
    case SETTING_PASSWORD:
        return hash_texts(field_of(setting, settings), 1);
    case SETTING_VHOSTS:
        return hash_texts(settings->vhosts, settings->vhost_count);
    case SETTING_RABBITMQ_CONFS:
        return hash_texts(settings->rabbitmq_confs, settings->rabbitmq_conf_count);
    case SETTING_USERS:
        for (size_t i = 0; i < settings->user_count; i++)
            hash = hash_text(settings->users[i].password, hash_text(settings->users[i].name, hash));
        return hash;
    default:
        return XXH3_64bits(field_of(setting, settings), setting->width);
    }
}

void settings_note_given(struct settings *settings) {
    for (size_t row = 0; setting_table[row].flag != NULL; row++)
        settings->given[row] = hash_value(&setting_table[row], settings);
}

void settings_take_changes(struct settings *settings, const struct settings *fresh) {
    struct buffer changed = {0};
    struct buffer waiting = {0};
    for (size_t row = 0; setting_table[row].flag != NULL; row++) {
        const struct setting *setting = &setting_table[row];
        if (settings->given[row] == fresh->given[row])
            continue;
        struct buffer *names = setting->reloads ? &changed : &waiting;
        put_bytes(names, bytes_of(names->size > 0 ? ", " : ""));
        put_bytes(names, bytes_of(setting->flag));
        if (!setting->reloads)
            continue;
        memcpy((char *)settings + setting->offset, field_of(setting, fresh), setting->width);
        settings->given[row] = fresh->given[row];
    }
    log_configure(settings->log_level, settings->log_format);
    if (changed.size > 0)
        log_info("read the settings again, and changed %.*s", BYTES_ARGS(changed));
    else
        log_info("read the settings again, and changed none");
    if (waiting.size > 0)
        log_warning("these settings take their new values only at a restart: %.*s",
                    BYTES_ARGS(waiting));
    buffer_free(&changed);
    buffer_free(&waiting);
}
