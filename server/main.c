#include "server/check_config.h"
#include "server/serve.h"

int main(int argc, char **argv) {
    struct settings settings;
    int status = settings_load(&settings, argc, argv);
    if (status == SETTINGS_PROCEED)
        status = run_main(&settings, serve);
    else if (status == SETTINGS_CHECK)
        status = check_config(&settings);
    settings_free(&settings);
    return status;
}
