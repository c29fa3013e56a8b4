#include "tools/common/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/memory.h"

enum { ESCAPE_SIZE = 12 };

static size_t character_width(ucs4_t character) {
    int width = uc_width(character, "UTF-8");
    return width > 0 ? (size_t)width : 0;
}

/* Takes one character, or one byte that is none, and returns it as it is shown. */
static struct amqp_bytes take_shown(struct cursor *text, char escape[ESCAPE_SIZE]) {
    static const char named[] = "\\\n\r\t";
    static const char names[] = "\\nrt";
    ucs4_t character;
    int size = u8_mbtoucr(&character, text->next, text->left);
    struct amqp_bytes taken = {text->next, size > 0 ? (size_t)size : 1};
    take_bytes(text, taken.size);
    const char *found = taken.data[0] != '\0' ? strchr(named, taken.data[0]) : NULL;
    if (found != NULL)
        snprintf(escape, ESCAPE_SIZE, "\\%c", names[found - named]);
    else if (size > 0 && !uc_is_general_category_withtable(
                             character, UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf |
                                            UC_CATEGORY_MASK_Zl | UC_CATEGORY_MASK_Zp))
        return taken;
    else if (taken.size == 1)
        snprintf(escape, ESCAPE_SIZE, "\\x%02x", taken.data[0]);
    else
        snprintf(escape, ESCAPE_SIZE, character > UINT16_MAX ? "\\U%08x" : "\\u%04x", character);
    return bytes_of(escape);
}

void put_escaped(struct buffer *out, struct amqp_bytes bytes, size_t width_max) {
    size_t width = 0;
    size_t size_with_room = out->size; /* the most that leaves a column for the ellipsis */
    for (struct cursor text = cursor_over(bytes); text.left > 0;) {
        char escape[ESCAPE_SIZE];
        struct amqp_bytes shown = take_shown(&text, escape);
        width += text_width(shown);
        /* Combining marks take no columns, so bytes are bounded too. */
        if (width_max > 0 && (width > width_max || bytes.size - text.left > 16 * width_max)) {
            out->size = size_with_room;
            put_bytes(out, bytes_of("…"));
            return;
        }
        put_bytes(out, shown);
        if (width < width_max)
            size_with_room = out->size;
    }
}

void print_escaped(FILE *stream, struct amqp_bytes bytes) {
    struct buffer text = {0};
    put_escaped(&text, bytes, 0);
    fprintf(stream, "%.*s", BYTES_ARGS(text));
    buffer_free(&text);
}

size_t text_width(struct amqp_bytes text) {
    size_t width = 0;
    for (size_t at = 0; at < text.size;) {
        ucs4_t character;
        at += (size_t)u8_mbtouc(&character, text.data + at, text.size - at);
        width += character_width(character);
    }
    return width;
}

void put_format_list(struct buffer *out, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    vsnprintf((char *)buffer_extend(out, size), size, format, again);
    out->size--;
    va_end(again);
}

void put_format(struct buffer *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    put_format_list(out, format, arguments);
    va_end(arguments);
}

char *format_count(uint64_t count, char text[TEXT_SHORT_SIZE]) {
    char digits[TEXT_SHORT_SIZE];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    char *next = text;
    for (int i = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    *next = '\0';
    return text;
}

char *format_size(uint64_t bytes, char text[TEXT_SHORT_SIZE]) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1023.95 && unit + 1 < ARRAY_COUNT(units); unit++)
        size /= 1024;
    snprintf(text, TEXT_SHORT_SIZE, "%.*f %s", unit > 0, size, units[unit]);
    return text;
}

char *format_age(uint64_t milliseconds, char text[TEXT_SHORT_SIZE]) {
    uint64_t seconds = milliseconds / 1000;
    uint64_t minutes = seconds / 60;
    uint64_t hours = minutes / 60;
    if (seconds == 0)
        snprintf(text, TEXT_SHORT_SIZE, "%" PRIu64 "ms", milliseconds);
    else if (minutes == 0)
        snprintf(text, TEXT_SHORT_SIZE, "%" PRIu64 "s", seconds);
    else if (hours == 0)
        snprintf(text, TEXT_SHORT_SIZE, "%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
    else if (hours < 24)
        snprintf(text, TEXT_SHORT_SIZE, "%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
    else
        snprintf(text, TEXT_SHORT_SIZE, "%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
    return text;
}

bool parse_count(const char *text, uint64_t *count) {
    errno = 0;
    *count = strtoull(text, NULL, 10);
    return errno == 0 && text[0] != '\0' && text[strspn(text, "0123456789")] == '\0';
}
