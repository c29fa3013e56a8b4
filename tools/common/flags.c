#include "tools/common/flags.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"

enum { CODE_HELP = 256, CODE_VERSION, CODE_FIRST_FLAG, HELP_TERM_WIDTH = 30 };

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

/* `word` is the last that getopt finished with. */
static int obey(const struct program *program, void *options, int code, const char *word) {
    for (size_t i = 0; i < program->flag_count; i++)
        if (code == CODE_FIRST_FLAG + (int)i || code == program->flags[i].letter)
            return apply(&program->flags[i], options, optarg);
    if (code == CODE_HELP || (code == '?' && optopt == 'h'))
        print_help(program);
    else if (code == CODE_VERSION)
        printf("%s %s\n", program->name, WQD_VERSION);
    else if (code == ':')
        return complain_of_usage("%s needs a value", word);
    else if (optopt > 0 && optopt < CODE_HELP)
        return complain_of_usage("unknown option -%c", optopt);
    else
        return complain_of_usage("unknown option %.*s", (int)strcspn(word, "="), word);
    return EXIT_SUCCESS;
}

int flags_parse(const struct program *program, void *options, int argc, char **argv,
                int *first_word) {
    struct option *names = must_calloc(program->flag_count + 3, sizeof *names);
    struct buffer letters = {0};
    put_u8(&letters, ':');
    for (size_t i = 0; i < program->flag_count; i++) {
        const struct flag *flag = &program->flags[i];
        names[i] = (struct option){flag->name, flag->argument ? required_argument : no_argument,
                                   NULL, CODE_FIRST_FLAG + (int)i};
        if (flag->letter != 0)
            put_format(&letters, "%c%s", flag->letter, flag->argument ? ":" : "");
    }
    put_u8(&letters, '\0');
    names[program->flag_count] = (struct option){"help", no_argument, NULL, CODE_HELP};
    names[program->flag_count + 1] = (struct option){"version", no_argument, NULL, CODE_VERSION};
    int status = FLAGS_PROCEED;
    while (status == FLAGS_PROCEED) {
        int code = getopt_long(argc, argv, (const char *)letters.data, names, NULL);
        if (code == -1)
            break;
        status = obey(program, options, code, argv[optind - 1]);
    }
    *first_word = optind;
    buffer_free(&letters);
    free(names);
    return status;
}
