/* Any bytes as a configuration file: they are read, or refused with the file's name and a line. */
#include "server/settings/settings_file.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *file = fmemopen((void *)data, size, "r");
    assert(file != NULL);
    struct settings settings;
    struct setting_error error;
    settings_init(&settings);
    if (settings_read_file(&settings, file, "wqd.conf", &error)) {
        assert(settings.port >= 0 && settings.port <= UINT16_MAX);
        assert(settings.frame_max >= 4096 && settings.max_channels <= UINT16_MAX);
        assert(settings.data_dir[0] != '\0');
    } else {
        assert(strncmp(error.text, "wqd.conf:", 9) == 0);
    }
    settings_free(&settings);
    fclose(file);
    return 0;
}
