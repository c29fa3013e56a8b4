#include "server/settings/settings_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

struct reader {
    struct settings *settings;
    unsigned line_number;
    unsigned set_on_line[SETTINGS_MAX];
    struct setting_error cause;
};

static bool starts_comment(const char *text) {
    return *text == '#' || *text == ';';
}

/* A comment follows white space, so a password may hold '#'. Within quotes anything goes. */
static bool bare_value(const char *text, char value[SETTINGS_LINE_SIZE],
                       struct setting_error *error) {
    const char *end = text;
    if (*text == '"' || *text == '\'') {
        end = strchr(text + 1, *text);
        if (end == NULL)
            return setting_fail(error, "the closing quote is missing");
        const char *rest = end + 1 + strspn(end + 1, " \t");
        if (*rest != '\0' && !starts_comment(rest))
            return setting_fail(error, "there is text after the closing quote");
        text++;
    } else if (strncmp(text, "\u201c", 3) == 0 || strncmp(text, "\u2018", 3) == 0) {
        return setting_fail(error, "the quotes are typographic; use \" or '");
    } else if (!starts_comment(text)) {
        while (*end != '\0' &&
               !(isblank((unsigned char)*end) && starts_comment(end + strspn(end, " \t"))))
            end++;
    }
    snprintf(value, SETTINGS_LINE_SIZE, "%.*s", (int)(end - text), text);
    return true;
}

/* Sections only group lines for whoever reads the file. */
static int take_pair(void *context, const char *section, const char *key, const char *text) {
    (void)section;
    struct reader *reader = context;
    const struct setting *setting = setting_find(key);
    if (setting == NULL)
        return setting_fail(&reader->cause, "unknown setting '%s'; `wqd --help` lists them", key);
    if (setting->offset == offsetof(struct settings, config))
        return setting_fail(&reader->cause, "%s: one file cannot name another", key);

    unsigned *earlier_line = &reader->set_on_line[setting - setting_table];
    if (*earlier_line != 0 && !setting_is_repeatable(setting))
        return setting_fail(&reader->cause, "%s: already set on line %u", key, *earlier_line);
    *earlier_line = reader->line_number;

    char value[SETTINGS_LINE_SIZE];
    struct setting_error error;
    if (!bare_value(text, value, &error) ||
        !setting_parse(setting, reader->settings, value, &error))
        return setting_fail(&reader->cause, "%s: %s", key, error.text);
    return true;
}

/* Text pasted from a web page has no-break spaces, which would become part of a path unseen. */
static void plain_spaces_outside_quotes(char *line) {
    char *space;
    while ((space = strstr(line, "\u00a0")) != NULL && space < line + strcspn(line, "\"'")) {
        *space = ' ';
        memmove(space + 1, space + 2, strlen(space + 2) + 1);
    }
}

bool settings_read_line(FILE *file, char line[SETTINGS_LINE_SIZE], struct setting_error *error) {
    size_t length = 0;
    int byte;
    while ((byte = getc(file)) != EOF && byte != '\n' && byte != '\r') {
        if (byte == '\0')
            return setting_fail(error, "the file is UTF-16 or binary; save it as UTF-8");
        if (length == SETTINGS_LINE_SIZE - 1)
            return setting_fail(error, "the line is longer than %d bytes", SETTINGS_LINE_SIZE - 1);
        line[length++] = (char)byte;
    }
    line[length] = '\0';
    plain_spaces_outside_quotes(line);
    if (byte == '\r' && (byte = getc(file)) != '\n')
        ungetc(byte, file);
    return !ferror(file) || setting_fail(error, "%s", strerror(errno));
}

bool settings_read_file(struct settings *settings, FILE *file, const char *name,
                        struct setting_error *error) {
    /* Debian's inih takes its options at run time. It would cut a quoted value at " ;". */
    ini_allow_inline_comments = false;
    ini_max_line = SETTINGS_LINE_SIZE + 2;

    struct reader reader = {.settings = settings, .cause = {"expected `key = value`"}};
    char line[SETTINGS_LINE_SIZE];
    while (!feof(file)) {
        reader.line_number++;
        if (!settings_read_line(file, line, &reader.cause) ||
            ini_parse_string(line, take_pair, &reader) != 0)
            return setting_fail(error, "%s:%u: %s", name, reader.line_number, reader.cause.text);
    }
    return true;
}
