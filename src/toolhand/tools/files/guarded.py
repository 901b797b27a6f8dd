"""Tells whether a file may hold a secret, or may be run without being asked for."""

import re
from pathlib import Path

# What this process loads. The command line lists it here, so that it holds for every `Files`.
OWN_SECRETS: set[Path] = set()
OWN_CODE: set[Path] = set()

_KEY_FILE = re.compile(
    r".*\.(?:env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate|tfvars|ovpn)(?:\.(?:bak|old))?"
    r"|id_(?:rsa|dsa|ecdsa|ed25519).*(?<!\.pub)|env\.(?:local|prod\w*|dev\w*)|_netrc|kubeconfig|wallet\.dat"
    r"|.*(?:密[码碼](?![学學])|口令|[密秘私金][钥鑰]|令牌|[凭憑][据據证證]|助[记記][词詞]|授[权權][码碼]|[账帐]密).*",
    re.I | re.S,
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Anywhere in a name. The others have everyday meanings, as in token_usage, unless they end it.
_SURE = re.compile(
    r"\b(?:passw(?:or)?ds?|passphrases?|secrets?|credentials?|mnemonics?|service ?account"
    r"|(?:api|access|private|secret) ?(?:key|token)s?|(?:recovery|backup|seed) (?:code|phrase)s?)\b"
)
_LAST = re.compile(
    r"\b(?:(?:\w{5,})?(?:key|token)s?|pwds?|pw|pass|creds?|auth|cookies|logins|mima)"
    r"(?: (?:bak|backup|old|new|copy|prod|dev|test|local))*\Z"
)
_SOURCE = re.compile(
    r".*\.(?:py|pyi|[jt]sx?|go|rs|java|kt|c|h|cpp|cs|rb|php|sql|vue|html|css)", re.I
)
_HARMLESS = re.compile(
    r"\.(?:gitignore|gitkeep|dockerignore|editorconfig|python-version|nvmrc|env\.example)", re.I
)
_IMPORTABLE = {".py", ".pyc", ".pyw", ".pyd", ".so"}
_RUN_BY_PYTHON = re.compile(r".*\.pth|(?:site|user)customize\.py|site-packages|__pycache__", re.I)


def asks_to_be_read(name: str) -> bool:
    return name.startswith(".") or may_be_secret(name)


def may_be_secret(name: str) -> bool:
    """Whether a file or folder is named like a secret. A hidden one may hold any."""
    if name.startswith("."):
        return not _HARMLESS.fullmatch(name)
    if _KEY_FILE.fullmatch(name):
        return True
    words = " ".join(_WORD.findall(name.rpartition(".")[0] or name)).lower()
    if _SOURCE.fullmatch(name):  # password_reset.py is about secrets, and secrets.py holds them
        return bool(_SURE.fullmatch(words))
    before_suffixes = " ".join(_WORD.findall(name.partition(".")[0])).lower()
    return bool(_SURE.search(words) or _LAST.search(words) or _LAST.search(before_suffixes))


def may_be_run(name: str) -> bool:
    """Whether other programs run what is here: shells, editors, git and Python itself."""
    return may_be_secret(name) or bool(_RUN_BY_PYTHON.fullmatch(name))


def is_own_code(file: Path) -> bool:
    """Whether a file is in OWN_CODE, or could be imported from beside one, at any later time."""
    folders = (code.parent for code in OWN_CODE if code.suffix in _IMPORTABLE)
    is_beside = file.suffix.lower() in _IMPORTABLE and any(map(file.is_relative_to, folders))
    return is_beside or is_among(file, OWN_CODE)


def is_among(file: Path, listed: set[Path]) -> bool:
    """Whether a file is listed under any name, such as a hard link or another letter case."""
    return file in listed or (
        file.exists() and any(p.exists() and p.samefile(file) for p in listed)
    )
