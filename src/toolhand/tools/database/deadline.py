"""Stops waiting for a server that has not kept to its time limit."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from toolhand.tools.database.table import too_slow

_GRACE = 1  # seconds in which the server can still stop the query itself


@contextmanager
def hang_up_after(seconds: float, descriptor: int) -> Iterator[None]:
    """Breaks a connection when its time is up. A server checks its own limit only between steps."""
    has_expired = threading.Event()
    with socket.socket(fileno=socket.dup(descriptor)) as connection:

        def hang_up() -> None:
            has_expired.set()
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(seconds + _GRACE, hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        except Exception:
            if has_expired.is_set():
                raise too_slow(seconds) from None
            raise
        finally:
            timer.cancel()
            timer.join()
