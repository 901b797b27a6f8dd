"""Built-in tools. Each is imported when it is first named."""

lazy from toolhand.tools.database import Database
lazy from toolhand.tools.files import Files
lazy from toolhand.tools.mail import Mail
lazy from toolhand.tools.mcp import MCP
lazy from toolhand.tools.web.location import get_addr
lazy from toolhand.tools.web.page import fetch_page
lazy from toolhand.tools.web.search import Search
lazy from toolhand.tools.web.weather import get_weather

__all__ = ["MCP", "Database", "Files", "Mail", "Search", "fetch_page", "get_addr", "get_weather"]
