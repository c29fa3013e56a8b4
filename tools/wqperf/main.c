/* wqperf: a load generator for any AMQP 0-9-1 broker. */
#include <inttypes.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "tools/common/terminal.h"
#include "tools/wqperf/consumer.h"
#include "tools/wqperf/producer.h"
#include "tools/wqperf/queues.h"
#include "tools/wqperf/report.h"

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = 1;
}

/* The first interrupt ends the run in order, and a second at once. */
static void prepare_process(void) {
    struct sigaction once = {.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

static bool open_client(const struct load *load, struct client **client, const char *name) {
    *client = client_open(&(struct client_options){.url = load->options->uri, .name = name});
    return client_error(*client) == NULL;
}

/* Connections mostly fail together, so only the first says why. */
static void close_client(struct client *client, bool *failed) {
    if (client == NULL)
        return;
    if (!client_end(client) && !*failed) {
        complain("%s", client_error(client));
        *failed = true;
    }
    client_close(client);
}

static bool open_workers(struct load *load) {
    const struct options *options = load->options;
    bool going = true;
    for (size_t i = 0; going && i < options->producers; i++)
        going = open_client(load, &load->producers[i].client, "wqperf producer") &&
                producer_start(load, &load->producers[i]);
    for (size_t i = 0; going && i < options->consumers; i++)
        going = open_client(load, &load->consumers[i].client, "wqperf consumer") &&
                consumer_start(load, &load->consumers[i]);
    return going;
}

static void close_workers(struct load *load, bool *failed) {
    for (size_t i = 0; i < load->options->producers; i++) {
        close_client(load->producers[i].client, failed);
        producer_free(&load->producers[i]);
    }
    for (size_t i = 0; i < load->options->consumers; i++)
        close_client(load->consumers[i].client, failed);
}

static bool judge(struct load *load) {
    if (load->tally.damaged > 0) {
        complain("a message was damaged, or was not sent by wqperf");
        return false;
    }
    queues_count_lost(load);
    if (load->lost > 0)
        complain("%" PRIu64 " messages were lost", load->lost);
    return load->lost == 0;
}

static bool run(struct load *load) {
    bool failed = false;
    bool started =
        open_client(load, &load->control, "wqperf") && queues_prepare(load) && open_workers(load);
    if (started)
        load_run(load, &interrupted);
    close_workers(load, &failed);
    failed = failed || (started && !judge(load));
    queues_finish(load);
    close_client(load->control, &failed);
    if (started)
        report_result(load);
    return !failed;
}

static int run_with(const struct options *options) {
    struct load *load = must_calloc(1, sizeof *load);
    load->options = options;
    load->producers = must_calloc(options->producers, sizeof *load->producers);
    load->consumers = must_calloc(options->consumers, sizeof *load->consumers);
    load->body = must_malloc(options->size);
    RAND_bytes(load->body, (int)options->size);
    RAND_bytes((uint8_t *)&load->first_sender, sizeof load->first_sender);
    prepare_process();
    bool passed = run(load);
    buffer_free(&load->properties);
    buffer_free(&load->headers);
    free(load->producers);
    free(load->consumers);
    free(load->body);
    free(load);
    return passed && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    struct options options;
    int status = options_parse(&options, argc, argv);
    if (status == FLAGS_PROCEED)
        status = run_with(&options);
    buffer_free(&options.queue_arguments);
    return status;
}
