"""Waiting for a lock on this machine: it says what it waits for, and it ends."""

import sys
from collections.abc import Callable

from filelock import Timeout

from careplus.exceptions import LakeError

WAIT_SECONDS = 600
_UNNOTICED_SECONDS = 0.5


def wait_for[Held](holder: str, acquire: Callable[[float], Held]) -> Held:
    """`acquire` takes the seconds that it may wait. The system frees a lock when its holder dies."""
    try:
        return acquire(_UNNOTICED_SECONDS)
    except Timeout:
        print(f"Waiting for {holder} to end, for up to {WAIT_SECONDS // 60} minutes.", file=sys.stderr)
        try:
            return acquire(WAIT_SECONDS)
        except Timeout as error:
            fix = "Try again later. If it hangs, end its process: nothing is lost."
            raise LakeError(f"Gave up waiting for {holder} after {WAIT_SECONDS} seconds. {fix}") from error
