"""Keeps a small model from changing one value in a file by writing over all the rest."""

import re

from toolhand.messages import Call, Request
from toolhand.model.guide.addresses import kind_taken
from toolhand.model.guide.evidence import values_of
from toolhand.model.guide.shortlist import topics
from toolhand.support.lenient import dumps

_WORD = re.compile(r"\w+")
_MOST_LOST = 3  # words; a changed value takes a few with it
_LONGEST_CHOICE = 600  # characters
_OVERWRITE = re.compile(
    r"overwrit|replace (?:all|every|the (?:whole|entire|content))|覆盖|清空", re.I
)
_ADD = re.compile(r"\b(?:add|append)|加", re.I)


def read_before(write: Call, request: Request) -> Call | None:
    """A call that reads the file which this call would put text in, if there is such a tool."""
    parameter = _file_parameter(write, request)
    if not parameter or not _texts(write, request):
        return None
    for name, schema in request.offer.schemas.items():
        if name in request.reads and schema.get("required") == [parameter]:
            arguments = dumps({parameter: values_of(write)[parameter]})
            return Call(write.id, name, arguments, dialect=write.dialect)
    return None


def loses_text(write: Call, present: str, request: Request) -> bool:
    """Whether a call would replace a file's text unasked, where another tool can edit it."""
    texts, parameter = _texts(write, request), _file_parameter(write, request)
    can_edit = any(
        name not in request.reads and parameter in required and len(required) > 2
        for name, schema in request.offer.schemas.items()
        if (required := schema.get("required"))
    )
    if len(texts) != 1 or not can_edit or _OVERWRITE.search(request.transcript.prompt_before()):
        return False
    words = set(_WORD.findall(present))
    return len(words - set(_WORD.findall(texts[0]))) > min(_MOST_LOST, len(words) // 2)


def lines_meant(present: str, request: str) -> list[str]:
    """The lines of a file that have most in common with a request to change it."""
    asked = set(topics(request))
    # A model forgets the comma that ends a line, so that stays out of the edit.
    bare = (line.strip().rstrip(",;") for line in present.splitlines())
    shared = {line: len(asked.intersection(topics(line))) for line in bare}
    most = max(shared.values(), default=0)
    lines = [line for line, count in shared.items() if count == most > 0]
    return lines if len("".join(lines)) <= _LONGEST_CHOICE else []


def line_to_add_after(present: str, request: str) -> str | None:
    """The file's last line, if the request is to add something, and speaks of no line."""
    last = present.strip().rpartition("\n")[2].strip()
    is_usable = _WORD.search(last) and present.count(last) == 1
    return (
        last if is_usable and _ADD.search(request) and not lines_meant(present, request) else None
    )


def keeping(line: str, edit: Call, request: Request) -> Call:
    """The edit with its line kept. Asked to add a line, a model replaces one."""
    match _texts(edit, request):
        case [old, new] if old == line and line not in new:
            values = values_of(edit).items()
            return edit.mended(dumps({k: f"{line}\n{v}" if v == new else v for k, v in values}))
    return edit


def _file_parameter(call: Call, request: Request) -> str | None:
    names = () if call.name in request.reads else values_of(call)
    return next((name for name in names if kind_taken(name) == "file"), None)


def _texts(call: Call, request: Request) -> list[str]:
    """The required strings that do not name a file."""
    required = request.offer.schemas[call.name].get("required") or ()
    given = [v for k, v in values_of(call).items() if k in required and not kind_taken(k)]
    return [value for value in given if isinstance(value, str)]
