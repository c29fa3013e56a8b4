#include "server/settings/setting_values.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct word {
    const char *text;
    double value;
};

/* As in RabbitMQ, MB is a power of ten, while M and MiB are powers of two. */
static const struct word size_units[] = {
    {"", 1},         {"b", 1},       {"bytes", 1},    {"k", 0x1p10},   {"ki", 0x1p10},
    {"kib", 0x1p10}, {"kb", 1e3},    {"m", 0x1p20},   {"mi", 0x1p20},  {"mib", 0x1p20},
    {"mb", 1e6},     {"g", 0x1p30},  {"gi", 0x1p30},  {"gib", 0x1p30}, {"gb", 1e9},
    {"t", 0x1p40},   {"ti", 0x1p40}, {"tib", 0x1p40}, {"tb", 1e12},    {NULL, 0},
};
static const struct word time_units[] = {
    {"", 1e3},  {"ms", 1},    {"s", 1e3},       {"sec", 1e3}, {"seconds", 1e3},
    {"m", 6e4}, {"min", 6e4}, {"minutes", 6e4}, {"h", 36e5},  {NULL, 0},
};
static const struct word no_units[] = {{"", 1}, {NULL, 0}};
static const struct word switch_words[] = {
    {"true", 1}, {"yes", 1}, {"on", 1}, {"1", 1},  {"false", 0},
    {"no", 0},   {"off", 0}, {"0", 0},  {NULL, 0},
};

struct quantity {
    const struct word *units;
    double step; /* What 1 in the field stands for. */
    const char *step_name;
    const char *expected;
};

static const struct quantity quantities[] = {
    [SETTING_PORT] = {no_units, 1, "", "a port number or off"},
    [SETTING_COUNT] = {no_units, 1, "", "a whole number"},
    [SETTING_SIZE] = {size_units, 1, " bytes", "a size, such as 4096, 50MB or 1.5GiB"},
    [SETTING_SECONDS] = {time_units, 1e3, " s", "a time in whole seconds, such as 30s or 2m"},
    [SETTING_DURATION] = {time_units, 1, " ms", "a time, such as 500ms, 10s or 2m"},
};

bool setting_fail(struct setting_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

/* Settings are read before anything has begun, so without memory there is nothing to save. */
static void *allocated(void *memory) {
    if (memory == NULL)
        err(EXIT_FAILURE, "cannot read the settings");
    return memory;
}

static bool replace_text(char **field, char *text) {
    free(*field);
    *field = allocated(text);
    return true;
}

static const struct word *find_word(const struct word *words, const char *text) {
    for (; words->text != NULL; words++) {
        if (strcasecmp(words->text, text) == 0)
            return words;
    }
    return NULL;
}

/* Reads digits, which "_" or "," may group in threes, and moves `text` past them. */
static double take_digits(const char **text, bool comma_groups) {
    double number = 0;
    for (const char *next = *text;; *text = ++next) {
        bool separator = *next == '_' || (*next == ',' && comma_groups);
        if (isdigit((unsigned char)*next))
            number = number * 10 + (*next - '0');
        else if (!separator || strspn(next + 1, "0123456789") != 3)
            return number;
    }
}

/* "1,500 MB" is refused, since it means 1.5 MB to half the world. */
static bool read_quantity(const struct quantity *quantity, const char *text, double *value) {
    bool has_units = quantity->units != no_units;
    if (!isdigit((unsigned char)*text))
        return false;
    double number = take_digits(&text, !has_units);
    double divisor = 1;
    if (*text == '.' && has_units) {
        for (text++; isdigit((unsigned char)*text); text++) {
            number = number * 10 + (*text - '0');
            divisor *= 10;
        }
    }
    const struct word *unit = find_word(quantity->units, text + strspn(text, " \t"));
    if (unit == NULL)
        return false;
    *value = number * unit->value / divisor / quantity->step;
    return *value == floor(*value) || (quantity->units == size_units && unit->value > 1);
}

static bool parse_number(const struct setting *setting, void *field, const char *text,
                         struct setting_error *error) {
    const struct quantity *quantity = &quantities[setting->type];
    uint64_t most = setting->most;
    if (setting->type == SETTING_PORT)
        most = UINT16_MAX;
    else if (most == 0)
        most = setting->width == sizeof(uint32_t) ? UINT32_MAX : UINT64_C(1) << 50;

    double value = 0;
    if (!read_quantity(quantity, text, &value))
        return setting_fail(error, "'%s' is not %s", text, quantity->expected);
    if (!(value >= (double)setting->least && value <= (double)most))
        return setting_fail(error, "'%s' is not between %" PRIu64 " and %" PRIu64 "%s", text,
                            setting->least, most, quantity->step_name);
    if (setting->width == sizeof(uint32_t))
        *(uint32_t *)field = (uint32_t)value;
    else
        *(uint64_t *)field = (uint64_t)value;
    return true;
}

static bool parse_switch(bool *field, const char *text, struct setting_error *error) {
    const struct word *word = find_word(switch_words, text);
    if (word == NULL)
        return setting_fail(error, "'%s' is neither true nor false", text);
    *field = word->value > 0;
    return true;
}

static bool parse_choice(const char *choices, unsigned *field, const char *text,
                         struct setting_error *error) {
    const char *choice = choices;
    for (unsigned index = 0; *choice != '\0'; index++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncasecmp(choice, text, length) == 0) {
            *field = index;
            return true;
        }
        choice += length + (choice[length] == '|');
    }
    return setting_fail(error, "'%s' is not one of %s", text, choices);
}

