"""A file for the model, as a program gives it, and an image, as a session keeps it."""

import os
import re
from pathlib import Path

from msgspec import Struct

from toolhand.errors import UsageError
from toolhand.support.patterns import compile_on_use
from toolhand.support.text import clean

MAX_IMAGE = 10 * 2**20  # bytes
# The kinds that every endpoint with vision takes. A name's suffix is often wrong.
_SIGNATURE = compile_on_use(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)",
    re.S,
)
_SIGNATURE_LENGTH = 12
_IMAGE_SUFFIX = compile_on_use(r"\.(?:png|jpe?g|gif|webp|hei[cf]|avif|bmp|tiff?|jxl|ico)", re.I)


class Image(Struct, frozen=True, omit_defaults=True):
    type: str  # such as image/png
    data: bytes
    name: str = ""

    @property
    def label(self) -> str:
        """What stands for the image in text."""
        return f"[{self.name}{', ' if self.name else ''}{self.type}, {len(self.data)} bytes]"

    def __repr__(self) -> str:
        return f"Image({self.label})"


class Media:
    """A file for a prompt or a tool's result: a path, or the bytes of an image.

    An image is read at once, and is shown to a model that can see. Any other file is given as the
    text that `read_file` makes of it. The model knows it by `name`, which is the file's by default.
    """

    def __init__(self, source: str | os.PathLike[str] | bytes, *, name: str = "") -> None:
        self.path: Path | None = None
        self.image: Image | None = None
        if isinstance(source, bytes | bytearray | memoryview):
            self.name = clean(name)
            self.image = _image(bytes(source), self.name)
            return
        if not isinstance(source, str | os.PathLike) or re.match(r"https?://|data:", str(source)):
            raise UsageError("Media takes a file's path or an image's bytes. Fetch a URL first.")
        self.name = clean(name or Path(source).name)
        try:
            self.path = Path(source).expanduser().resolve(strict=True)
            if not self.path.is_file():
                raise ValueError("it is not an ordinary file")
            is_image = holds_image(self.path) or _IMAGE_SUFFIX.fullmatch(self.path.suffix)
            with self.path.open("rb") as file:
                data = file.read(MAX_IMAGE + 1 if is_image else 0)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UsageError(f"{source!s:.200} cannot be read: {cause}. Check the path.") from None
        if is_image:
            self.image = _image(data, self.name)

    def __repr__(self) -> str:
        return f"Media({self.image.label if self.image else self.name})"


def holds_image(path: Path) -> bool:
    """Whether a file begins as an image that a model can be shown."""
    if not path.is_file():  # opening a pipe would wait for its writer
        return False
    with path.open("rb") as file:
        return bool(_SIGNATURE.match(file.read(_SIGNATURE_LENGTH)))


def _image(data: bytes, name: str) -> Image:
    subject = name or "The data"
    if not (kind := _SIGNATURE.match(data)):
        raise UsageError(f"{subject} is not a PNG, JPEG, GIF or WebP image. Convert it to one.")
    if len(data) > MAX_IMAGE:
        raise UsageError(
            f"{subject} is over {MAX_IMAGE >> 20} MB, the limit for an image. Scale it down."
        )
    return Image(f"image/{kind.lastgroup}", data, name)
