#include <event2/buffer.h>

#include "server/api/routes/table.h"
#include "server/web/web.h"

static bool get_page_file(struct request *request) {
    struct amqp_bytes name = request_variable(request, "file"), content;
    if (!web_find_file(name.size > 0 ? name : bytes_of("index.html"), &content,
                       &request->content_type))
        return reply_not_found(request);
    evbuffer_add_reference(request->out, content.data, content.size, NULL, NULL);
    return reply_end(request);
}

const struct api_route page_routes[] = {
    {GET, AT("", get_page_file), .open = true},
    {GET, AT(":file", get_page_file), .open = true},
    {.pattern = NULL},
};
