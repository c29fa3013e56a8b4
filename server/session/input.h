/* What input.c offers the rest of this folder. */
#pragma once

#include "server/session/session.h"

/* Acts on the input that was kept, if the wait is over. */
void session_resume(struct session *session);
bool session_wants_input(const struct session *session);
