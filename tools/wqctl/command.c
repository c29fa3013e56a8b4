#include "tools/wqctl/command.h"

#include <string.h>

const struct command_group command_groups[] = {
    {"Watching", watch_commands},
    {"Listing", list_commands},
    {"Queue", queue_commands},
    {"Repair", repair_commands},
    {"Routing", routing_commands},
    {"Administration", access_commands},
    {"Limit", limit_commands},
    {"Definitions", definitions_commands},
    {"Cluster", cluster_commands},
    {"Test", test_commands},
    {0},
};

bool command_in_family(const struct command *command, const char *word) {
    size_t length = strlen(word);
    return strncmp(command->name, word, length) == 0 && command->name[length] == ' ';
}

/* With `second` NULL, finds any command of the family. */
static const struct command *find(const char *first, const char *second) {
    for (const struct command_group *group = command_groups; group->title != NULL; group++) {
        for (const struct command *command = group->commands; command->name != NULL; command++) {
            if (strcmp(command->name, first) == 0)
                return command;
            if (command_in_family(command, first) &&
                (second == NULL || strcmp(command->name + strlen(first) + 1, second) == 0))
                return command;
        }
    }
    return NULL;
}

const struct command *command_find(char *const *words, size_t word_count, size_t *used) {
    if (word_count == 0)
        return NULL;
    const struct command *command = find(words[0], word_count > 1 ? words[1] : "");
    *used = command != NULL && command_in_family(command, words[0]) ? 2 : 1;
    return command;
}

bool command_is_family(const char *word) {
    const struct command *command = find(word, NULL);
    return command != NULL && command_in_family(command, word);
}

void command_count_arguments(const struct command *command, size_t *least, size_t *most) {
    *least = *most = 0;
    for (const char *word = command->arguments; *word != '\0'; word += strspn(word, " ")) {
        *least += *word != '[';
        *most += 1;
        word += strcspn(word, " ");
    }
}
