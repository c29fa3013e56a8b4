/* wqctl: looks at a running broker and changes it, through the HTTP API. */

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>

#include "tools/common/terminal.h"
#include "tools/wqctl/api.h"
#include "tools/wqctl/parse.h"

#define DEFAULT_DATA_DIR "wqd-data"

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

/* `wqd run` sets both variables. The directory comes first, as it outlasts a changed password. */
static struct api *open_api(struct call *call) {
    const char *data_dir = call_text(call, OPT_DATA_DIR, NULL);
    const char *url = call_text(call, OPT_URL, NULL);
    if (data_dir == NULL && url == NULL) {
        data_dir = variable("WQD_DATA_DIR");
        url = variable("WQD_URL");
    }
    call->url = data_dir == NULL ? url : NULL;
    if (call->url != NULL)
        return api_by_url(url, call_text(call, OPT_CACERT, NULL));
    return api_by_directory(data_dir != NULL ? data_dir : DEFAULT_DATA_DIR);
}

static int run(struct call *call) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    call->api = open_api(call);
    if (call->api != NULL)
        api_set_answer_timeout(call->api,
                               call_number(call, OPT_ANSWER_TIMEOUT, DEFAULT_ANSWER_TIMEOUT_MS));
    int status = call->api != NULL ? call->command->run(call) : EXIT_FAILURE;
    api_close(call->api);
    curl_global_cleanup();
    return status;
}

int main(int argc, char **argv) {
    struct call call;
    int status = call_parse(&call, argc, argv);
    if (status == CALL_PROCEED)
        status = run(&call);
    call_free(&call);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
