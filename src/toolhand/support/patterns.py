"""Patterns that most processes never use, and so should not compile as they start."""

import re
from typing import Any, cast


class _Uncompiled:
    def __init__(self, source: Any, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(re.compile(self._source, self._flags), name))
        return found


def compile_on_use[S: (str, bytes)](source: S, flags: int = 0) -> re.Pattern[S]:
    """Like `re.compile`. Call the pattern's methods, since the functions of `re` refuse it."""
    return cast("re.Pattern[S]", _Uncompiled(source, flags))
