/* Messages as the rows of a table, the same for wqdump and wqctl. */
#pragma once

#include "tools/common/grid.h"

/* The most of a payload that a row can show. */
enum { MESSAGE_TABLE_PAYLOAD_MAX = 1536 };

struct grid *message_table_new(FILE *stream);
/* `message` is as `wqdump --json` prints it. Prints nothing until the grid is flushed. */
void message_table_add(struct grid *grid, const json_t *message, uint64_t now);
