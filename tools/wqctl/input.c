#include "tools/wqctl/input.h"

#include <errno.h>

#include "tools/common/terminal.h"

bool input_read(const char *path, struct buffer *out) {
    bool named = path != NULL && strcmp(path, "-") != 0;
    FILE *stream = named ? fopen(path, "rbe") : stdin;
    uint8_t chunk[BUFSIZ];
    for (size_t size; stream != NULL && (size = fread(chunk, 1, sizeof chunk, stream)) > 0;)
        put_bytes(out, (struct amqp_bytes){chunk, size});
    bool complete = stream != NULL && !ferror(stream);
    if (!complete)
        complain("cannot read %s: %s", named ? path : "standard input", strerror(errno));
    if (named && stream != NULL)
        fclose(stream);
    return complete;
}

bool input_start_text(struct amqp_bytes *text) {
    struct amqp_bytes mark = bytes_of("\xef\xbb\xbf");
    if (bytes_start_with(*text, mark))
        *text = (struct amqp_bytes){text->data + mark.size, text->size - mark.size};
    if (bytes_start_with(*text, bytes_of("\xff\xfe")) ||
        bytes_start_with(*text, bytes_of("\xfe\xff"))) {
        complain("the input is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`");
        return false;
    }
    return true;
}
