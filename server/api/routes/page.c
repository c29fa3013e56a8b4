#include <event2/buffer.h>

#include "server/api/routes/table.h"
#include "server/web/web.h"

static bool get_page_file(struct request *request) {
    struct amqp_bytes file = request_variable(request, "file"), content;
    struct buffer name = {0};
    put_bytes(&name, (struct amqp_bytes){(const uint8_t *)request->pattern,
                                         strcspn(request->pattern, ":")});
    put_bytes(&name, file.size > 0 ? file : bytes_of("index.html"));
    if (!web_find_file(pool_keep_buffer(&request->pool, name), &content, &request->content_type))
        return reply_not_found(request);
    evbuffer_add_reference(request->out, content.data, content.size, NULL, NULL);
    return reply_end(request);
}

const struct api_route page_routes[] = {
    {GET, AT("", get_page_file), .open = true},
    {GET, AT(":file", get_page_file), .open = true},
    {GET, AT("styles/:file", get_page_file), .open = true},
    {GET, AT("lib/:file", get_page_file), .open = true},
    {GET, AT("ui/:file", get_page_file), .open = true},
    {GET, AT("actions/:file", get_page_file), .open = true},
    {GET, AT("views/:file", get_page_file), .open = true},
    {.pattern = NULL},
};
