"""Built-in tools. Each is imported when it is first named."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolhand.tools.database import Database
    from toolhand.tools.files import Files
    from toolhand.tools.location import get_addr
    from toolhand.tools.mail import Mail
    from toolhand.tools.search import Search
    from toolhand.tools.weather import get_weather

__all__ = ["Database", "Files", "Mail", "Search", "get_addr", "get_weather"]
_MODULES = {"get_addr": "location", "get_weather": "weather"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"toolhand.tools has no {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, name.lower())}"), name)
