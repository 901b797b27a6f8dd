"""The limit on what a built-in tool gives a script, which is a whole value or an error."""

from toolhand.errors import ToolError

# A script has room for four such results, and for splitting one into lines or records.
MAX_SIZE = 2**24  # bytes


def too_much(remedy: str) -> ToolError:
    return ToolError(f"A script can take {MAX_SIZE >> 20} MB from one call. {remedy}")


def fitting(text: str, remedy: str) -> str:
    """The text, if a script can take it."""
    if len(text.encode(errors="replace")) > MAX_SIZE:
        raise too_much(remedy)
    return text


def refuse_paging(name: str, is_given: bool, remedy: str = "") -> None:
    """Stop a loop over pages, which would get the whole value in its first round."""
    if is_given:
        raise ToolError(f"A script gets all of it at once, so leave {name} out. {remedy}".strip())
