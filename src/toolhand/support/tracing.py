"""The one place where a tracer can watch runs, requests and tools. By default nothing does."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

# Given an operation's name and a dict about it, to which the operation adds its outcome.
Tracer = Callable[[str, dict[str, Any]], AbstractContextManager[Any]]
tracer: Tracer | None = None


def span(operation: str, **about: Any) -> AbstractContextManager[dict[str, Any]]:
    return tracer(operation, about) if tracer else nullcontext(about)
