"""What a conversation keeps of its options, so that it goes on as it began."""

import json
from pathlib import Path

import msgspec

from toolhand import Session, SessionError, UsageError
from toolhand.redact import MASK, redact_url
from toolhand.session.facts import Configured


class Kept(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A conversation's options, with absolute paths and redacted URLs. Only add fields."""

    model: str  # with its provider, if it has one
    url: str = ""
    is_url_given: bool = False  # by --base-url or config.toml, and not by a provider's variable
    is_url_from_dotenv: bool = False
    folder: str  # where it began, whose .env is read
    root: str
    instructions: str = ""
    tools: tuple[str, ...] = ()
    mcp: tuple[str, ...] = ()
    db: str = ""
    has_mail: bool = False
    builtin: tuple[str, ...] | None = None  # None is all of them

    @classmethod
    def of(cls, session: Session) -> Kept | None:
        for fact in reversed(session.facts):
            if isinstance(fact, Configured):
                try:
                    return msgspec.convert(json.loads(fact.settings), cls)
                except ValueError, msgspec.ValidationError:
                    raise SessionError(
                        f"Session {session.name!r} is damaged: its options cannot be read. "
                        "Restore the file from a backup, or delete this session."
                    ) from None
        return None

    def as_fact(self) -> Configured:
        # json can spell a path that is not Unicode, which msgspec cannot.
        return Configured(json.dumps(msgspec.structs.asdict(self)))

    def record(self, session: Session) -> None:
        if self != Kept.of(session):
            with session.held():
                session.append(self.as_fact())


def whole_url(kept: str, flag: str, *known: str | None) -> str:
    """The URL that was stored without its secret, from among those that are known now."""
    for url in (*known, None if MASK in kept else kept):
        if url and redact_url(url) == kept:
            return url
    raise UsageError(
        f"This conversation uses {kept}, whose secret is not stored. Give {flag} again."
    )


def check_paths(flag: str, remedy: str, *paths: str) -> None:
    for path in paths:
        if not Path(path).exists():
            raise UsageError(
                f"This conversation uses {flag} {path}, which is gone. Put it back, or {remedy}."
            )