/* No shell has expanded "~/" in a file or after "=". */
static bool parse_path(char **field, const char *text) {
    const char *home = getenv("HOME");
    char *path = NULL;
    if (home == NULL || strncmp(text, "~/", 2) != 0)
        return replace_text(field, strdup(text));
    return replace_text(field, asprintf(&path, "%s%s", home, text + 1) < 0 ? NULL : path);
}

static bool parse_address(char **field, const char *text, struct setting_error *error) {
    if (strcasecmp(text, "localhost") == 0)
        text = "127.0.0.1";
    size_t length = strlen(text);
    bool bracketed = text[0] == '[' && text[length - 1] == ']';
    replace_text(field, bracketed ? strndup(text + 1, length - 2) : strdup(text));
    struct in6_addr address;
    return inet_pton(AF_INET, *field, &address) == 1 ||
           inet_pton(AF_INET6, *field, &address) == 1 ||
           setting_fail(error, "'%s' is not an IP address, such as 127.0.0.1, 0.0.0.0 or ::", text);
}

/* A name or password in another encoding would never match the one that a client sends. */
static bool check_text(const char *what, const char *text, size_t length, size_t length_max,
                       struct setting_error *error) {
    if (length == 0 || length > length_max)
        return setting_fail(error, "the %s must have 1 to %zu bytes", what, length_max);
    json_t *string = json_stringn(text, length);
    bool valid = string != NULL;
    json_decref(string);
    return valid || setting_fail(error, "the %s is not UTF-8", what);
}

static bool check_name(const char *name, size_t length, struct setting_error *error) {
    return check_text("name", name, length, UINT8_MAX, error);
}

static bool check_password(const char *password, struct setting_error *error) {
    return check_text("password", password, strlen(password), 1024, error);
}

static bool add_user(struct settings *settings, const char *text, struct setting_error *error) {
    const char *colon = strchr(text, ':');
    if (colon == NULL)
        return setting_fail(error, "write a user as NAME:PASSWORD");
    size_t name_length = (size_t)(colon - text);
    if (!check_name(text, name_length, error) || !check_password(colon + 1, error))
        return false;
    settings->users =
        allocated(reallocarray(settings->users, settings->user_count + 1, sizeof *settings->users));
    settings->users[settings->user_count++] = (struct setting_user){
        .name = allocated(strndup(text, name_length)), .password = allocated(strdup(colon + 1))};
    return true;
}

static bool add_vhost(struct settings *settings, const char *text, struct setting_error *error) {
    if (!check_name(text, strlen(text), error))
        return false;
    settings->vhosts = allocated(
        reallocarray(settings->vhosts, settings->vhost_count + 1, sizeof *settings->vhosts));
    settings->vhosts[settings->vhost_count++] = allocated(strdup(text));
    return true;
}

static bool add_rabbitmq_conf(struct settings *settings, const char *text) {
    size_t count = ++settings->rabbitmq_conf_count;
    settings->rabbitmq_confs =
        allocated(reallocarray(settings->rabbitmq_confs, count, sizeof *settings->rabbitmq_confs));
    settings->rabbitmq_confs[count - 1] = NULL;
    return parse_path(&settings->rabbitmq_confs[count - 1], text);
}

static void free_list(char ***items, size_t count) {
    for (size_t i = 0; i < count; i++)
        free((*items)[i]);
    free(*items);
    *items = NULL;
}

bool setting_parse(const struct setting *setting, struct settings *settings, const char *text,
                   struct setting_error *error) {
    void *field = (char *)settings + setting->offset;
    if (*text == '\0')
        return setting_fail(error, "the value is missing");
    switch (setting->type) {
    case SETTING_PATH:
        return parse_path(field, text);
    case SETTING_TEXT:
        return replace_text(field, strdup(text));
    case SETTING_ADDRESS:
        return parse_address(field, text, error);
    case SETTING_NAME:
        return check_name(text, strlen(text), error) && replace_text(field, strdup(text));
    case SETTING_PASSWORD:
        return check_password(text, error) && replace_text(field, strdup(text));
    case SETTING_SWITCH:
        return parse_switch(field, text, error);
    case SETTING_CHOICE:
        return parse_choice(setting->argument, field, text, error);
    case SETTING_USERS:
        return add_user(settings, text, error);
    case SETTING_VHOSTS:
        return add_vhost(settings, text, error);
    case SETTING_RABBITMQ_CONFS:
        return add_rabbitmq_conf(settings, text);
    case SETTING_PORT:
        if (strcasecmp(text, "off") != 0)
            return parse_number(setting, field, text, error);
        *(int *)field = PORT_OFF;
        return true;
    default:
        return parse_number(setting, field, text, error);
    }
}

void setting_clear(const struct setting *setting, struct settings *settings) {
    void *field = (char *)settings + setting->offset;
    switch (setting->type) {
    case SETTING_PORT:
        *(int *)field = PORT_UNSET;
        return;
    case SETTING_PATH:
    case SETTING_TEXT:
    case SETTING_ADDRESS:
    case SETTING_NAME:
    case SETTING_PASSWORD:
        free(*(char **)field);
        break;
    case SETTING_USERS:
        for (size_t i = 0; i < settings->user_count; i++) {
            free(settings->users[i].name);
            free(settings->users[i].password);
        }
        free(settings->users);
        settings->users = NULL;
        break;
    case SETTING_VHOSTS:
        free_list(&settings->vhosts, settings->vhost_count);
        break;
    case SETTING_RABBITMQ_CONFS:
        free_list(&settings->rabbitmq_confs, settings->rabbitmq_conf_count);
        break;
    default:
        break;
    }
    memset(field, 0, setting->width);
}

bool setting_is_repeatable(const struct setting *setting) {
    return setting->type == SETTING_USERS || setting->type == SETTING_VHOSTS ||
           setting->type == SETTING_RABBITMQ_CONFS;
}
