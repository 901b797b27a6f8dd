"""Where this machine is, from ipapi.co."""

import os
from typing import Any

from toolhand.errors import ToolError
from toolhand.function.context import current
from toolhand.function.tool import tool
from toolhand.tools.web.service import fetch

_FIELDS = ("ip", "city", "region", "country_name", "latitude", "longitude", "timezone")
_UNKNOWN = "The place is unknown. Ask the user for their city."


@tool(effect="read", public=True, returns="{city, …}")
async def get_addr() -> dict[str, Any]:
    """Use when the user's own location or IP address is needed. Gives their city too."""
    try:
        found = await fetch("ipapi.co", os.environ.get("IPAPI_URL") or "https://ipapi.co/json/")
    except ToolError as error:
        raise ToolError(f"{error} Ask the user for their city.") from None
    address = {name: found[name] for name in _FIELDS if found.get(name) is not None}
    if "city" not in address and "latitude" not in address:
        if current().is_for_script:
            raise ToolError(_UNKNOWN)
        address["note"] = _UNKNOWN
    return address
