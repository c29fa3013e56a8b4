/* The help, made from the tables of commands and options. The man page and the completions are
 * made from its output in turn, so they depend on its layout. */
#pragma once

#include <stdio.h>

#include "tools/wqctl/command.h"

void help_print(FILE *stream);
/* The commands whose first word is `family`. */
void help_print_family(FILE *stream, const char *family);
void help_print_command(FILE *stream, const struct command *command);
