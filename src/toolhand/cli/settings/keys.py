"""The keys that `toolhand setup` keeps. Each is for one address, and goes to no other."""

import tomllib

import msgspec
lazy import tomlkit

from toolhand import UsageError
from toolhand.cli.settings import home
from toolhand.cli.settings.config import read_text, write_text


class Saved(msgspec.Struct, forbid_unknown_fields=True):
    api_key: str = ""
    headers: dict[str, str] = {}


def saved_for(url: str) -> Saved:
    path = home.keys_file()
    try:
        saved = msgspec.convert(tomllib.loads(read_text(path)), dict[str, Saved])
    except tomllib.TOMLDecodeError, msgspec.ValidationError:  # their words may quote a key
        raise UsageError(
            f"{path} is not valid. Mend it, or delete it and run `toolhand setup`."
        ) from None
    return saved.get(url.rstrip("/"), Saved())


def save(url: str, **secrets: object) -> None:
    """Keep an `api_key` or `headers` for this address, where only the user can read them."""
    document = tomlkit.parse(read_text(home.keys_file()))
    document.setdefault(url.rstrip("/"), tomlkit.table()).update(secrets)
    write_text(home.keys_file(), document.as_string(), is_private=True)
