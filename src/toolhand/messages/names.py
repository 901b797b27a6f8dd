"""Tool names and call ids that every endpoint accepts."""

import hashlib
import os
import re
from collections.abc import Collection

from msgspec.structs import replace

from toolhand.messages import Call
from toolhand.support.patterns import compile_on_use

FIND_TOOLS, CALL_FOUND, RUN_SCRIPT = "find_tools", "call_found_tool", "run_script"
_USABLE_ID = re.compile(r"[!-~]{1,64}")
_VALID = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")  # Kimi and Gemini want a letter first
_BETWEEN_WORDS = re.compile(r"[\s_-]")
# A namespace, the name sent twice, Kimi's counter, or a template's tags. Never arguments.
_DECORATED = compile_on_use(
    r"\s*(?:<[^<>]{1,40}>\s*)?(?:(?:functions?|tools?|default_api)[.:/])?([^\s<(:]{1,128}?)\1?"
    r"(?::\d+|\(\)|>|\s*<\|.*|(?:\s*<[^<>]{1,40}>)+)?\s*"
)


def safe_name(name: str) -> str:
    """The name as it is sent. The digest keeps 查天气 and 查邮编 apart."""
    if _VALID.fullmatch(name):
        return name
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_-")
    if not stem[:1].isalpha():
        stem = f"tool_{stem}".rstrip("_")
    return f"{stem[:54]}_{digest(name)}"


def digest(text: str) -> str:
    """Nine letters and digits, the only form of call id that Mistral accepts."""
    return hashlib.sha256(text.encode()).hexdigest()[:9]


def with_unique_ids(calls: list[Call], taken: Collection[str]) -> list[Call]:
    """The calls with ids of their own. Endpoints reuse ids, then refuse a history that does."""
    by_id: dict[str, Call] = {}
    for call in calls:
        while call.id in taken or call.id in by_id or not _USABLE_ID.fullmatch(call.id):
            call = replace(call, id=os.urandom(5).hex()[:9])
        by_id[call.id] = call
    return list(by_id.values())


def resolve(written: str, known: Collection[str]) -> str | None:
    """The tool that a written name can only mean. A near miss is never guessed."""
    if written in known:
        return written
    bare = match[1] if (match := _DECORATED.fullmatch(written)) else written
    spellings = {spelling(written), spelling(bare)} - {""}
    meant = [n for n in known if spelling(n) in spellings or safe_name(n) in (written, bare)]
    return bare if bare in meant else meant[0] if len(meant) == 1 else None


def spelling(name: str) -> str:
    """A name apart from letter case and what parts its words."""
    return _BETWEEN_WORDS.sub("", name).lower()
