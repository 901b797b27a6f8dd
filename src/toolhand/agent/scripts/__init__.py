"""Scripts: the model writes a short program, and each call in it is an ordinary call in the log."""

from toolhand.errors import ToolError


def run_script(code: str) -> str:
    """The tool's face. The driver knows it, and runs the script inside the call."""
    raise ToolError("Not run: only an agent can run a script.")
