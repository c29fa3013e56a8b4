/* A definitions file may refer to what the store holds, and the store may be in use. So the file is
 * tried on a throwaway broker that has a copy of the store's definitions. */
#include "server/check_config.h"

#include <errno.h>
#include <limits.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/definitions/file.h"
#include "server/etcd/process.h"
#include "server/net/tls.h"
#include "server/peer/secret.h"
#include "server/run/scratch.h"
#include "server/service.h"
#include "storage/file_names.h"
#include "storage/view.h"

static bool check_tls(const struct settings *settings) {
    if (settings->tls_port < 0 && settings->https_port < 0)
        return true;
    SSL_CTX *tls = tls_load(settings);
    bool sound = tls != NULL;
    SSL_CTX_free(tls);
    return sound;
}

static bool check_cluster(const struct settings *settings) {
    if (settings->cluster == NULL)
        return true;
    struct etcd_endpoints endpoints = {0};
    char *program = settings->etcd == NULL ? etcd_find_program(settings) : NULL;
    bool has_etcd =
        settings->etcd == NULL ? program != NULL : etcd_endpoints_load(&endpoints, settings);
    free(program);
    etcd_endpoints_free(&endpoints);
    struct secret secret;
    return secret_load(&secret, settings->cluster_secret_file) && has_etcd;
}

static struct broker *open_throwaway(const struct broker_options *options) {
    struct store_error error;
    struct broker *broker = broker_open(options, &error);
    if (broker == NULL)
        log_error("cannot check the definitions: %s", error.text);
    return broker;
}

static bool copy_definition(void *broker, const struct definition *definition) {
    struct definition copy = *definition;
    copy.id = broker_new_id(broker);
    broker_put_definition(broker, &copy);
    return true;
}

static bool has_no_store(const char *data_dir) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" CURRENT_FILE, data_dir);
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static bool copy_definitions(const char *data_dir, struct broker_options options) {
    if (data_dir == NULL || has_no_store(data_dir))
        return true;
    struct store_error error;
    struct view *view = view_open(data_dir, &error);
    if (view == NULL) {
        log_warning("checking the definitions as for a new store: %s", error.text);
        return true;
    }
    options.restore_access = NULL;
    struct broker *broker = open_throwaway(&options);
    if (broker != NULL)
        view_definitions(view, 0, copy_definition, broker);
    bool whole = view_fault(view) == NULL;
    if (!whole)
        log_error("the store in %s is damaged: %s; see wqdump --verify", data_dir,
                  view_fault(view));
    view_close(view);
    return broker != NULL && broker_close(broker) && whole;
}

static bool check_definitions_in(const struct settings *settings, const char *directory) {
    struct auth *auth = auth_new(settings);
    if (auth == NULL) {
        log_error("cannot check the definitions: %s", strerror(errno));
        return false;
    }
    struct broker_options options = broker_options_of(settings, auth);
    options.data_directory = directory;
    options.disk_reserve = 1;
    struct broker *broker =
        copy_definitions(settings->data_dir, options) ? open_throwaway(&options) : NULL;
    struct amqp_error error;
    bool started = broker != NULL && auth_start(auth, broker, &error);
    if (broker != NULL && !started)
        log_error("%s", error.text);
    bool sound = started && definitions_file_check(settings, broker, auth);
    auth_free(auth);
    if (broker != NULL)
        broker_close(broker);
    return sound;
}

static bool check_definitions(const struct settings *settings) {
    if (settings->definitions == NULL)
        return true;
    struct scratch scratch;
    char *directory = scratch_create(&scratch);
    if (directory == NULL)
        return false;
    /* The throwaway broker's changes are no news. */
    log_configure(LOG_LEVEL_WARNING, settings->log_format);
    bool sound = check_definitions_in(settings, directory);
    scratch_remove(&scratch);
    free(directory);
    return sound;
}

int check_config(const struct settings *settings) {
    bool tls_is_sound = check_tls(settings);
    bool cluster_is_sound = check_cluster(settings);
    if (!check_definitions(settings) || !tls_is_sound || !cluster_is_sound)
        return EXIT_FAILURE;
    puts("The settings are valid.");
    return EXIT_SUCCESS;
}
