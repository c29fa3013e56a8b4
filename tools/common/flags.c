#include "tools/common/flags.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/argv.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"

enum { ID_HELP, ID_VERSION, ID_FIRST_FLAG };
enum { HELP_TERM_WIDTH = 30 };

static void print_flag(const struct flag *flag) {
    struct buffer term = {0};
    if (flag->letter != 0)
        put_format(&term, "-%c, ", flag->letter);
    put_format(&term, "--%s %s", flag->name, flag->argument != NULL ? flag->argument : "");
    printf("  %-*.*s %s\n", HELP_TERM_WIDTH, BYTES_ARGS(term), flag->help);
    buffer_free(&term);
}

static void print_help(const struct program *program) {
    printf("%s\nOptions:\n", program->usage);
    for (size_t i = 0; i < program->flag_count; i++)
        print_flag(&program->flags[i]);
    print_flag(&(struct flag){.name = "help", .help = "print this help"});
    print_flag(&(struct flag){.name = "version", .help = "print the version"});
}

static int apply(const struct flag *flag, void *options, char *value) {
    void *member = (char *)options + flag->offset;
    uint64_t *count = member;
    if (flag->kind == FLAG_SWITCH)
        *(bool *)member = true;
    if (flag->kind == FLAG_TEXT)
        *(const char **)member = value;
    if (flag->kind == FLAG_COUNT &&
        (!parse_count(value, count) || *count < flag->min || *count > flag->max))
        return complain_of_usage("--%s takes a whole number from %" PRIu64 " to %" PRIu64
                                 ", not '%s'",
                                 flag->name, flag->min, flag->max, value);
    if (flag->kind == FLAG_CUSTOM && !flag->take(options, value))
        return complain_of_usage("bad value for --%s %s: %s", flag->name, flag->argument,
                                 flag->help);
    return FLAGS_PROCEED;
}

static int obey(const struct program *program, void *options, struct argv_item item) {
    if (item.id >= ID_FIRST_FLAG)
        return apply(&program->flags[item.id - ID_FIRST_FLAG], options, item.value);
    if (item.id == ID_HELP)
        print_help(program);
    else if (item.id == ID_VERSION)
        printf("%s %s\n", program->name, WQD_VERSION);
    else if (item.id == ARGV_LACKS_VALUE)
        return complain_of_usage("%.*s needs a value", BYTES_ARGS(item.typed));
    else if (item.letter != 0)
        return complain_of_usage("unknown option -%c", item.letter);
    else
        return complain_of_usage("unknown option %.*s", BYTES_ARGS(item.typed));
    return EXIT_SUCCESS;
}

int flags_parse(const struct program *program, void *options, int argc, char **argv,
                int *first_word) {
    struct argv_reader *reader = argv_open(argc, argv, ARGV_WORDS_MOVE_LAST);
    for (size_t i = 0; i < program->flag_count; i++) {
        const struct flag *flag = &program->flags[i];
        argv_add(reader, ID_FIRST_FLAG + (int)i, flag->name, flag->letter,
                 flag->argument != NULL ? ARGV_NEEDS_VALUE : ARGV_NO_VALUE);
    }
    argv_add(reader, ID_HELP, "help", 'h', ARGV_NO_VALUE);
    argv_add(reader, ID_VERSION, "version", 0, ARGV_NO_VALUE);
    int status = FLAGS_PROCEED;
    for (struct argv_item item;
         status == FLAGS_PROCEED && (item = argv_next(reader)).id != ARGV_END;)
        status = obey(program, options, item);
    *first_word = argv_close(reader);
    return status;
}
