"""Tests wait for conditions, never for a fixed time."""

import time

# Seconds that anything may take before a test gives up: a loaded machine under a sanitizer is slow.
PATIENCE = 45


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """Polls `condition` and returns its first true result."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s in vain for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return result
