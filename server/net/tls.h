/* The server's certificate, and TLS on non-blocking sockets. */
#pragma once

#include <openssl/types.h>
#include <sys/uio.h>

#include "server/session/session.h"
#include "server/settings/settings.h"

/* Reads the certificate, the key and the authorities. On failure, logs the cause and returns NULL.
 * Release it with SSL_CTX_free: connections that use it keep it alive. */
SSL_CTX *tls_load(const struct settings *settings);

/* What a read or a write came to. */
enum transfer { TRANSFER_DONE, TRANSFER_NEEDS_READ, TRANSFER_NEEDS_WRITE, TRANSFER_ENDED };

typedef void tls_agreed(void *context, const struct session_security *security);

/* Once it is done, tells `agreed` what was. Logs a failure, under the connection's name. */
enum transfer tls_handshake(SSL *tls, const char *name, tls_agreed *agreed, void *context);
/* Each sets `size` to the bytes moved, which there may be whatever the result. */
enum transfer tls_read(SSL *tls, uint8_t *buffer, size_t capacity, size_t *size);
enum transfer tls_write(SSL *tls, const struct iovec *vectors, size_t count, size_t *size);
/* Sends close_notify if the socket takes it at once. */
void tls_end(SSL *tls);
