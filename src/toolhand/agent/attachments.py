"""Turns `Media`, in a prompt or in a tool's result, into text and images."""

import json
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from toolhand.errors import ToolError, UsageError
from toolhand.function.results import to_text, written
from toolhand.messages.media import Image, Media
from toolhand.support.lenient import dumps
from toolhand.support.text import clean

# The one import from a later layer: a file is read in one way, whoever asks for it.
lazy from toolhand.tools.files import Files


class Content(NamedTuple):
    text: str
    images: tuple[Image, ...] = ()
    is_json: bool = False


def unpack(media: Media, root: Path | None = None) -> Content:
    """The image, or else the file's text. `root` is the folder of the model's file tools."""
    if media.image:
        return Content("", (media.image,))
    assert media.path
    folder = root if root and media.path.is_relative_to(root) else media.path.parent
    name = str(media.path.relative_to(folder))
    try:
        text = to_text(Files(folder).read_file(name))
    except ToolError as error:
        raise UsageError(f"{media.name} cannot be attached: {error}") from None
    path = dumps(clean(name if folder == root else str(media.path)))
    return Content(
        f"[The file {media.name} follows. If it is cut, read on with read_file and path={path}, "
        f"or else say that you have seen only a part.]\n{text}\n[End of {media.name}]"
    )


def result_of(value: object) -> Content:
    """A tool's return value as the model gets it. Each image leaves its label in the text."""
    if type(value) is str:
        return Content(to_text(value))
    if isinstance(value, Generator):
        value = list(value)
    items = value if isinstance(value, list | tuple) else [value]
    if not any(isinstance(item, Media) for item in items):
        text, is_json = written(value)
        return Content(text, is_json=is_json)
    parts = [unpack(item) if isinstance(item, Media) else Content(to_text(item)) for item in items]
    text = "\n".join(part.text or part.images[0].label for part in parts)
    return Content(text, tuple(image for part in parts for image in part.images))


def result_for_script(value: object) -> Content:
    """The same, but with no words in place of an empty text, or of a number that JSON lacks."""
    if (isinstance(value, str) and not value) or isinstance(value, float):
        return Content(json.dumps(value), is_json=True)
    return result_of(value)
