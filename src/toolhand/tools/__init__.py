"""Built-in tools. Each is imported when it is first named."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolhand.tools.database import Database
    from toolhand.tools.files import Files
    from toolhand.tools.mail import Mail
    from toolhand.tools.mcp import MCP
    from toolhand.tools.web.location import get_addr
    from toolhand.tools.web.search import Search
    from toolhand.tools.web.weather import get_weather

__all__ = ["MCP", "Database", "Files", "Mail", "Search", "get_addr", "get_weather"]
_MODULES = {"get_addr": "tools.web.location", "get_weather": "tools.web.weather"}
_MODULES["Search"] = "tools.web.search"


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"toolhand.tools has no {name!r}")
    module = _MODULES.get(name, f"tools.{name.lower()}")
    return getattr(importlib.import_module(f"toolhand.{module}"), name)
