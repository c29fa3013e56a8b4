#include "tools/wqctl/help.h"

#include <string.h>

enum { DESCRIPTION_COLUMN = 30, LINE_WIDTH = 100 };

/* Continues a line that is already `indent` columns long. */
static void print_wrapped(FILE *stream, const char *text, int indent) {
    while (strlen(text) > (size_t)(LINE_WIDTH - indent)) {
        const char *space = memrchr(text, ' ', (size_t)(LINE_WIDTH - indent));
        if (space == NULL)
            break;
        fprintf(stream, "%.*s\n%*s", (int)(space - text), text, indent, "");
        text = space + 1;
    }
    fprintf(stream, "%s\n", text);
}

static void print_entry(FILE *stream, const char *dashes, const char *name, const char *arguments,
                        const char *description) {
    int column = fprintf(stream, "  %s%s%s%s", dashes, name, *arguments ? " " : "", arguments);
    if (column > DESCRIPTION_COLUMN - 2) {
        fputc('\n', stream);
        column = 0;
    }
    fprintf(stream, "%*s", DESCRIPTION_COLUMN - column, "");
    print_wrapped(stream, description, DESCRIPTION_COLUMN);
}

static void print_options(FILE *stream, uint64_t options) {
    fputs("\nOptions:\n", stream);
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_spec *spec = &option_specs[id];
        if (options_have(options, id))
            print_entry(stream, "--", spec->name, spec->value ? spec->value : "", spec->help);
    }
}

static void print_commands(FILE *stream, const struct command *commands, const char *family) {
    for (const struct command *command = commands; command->name != NULL; command++) {
        if (family == NULL || command_in_family(command, family))
            print_entry(stream, "", command->name, command->arguments, command->summary);
    }
}

void help_print(FILE *stream) {
    fputs("Usage: wqctl [--data-dir DIR | --url URL] COMMAND [ARGUMENTS] [OPTIONS]\n\n", stream);
    print_wrapped(stream,
                  "Looks at a running wqd and changes it. It never prompts. With neither "
                  "--data-dir nor --url it uses WQD_DATA_DIR, then WQD_URL, then the directory "
                  "wqd-data. `wqctl COMMAND --help` shows the options of a command.",
                  0);
    for (const struct command_group *group = command_groups; group->title != NULL; group++) {
        fprintf(stream, "\n%s commands:\n", group->title);
        print_commands(stream, group->commands, NULL);
    }
    print_options(stream, COMMON_OPTIONS | OPTION(VHOST) | OPTION(JSON));
}

void help_print_family(FILE *stream, const char *family) {
    fprintf(stream, "Usage: wqctl %s COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n", family);
    for (const struct command_group *group = command_groups; group->title != NULL; group++)
        print_commands(stream, group->commands, family);
}

void help_print_command(FILE *stream, const struct command *command) {
    fprintf(stream, "Usage: wqctl %s%s%s [OPTIONS]\n\n%s.\n", command->name,
            *command->arguments ? " " : "", command->arguments, command->summary);
    if (command->details != NULL) {
        fputc('\n', stream);
        print_wrapped(stream, command->details, 0);
    }
    print_options(stream, command->options | OPTION(DATA_DIR) | OPTION(URL));
}
