#include "server/web/web.h"

#include "base/memory.h"
#include "server/web/files.h"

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

bool web_find_file(struct amqp_bytes name, struct amqp_bytes *content, const char **content_type) {
    for (const struct page_file *file = page_files; file->name != NULL; file++) {
        if (!bytes_are(name, file->name))
            continue;
        *content = (struct amqp_bytes){file->data, file->size};
        *content_type = content_type_of(file->name);
        return true;
    }
    return false;
}
