"""Where a server is, and what of that must never be shown."""

import re
from dataclasses import dataclass

from toolhand.errors import UsageError
from toolhand.redact import redact, secrets_in

MAX_MESSAGE = 32 * 2**20  # bytes
_SECRET_ARGUMENT = re.compile(r"(?:key|token|secret|password)[= ](\S+)", re.I)


@dataclass(frozen=True, repr=False)
class Target:
    address: str  # a command or a URL
    args: list[str]
    env: dict[str, str]
    cwd: str | None
    headers: dict[str, str]

    def __post_init__(self) -> None:
        for name, value in self.headers.items():
            if not (value.isascii() and value.isprintable()):
                raise UsageError(f"The header {name} has characters that no header may have.")

    @property
    def is_url(self) -> bool:
        return self.address.lower().startswith(("http://", "https://"))

    def masked(self, text: str) -> str:
        words = " ".join([*self.env.values(), *self.headers.values()]).split()
        secrets = [word for word in words if len(word) > len("Bearer")]
        secrets += _SECRET_ARGUMENT.findall(" ".join(self.args))
        if self.is_url:  # its path may be the key
            secrets += [self.address, *secrets_in(self.address)]
        return redact(text, secrets)


def too_long() -> Exception:
    return OverflowError(f"it sent a message of over {MAX_MESSAGE >> 20} MB")
