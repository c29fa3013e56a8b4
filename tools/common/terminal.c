#include "tools/common/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "tools/common/text.h"

enum { PROGRESS_SILENCE_MS = 500, PROGRESS_INTERVAL_MS = 100 };

#define ERASE_LINE "\r\033[K"

static struct {
    uint64_t next_at;
    bool on_screen;
} progress;

bool terminal_has_colour(FILE *stream) {
    const char *no_colour = getenv("NO_COLOR");
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && (no_colour == NULL || no_colour[0] == '\0') &&
           (kind == NULL || strcmp(kind, "dumb") != 0);
}

const char *colour_code(enum colour colour) {
    static const char *const codes[] = {
        [COLOUR_NONE] = "\033[0m",  [COLOUR_BOLD] = "\033[1m",   [COLOUR_DIM] = "\033[2m",
        [COLOUR_RED] = "\033[31m",  [COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
        [COLOUR_CYAN] = "\033[36m",
    };
    return codes[colour];
}

size_t terminal_width(FILE *stream) {
    struct winsize window;
    return ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
}

bool output_is_piped(void) {
    struct stat status;
    return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

__attribute__((format(printf, 1, 0))) static void complain_list(const char *format,
                                                                va_list arguments) {
    struct buffer text = {0};
    struct buffer escaped = {0};
    put_format_list(&text, format, arguments);
    put_escaped(&escaped, buffer_bytes(&text), 0);
    progress_clear();
    fprintf(stderr, "%s: %.*s\n", program_invocation_short_name, BYTES_ARGS(escaped));
    buffer_free(&text);
    buffer_free(&escaped);
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain_list(format, arguments);
    va_end(arguments);
}

int complain_of_usage(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain_list(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
    return EXIT_USAGE;
}

/* Jansson leaves DEL and the C1 controls as they are, and terminals obey the latter. */
static int put_json_piece(const char *piece, size_t size, void *out) {
    enum { DELETE = 0x7f, C1_LEAD = 0xc2, C1_END = 0xa0 };
    const uint8_t *bytes = (const uint8_t *)piece;
    size_t start = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_c1 = bytes[i] == C1_LEAD && i + 1 < size && bytes[i + 1] < C1_END;
        if (!is_c1 && bytes[i] != DELETE)
            continue;
        put_bytes(out, (struct amqp_bytes){bytes + start, i - start});
        i += is_c1;
        put_format(out, "\\u%04x", bytes[i]);
        start = i + 1;
    }
    put_bytes(out, (struct amqp_bytes){bytes + start, size - start});
    return 0;
}

void print_json(FILE *stream, const json_t *value, size_t flags) {
    struct buffer text = {0};
    json_dump_callback(value, put_json_piece, &text, flags | JSON_ENCODE_ANY);
    put_u8(&text, '\n');
    fwrite(text.data, 1, text.size, stream);
    buffer_free(&text);
}

void progress_show(const char *label, uint64_t done, uint64_t total) {
    uint64_t now = clock_monotonic_ms();
    if (progress.next_at == 0)
        progress.next_at = isatty(STDERR_FILENO) ? now + PROGRESS_SILENCE_MS : UINT64_MAX;
    if (now < progress.next_at)
        return;
    progress.next_at = now + PROGRESS_INTERVAL_MS;
    progress.on_screen = true;
    char text[TEXT_SHORT_SIZE];
    fprintf(stderr, ERASE_LINE "%s %s", label, format_count(done, text));
    if (total < done || total == 0)
        return;
    static const char full[] = "########################";
    double share = (double)done / (double)total;
    int width = (int)strlen(full);
    fprintf(stderr, " of %s (%.0f%%) [%-*.*s]", format_count(total, text), 100 * share, width,
            (int)(share * width), full);
}

void progress_clear(void) {
    if (progress.on_screen)
        fputs(ERASE_LINE, stderr);
    progress.on_screen = false;
}
