"""Images as the parts of a chat message, and as notes for an endpoint that does not take them."""

import base64
import dataclasses

from msgspec.structs import replace

from toolhand.messages import Message, Request, ToolResults, Transcript, User
from toolhand.messages.media import Image, Media
from toolhand.wire.encoding import Json
from toolhand.wire.quirks import Quirk, Quirks

_REFUSED = "the endpoint refused an image in this conversation"
_REASONS = {
    Quirk.NO_IMAGES: "this model cannot see images",
    Quirk.BAD_IMAGE: _REFUSED,
    Quirk.BAD_EARLIER_IMAGE: _REFUSED,
}


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def image_part(image: Image) -> Json:
    url = f"data:{image.type};base64,{base64.b64encode(image.data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def read_image(part: Json) -> Image:
    """The image in a part that holds its bytes. Any other part raises ValueError."""
    url = part["image_url"]["url"] if part["type"] == "image_url" else ""
    if not url.startswith("data:"):
        raise ValueError("a result can hold only text, and images as data: URLs")
    image = Media(base64.b64decode(url.partition(",")[2])).image
    assert image
    return image


def labelled(images: list[Image]) -> list[Json]:
    """Each image after its label, by which a text can refer to it."""
    return [part for image in images for part in (text_part(image.label), image_part(image))]


def with_images(text: str, images: list[Image]) -> str | list[Json]:
    """A user's message's content. Models answer best when the images come first."""
    if not images:
        return text
    return [*labelled(images), text_part(text)] if text else labelled(images)


def latest_image(transcript: Transcript) -> int | None:
    """The position of the last message with an image. Each message is looked at once."""
    searched, latest = transcript.derived.get(latest_image, (0, None))
    for position in range(searched, len(transcript.messages)):
        if _has_image(transcript.messages[position]):
            latest = position
    transcript.derived[latest_image] = len(transcript.messages), latest
    found: int | None = latest
    return found


def why_unseen(quirks: Quirks) -> str | None:
    """Why images are left out, if they are."""
    if quirks.isdisjoint(_REASONS):
        return None
    return next((reason for quirk, reason in _REASONS.items() if quirk in quirks))


def as_seen(request: Request, quirks: Quirks) -> Request:
    """The request with a note in place of each image that the endpoint cannot take."""
    source = request.transcript
    if not (reason := why_unseen(quirks)) or (latest := latest_image(source)) is None:
        return request
    spared = None if quirks & {Quirk.NO_IMAGES, Quirk.BAD_IMAGE} else latest
    note = f"[You cannot see this image: {reason}. Say so, and do not guess what it shows.]"

    def write(position: int) -> Message:
        message = source.messages[position]
        is_kept = position == spared or not _has_image(message)
        return message if is_kept else _with_notes(message, note)

    seen = source.rewritten((__name__, reason, spared), write)
    return dataclasses.replace(request, transcript=seen)


def _has_image(message: Message) -> bool:
    if isinstance(message, User):
        return message.has_image
    return isinstance(message, ToolResults) and bool(message.images)


def _with_notes(message: Message, note: str) -> Message:
    if isinstance(message, ToolResults):
        return message.without_images(note)
    assert isinstance(message, User)
    parts = [text_part(note) if p["type"] == "image_url" else p for p in message.parts or []]
    before = "".join(f"{image.label}\n{note}\n\n" for image in message.images) or f"{note}\n\n"
    return replace(
        message,
        text=before + message.text,
        attached=len(before) + message.attached,
        images=[],
        # A model that cannot see may take its content only as a string.
        parts=parts if any(part["type"] != "text" for part in parts) else None,
    )
