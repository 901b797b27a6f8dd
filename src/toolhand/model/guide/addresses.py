"""The names of files, pages and mailboxes, as they are written in a request or a result."""

import re
from typing import Any, Literal

from toolhand.support.values import leaves

type Kind = Literal["file", "url", "email"]

_VALUE = re.compile(r"\S*(?:@|\w\.[a-z])\S*|[~.]*/\S*|[a-z]:\\.*", re.I)
# Chinese has no spaces, so a name that ends in Latin letters is taken to have no others.
_WRITTEN = re.compile(
    r"https?://[!#-&(-;=?-~]*(?a:[\w/=-])"
    r"|(?a:(?<![\w~@./\\+-])[\w~@./\\+-]{0,200}\w\.[A-Za-z][A-Za-z0-9]*)"
    r"|(?<![\w./\\-])[\w./\\-]{0,200}[^\W\x00-\x7f]\.[A-Za-z][A-Za-z0-9]*"
)
_SITE = re.compile(r".*://|www\.|[\w.-]+\.(?:com|org|net|edu|gov|io|cn)(?:/|$)", re.A)
_ABBREVIATION = re.compile(r"(?:[A-Za-z]\.)+[A-Za-z](?=\.)")  # e.g., U.S.
_NAME = r"(?<![\w./-])(?!(?:an?|the|this|my|it)\b)[\w/-]*\w(?![\w-]|[./]\w)"
_FOLDER = re.compile(
    rf"\b(?:in|under|inside) (?:the |my )?({_NAME})"
    rf"|({_NAME})(?:/| ?(?:folder|dir|目录|文件夹|[里下]))",
    re.A,
)
OF_FILES = re.compile(
    r"\b(?:file|folder|director|path|document|attach)|_(?:file|path)|文件|目录|路径", re.I
)
_MOST_WORDS = 3  # before the last, in a name with spaces
_MOST_FOLDERS = 30
_PARAMETERS: dict[Kind, re.Pattern[str]] = {
    "file": re.compile(r"(?:file_?)?paths?|file(?:s|_?names?)?", re.I),
    "url": re.compile("urls?", re.I),
    "email": re.compile("emails?", re.I),
}


def is_address(value: Any) -> bool:
    return isinstance(value, str) and bool(_VALUE.fullmatch(value))


def kind_of(address: str) -> Kind:
    if _SITE.match(address):
        return "url"
    return "email" if "@" in address else "file"


def kind_taken(parameter: str) -> Kind | None:
    """The kind of address that a parameter's name asks for."""
    return next((kind for kind, name in _PARAMETERS.items() if name.fullmatch(parameter)), None)


def written_in(text: str) -> list[str]:
    found = (m[0] for m in _WRITTEN.finditer(text) if not _ABBREVIATION.match(text, m.start()))
    return list(dict.fromkeys(found))


def files_in(text: str) -> list[str]:
    return [address for address in written_in(text) if kind_of(address) == "file"]


def not_among(written: list[str], values: Any) -> list[str]:
    """The addresses that stand nowhere in a JSON value."""
    given = list(filter(is_address, leaves(values)))
    return [a for a in dict.fromkeys(written) if not any(a in v or v in a for v in given)]


def is_listed(address: str, request: str) -> bool:
    """Whether the address follows another in a list, as in "a.txt and b.txt"."""
    joined = rf"\.[A-Za-z0-9]+ ?(?:,? and(?: to| in| into)?|,|和|、) ?{re.escape(address)}"
    return bool(re.search(joined, request))


def readings(name: str, request: str) -> list[str]:
    """What a file's name may stand for, since it may hold spaces or have its folder apart."""
    before = _WRITTEN.split(request.partition(name)[0])[-1].split()[-_MOST_WORDS:]
    longer = [" ".join([*before[at:], name]).lstrip("\"'“‘`") for at in range(len(before))]
    # With no space before it, a Chinese name may have taken in the words before it.
    first_part = "" if f" {name}" in request else re.split(r"[/.]", name)[0]
    shorter = [name[at:] for at in range(1, len(first_part)) if not name[at - 1].isascii()]
    folders = [after or before for after, before in _FOLDER.findall(request)[:_MOST_FOLDERS]]
    inside = [f"{folder}/{name}" for folder in folders]
    return [name, *longer, *shorter, *inside]


def meant(value: Any, request: str) -> str | None:
    """The address in the request that a model has put in a folder, translated or garbled."""
    if not is_address(value):
        return None
    parts, kind = re.split(r"[/\\]", value), kind_of(value)
    for tail in filter(None, ("/".join(parts[at:]) for at in range(1, len(parts)))):
        is_said = re.search(rf"(?<![\w./@-]){re.escape(tail)}(?![\w/@-]|\.\w)", request, re.A)
        if is_said and kind == "file":
            return tail
    given = [address for address in written_in(request) if kind_of(address) == kind]
    is_folder = kind == "file" and "." not in parts[-1]
    return given[0] if len(given) == 1 and not is_folder else None
