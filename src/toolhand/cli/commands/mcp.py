"""toolhand mcp"""

import asyncio
import sys
from contextlib import redirect_stdout
from typing import Any

from toolhand.cli.settings.builder import AgentBuilder
from toolhand.integrations.mcp_server import serve_stdio


def mcp(**given: Any) -> None:
    options = AgentBuilder(**given)
    with redirect_stdout(sys.stderr):  # a tools file may print as it loads
        tools = options.toolset
    asyncio.run(serve_stdio(tools, options.allow))
