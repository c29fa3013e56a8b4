#include "tools/wqctl/parse.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/argv.h"
#include "base/memory.h"
#include "tools/common/terminal.h"
#include "tools/wqctl/help.h"

static bool add_option(struct call *call, enum option_id id, const char *text) {
    const struct option_spec *spec = &option_specs[id];
    char flag[64];
    snprintf(flag, sizeof flag, "--%s", spec->name);
    /* Letting the last one win would turn `remove --id A --id B` into half of what was asked. */
    if (spec->value != NULL && !spec->repeatable && call_has(call, id)) {
        complain_of_usage("%s may be given only once", flag);
        return false;
    }
    struct given_option *given = &call->options[call->option_count++];
    *given = (struct given_option){.id = id, .text = text != NULL ? text : ""};
    return value_parse(spec->kind, flag, given->text, &given->number);
}

static bool add_item(struct call *call, struct argv_item item) {
    if (item.id >= 0)
        return add_option(call, (enum option_id)item.id, item.value);
    if (item.id == ARGV_WORD)
        call->words[call->word_count++] = item.value;
    else
        complain_of_usage(item.id == ARGV_UNKNOWN ? "unknown option '%.*s'" : "%.*s needs a value",
                          BYTES_ARGS(item.typed));
    return item.id == ARGV_WORD;
}

/* Two options are called --exchange, and `left_out` is one of them. */
static struct argv_reader *open_reader(int argc, char **argv, enum option_id left_out) {
    struct argv_reader *reader = argv_open(argc, argv, ARGV_WORDS_IN_ORDER);
    for (int id = 0; id < OPTION_COUNT; id++)
        if (id != (int)left_out)
            argv_add(reader, id, option_specs[id].name, id == OPT_HELP ? 'h' : 0,
                     option_specs[id].value != NULL ? ARGV_NEEDS_VALUE : ARGV_NO_VALUE);
    return reader;
}

/* Only the command tells whether --exchange is a switch or has a value. */
static bool exchange_is_a_switch(int argc, char **argv) {
    char *words[2];
    size_t count = 0;
    struct argv_reader *reader = open_reader(argc, argv, OPT_EXCHANGE);
    for (struct argv_item item;
         count < ARRAY_COUNT(words) && (item = argv_next(reader)).id != ARGV_END;)
        if (item.id == ARGV_WORD)
            words[count++] = item.value;
    for (int rest = argv_close(reader); count == 0 && rest < argc; rest++)
        words[count++] = argv[rest];
    const struct command *command = command_find(words, count, &(size_t){0});
    return command != NULL && options_have(command->options, OPT_IN_EXCHANGE);
}

static bool read_words_and_options(struct call *call, int argc, char **argv) {
    struct argv_reader *reader =
        open_reader(argc, argv, exchange_is_a_switch(argc, argv) ? OPT_EXCHANGE : OPT_IN_EXCHANGE);
    bool valid = true;
    for (struct argv_item item; valid && (item = argv_next(reader)).id != ARGV_END;)
        valid = add_item(call, item);
    for (int rest = argv_close(reader); valid && rest < argc; rest++)
        call->words[call->word_count++] = argv[rest];
    return valid;
}

/* An empty name, as an unset shell variable gives, would leave the route of something else,
 * and an empty filter might pick everything. */
static int check_names(const struct call *call) {
    if (*call_text(call, OPT_VHOST, "/") == '\0')
        return complain_of_usage("--vhost is empty");
    for (size_t i = 0; i < call->option_count; i++) {
        const struct given_option *given = &call->options[i];
        if (options_have(FILTER_OPTIONS, given->id) && *given->text == '\0')
            return complain_of_usage("--%s is empty", option_specs[given->id].name);
    }
    const char *route = call->command->route;
    for (const char *at = route != NULL ? route : ""; *at != '\0'; at++) {
        if (at[0] == '$' && isdigit((unsigned char)at[1]) && *call->arguments[at[1] - '1'] == '\0')
            return complain_of_usage("%s was given an empty name", call->command->name);
    }
    return CALL_PROCEED;
}

static int check_against_command(const struct call *call, size_t argument_count) {
    const struct command *command = call->command;
    for (size_t i = 0; i < call->option_count; i++) {
        enum option_id id = call->options[i].id;
        if (!options_have(command->options | COMMON_OPTIONS, id))
            return complain_of_usage("%s does not take --%s", command->name, option_specs[id].name);
    }
    size_t least, most;
    command_count_arguments(command, &least, &most);
    if (argument_count < least || argument_count > most)
        return complain_of_usage("%s takes %s", command->name,
                                 most > 0 ? command->arguments : "no arguments");
    if (call_has(call, OPT_DATA_DIR) && call_has(call, OPT_URL))
        return complain_of_usage("give --data-dir or --url, not both");
    return check_names(call);
}

/* For a call that names no command. */
static int guide(char *const *words, bool asked) {
    if (words[0] != NULL && !command_is_family(words[0]))
        return complain_of_usage("unknown command '%s'", words[0]);
    if (words[0] != NULL && words[1] != NULL)
        return complain_of_usage("unknown command '%s %s'", words[0], words[1]);
    FILE *stream = asked ? stdout : stderr;
    if (words[0] != NULL)
        help_print_family(stream, words[0]);
    else
        help_print(stream);
    return asked ? EXIT_SUCCESS : EXIT_USAGE;
}

int call_parse(struct call *call, int argc, char **argv) {
    *call = (struct call){.words = must_calloc((size_t)argc + 1, sizeof *call->words),
                          .options = must_calloc((size_t)argc, sizeof *call->options)};
    if (!read_words_and_options(call, argc, argv))
        return EXIT_USAGE;
    if (call_has(call, OPT_VERSION)) {
        puts("wqctl " WQD_VERSION);
        return EXIT_SUCCESS;
    }

    size_t skipped = call->word_count > 0 && strcmp(call->words[0], "help") == 0 ? 1 : 0;
    bool wants_help = skipped > 0 || call_has(call, OPT_HELP);
    size_t used = 0;
    call->command = command_find(call->words + skipped, call->word_count - skipped, &used);
    if (call->command == NULL)
        return guide(call->words + skipped, wants_help);
    if (wants_help) {
        help_print_command(stdout, call->command);
        return EXIT_SUCCESS;
    }
    call->arguments = call->words + used;
    return check_against_command(call, call->word_count - used);
}
