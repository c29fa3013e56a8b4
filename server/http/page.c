#include <event2/buffer.h>

#include "server/http/api.h"
#include "server/http/page_files.h"

static const char *content_type_of(const char *name) {
    static const struct {
        const char *extension, *type;
    } types[] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(types); i++) {
        if (strcmp(strrchr(name, '.'), types[i].extension) == 0)
            return types[i].type;
    }
    return "application/octet-stream";
}

bool get_page_file(struct request *request) {
    struct amqp_bytes name = request->name.size > 0 ? request->name : bytes_of("index.html");
    for (const struct page_file *file = page_files; file->name != NULL; file++) {
        if (!bytes_are(name, file->name))
            continue;
        request->content_type = content_type_of(file->name);
        evbuffer_add_reference(request->out, file->data, file->size, NULL, NULL);
        return reply_end(request);
    }
    return reply_not_found(request);
}
