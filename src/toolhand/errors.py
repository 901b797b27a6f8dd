"""Every error that toolhand raises, split by who can mend it."""

lazy from importlib.util import find_spec

from toolhand.redact import redact
lazy from toolhand.session.session import Session


class ToolhandError(Exception):
    """The base of our errors. One raised during a run carries the session, which can go on."""

    session: Session | None = None

    def __str__(self) -> str:
        return redact(super().__str__())


class UsageError(ToolhandError, ValueError):
    """The program or its settings are wrong."""


class InputError(UsageError):
    """A prompt or a decision is wrong. A service can show this one to its visitor."""


def require_extra(extra: str, module: str, feature: str) -> None:
    """Raise UsageError, with the remedy, if an optional dependency is not installed."""
    if not find_spec(module):
        raise UsageError(
            f"{feature} needs the '{extra}' extra. "
            f'In a checkout of toolhand, run: pip install ".[{extra}]"'
        )


class SessionError(ToolhandError):
    """A session is in use, or its store cannot be read or written."""


class SessionBusy(SessionError):
    """Another run holds the session."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"Session {name!r} is in use by another run. "
            "Wait for it to end, or use another session."
        )


class LockLost(SessionError):
    """A session's lock has ended while it was held, as when its database restarts."""


class EndpointError(ToolhandError):
    """The endpoint refused, failed or could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.affects_all = False  # any other request would fail too
        self.is_outage = False  # nothing is wrong with the request or the settings
        self.is_filtered = False  # the reply stopped with "refusal" or "content_filter"
        self.wait: float | None = None  # the seconds after which the endpoint says to try again


class ContextOverflow(EndpointError):
    """The request is longer than the model's context."""

    def __init__(self, message: str, status: int | None = None, limit: int | None = None) -> None:
        super().__init__(message, status)
        self.limit = limit  # in tokens, where the endpoint said


class LimitReached(ToolhandError):
    """The run was stopped: out of turns or budget, or the model was going in circles."""


class ToolError(ToolhandError):
    """Raise this in a tool to give the model this message, less any secret in it."""


class InvalidArguments(ToolError):
    """A call does not fit its tool. The message tells the model what to correct."""


class OutcomeUnknown(ToolError):
    """Raise this in a tool that cannot tell whether its side effect happened.

    The run pauses, and a person decides whether to try again.
    """


class EndRun(Exception):
    """Raise this in a hook or a tool to end the run. Its text becomes the answer."""
