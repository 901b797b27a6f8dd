"""Changes the model in config.toml, and loses nothing else of that file."""

import tomlkit

from toolhand.cli.display.terminal import note
from toolhand.cli.settings import home, keys
from toolhand.cli.settings.config import Config, read_text, write_text


def set_default(config: Config, name: str, base_url: str | None, address: str) -> None:
    """Write the model and base URL, which lead to `address`. Earlier values become comments."""
    document = tomlkit.parse(read_text(home.config_file()))
    secrets = {k: v for k, v in config.request.items() if k in keys.Saved.__struct_fields__}
    earlier = config.address()
    # They go to whichever endpoint the file names, so the new one would get them.
    if secrets and earlier and earlier != address.rstrip("/"):
        if keys.saved_for(earlier).api_key:
            secrets.pop("api_key", None)  # it had been replaced
        keys.save(earlier, **secrets)
        for secret in keys.Saved.__struct_fields__:
            document["request"].pop(secret, None)
        note(f"The earlier endpoint's key and headers are now in {home.keys_file()}.")
    elif secrets and earlier is None:
        note(f"config.toml's {' and '.join(secrets)} went to any endpoint, and now only to this.")
    comments = ""
    for setting, value in {"model": name, "base_url": base_url}.items():
        if (before := getattr(config, setting)) not in (None, value):
            comments += f"# Before setup: {tomlkit.dumps({setting: before})}"
        if value:
            document[setting] = value
        else:
            document.pop(setting, None)
    write_text(home.config_file(), comments + document.as_string())
