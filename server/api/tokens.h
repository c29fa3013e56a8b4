/* The tokens that stand in for a password once the web page has logged in. */
#pragma once

#include "base/bytes.h"

struct tokens;

struct tokens *tokens_new(void);
void tokens_free(struct tokens *tokens);
/* The text is lent until the next call. With too many out, the oldest ends. `renewal` is the key
 * that earned it or came with it, or empty. */
const char *tokens_grant(struct tokens *tokens, struct amqp_bytes user, struct amqp_bytes renewal);
/* Empty if the token is unknown or has ended. */
struct amqp_bytes tokens_user(const struct tokens *tokens, const char *text);
/* Harmless if the token is unknown. */
void tokens_end(struct tokens *tokens, const char *text);
/* Ends those of the user's that go with this renewal key. */
void tokens_end_renewed(struct tokens *tokens, struct amqp_bytes user, struct amqp_bytes renewal);
/* Ends all that the user has. */
void tokens_revoke(struct tokens *tokens, struct amqp_bytes user);
