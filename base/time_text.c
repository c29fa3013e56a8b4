#include "base/time_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"

#define DURATION_MAX_MS 1e15
#define DIGITS "0123456789"

/* Fewer digits are more likely seconds, and as milliseconds would mean a day in 1970. */
enum { EPOCH_DIGITS_MIN = 13, EPOCH_DIGITS_MAX = 15 };

/* Takes a unit off the front of `*text`. Returns its milliseconds, or 0 if there is none. */
static double take_time_unit(char **text) {
    static const struct {
        const char *name;
        double milliseconds;
    } units[] = {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};

    for (size_t i = 0; i < ARRAY_COUNT(units); i++) {
        size_t length = strlen(units[i].name);
        if (strncmp(*text, units[i].name, length) == 0) {
            *text += length;
            return units[i].milliseconds;
        }
    }
    return 0;
}

bool duration_parse(const char *text, uint64_t *milliseconds) {
    double total = 0;
    do {
        if (!isdigit((unsigned char)*text))
            return false;
        char *end;
        double amount = strtod(text, &end);
        double unit = take_time_unit(&end);
        total += amount * unit;
        if (unit == 0 || total > DURATION_MAX_MS)
            return false;
        text = end;
    } while (*text != '\0');
    *milliseconds = (uint64_t)(total + 0.5);
    return true;
}

/* Each of these returns what follows, or NULL if the text is wrong. */

static const char *take_fraction(const char *text, unsigned *milliseconds) {
    size_t digits = strspn(text, DIGITS);
    for (size_t i = 0; i < 3; i++)
        *milliseconds = *milliseconds * 10 + (i < digits ? (unsigned)(text[i] - '0') : 0);
    return digits > 0 ? text + digits : NULL;
}

static const char *take_time_of_day(const char *text, struct tm *time, unsigned *milliseconds) {
    text = strptime(text, "%H:%M", time);
    if (text == NULL || *text != ':')
        return text;
    text = strptime(text, ":%S", time);
    return text != NULL && *text == '.' ? take_fraction(text + 1, milliseconds) : text;
}

bool date_parse(const char *text, uint64_t *milliseconds) {
    size_t digits = strspn(text, DIGITS);
    if (text[digits] == '\0') {
        *milliseconds = strtoull(text, NULL, 10);
        return digits >= EPOCH_DIGITS_MIN && digits <= EPOCH_DIGITS_MAX;
    }
    struct tm time = {.tm_isdst = -1};
    unsigned fraction = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &time);
    if (rest != NULL && (*rest == 'T' || *rest == ' '))
        rest = take_time_of_day(rest + 1, &time, &fraction);
    bool has_zone = rest != NULL && *rest != '\0';
    if (has_zone)
        rest = strptime(rest, "%z", &time);
    if (rest == NULL || *rest != '\0')
        return false;
    int day = time.tm_mday;
    long offset = time.tm_gmtoff;
    time_t seconds = has_zone ? timegm(&time) - offset : mktime(&time);
    *milliseconds = (uint64_t)seconds * 1000 + fraction;
    return seconds >= 0 && time.tm_mday == day; /* 30 February has become a day in March. */
}
