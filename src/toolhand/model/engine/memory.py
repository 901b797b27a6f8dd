"""Gives memory that the engine no longer uses back to the system. Only Linux needs the help."""

import ctypes
import mmap
import sys
import time
from contextlib import suppress
from pathlib import Path

_LONGEST_WAIT = 10  # seconds


def give_back_freed() -> None:
    """Give back what an engine that has just been dropped was holding.

    The engine frees it on a thread of its own, which on a busy machine takes seconds. Loading the
    next engine before then would need the memory of both.
    """
    goal, deadline = _resident() // 3, time.monotonic() + _LONGEST_WAIT
    while True:
        time.sleep(1)
        with suppress(OSError):  # only glibc holds on to it
            ctypes.CDLL("libc.so.6").malloc_trim(0)
        if _resident() <= goal or time.monotonic() > deadline:
            return


def _resident() -> int:
    """This process's bytes in memory, or 0 where that cannot be read."""
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text("ascii").split()[1]) * mmap.PAGESIZE
    return 0


def give_back_mapped(folder: Path) -> None:
    """Let go of the pages of a folder's mapped files, which the engine has copied by now.

    The mappings stay, and they are read-only, so a page that is wanted after all is read again.
    """
    if sys.platform != "linux":
        return
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_text("utf-8", "surrogateescape").splitlines():
            span, permissions, *_, file = line.split(maxsplit=5)
            if permissions == "r--s" and Path(file).parent == folder.resolve():
                start, end = (int(address, 16) for address in span.split("-"))
                size = ctypes.c_size_t(end - start)
                ctypes.CDLL(None).madvise(ctypes.c_void_p(start), size, mmap.MADV_DONTNEED)
