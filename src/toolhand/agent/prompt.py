"""A run's prompt, with the part marked that is not the user's own words."""

from collections.abc import Sequence

from toolhand.agent.attachments import Content, unpack
from toolhand.errors import InputError, UsageError
from toolhand.messages import Origin, User
from toolhand.messages.media import Media
from toolhand.support.text import clean

type Prompt = str | Media | Sequence[str | Media | Content] | User | None

_NOT_A_PROMPT = (
    "The prompt must be some text, or a list of text and Media. "
    "For a list of messages, use Session.from_messages."
)


def make_prompt(prompt: Prompt, attached: str | None = None) -> User | None:
    """The user's words, after all that is attached, which is private. None resumes a session."""
    if isinstance(prompt, User) or (prompt is None and not attached):
        return prompt
    if type(prompt) is str and attached is None and prompt.strip():
        return User(clean(prompt))
    items = prompt if isinstance(prompt, list | tuple) else ["" if prompt is None else prompt]
    is_known = all(isinstance(item, str | Media | Content) for item in items)
    if not is_known or not isinstance(attached, str | None):
        raise UsageError(_NOT_A_PROMPT)
    files = [unpack(item) if isinstance(item, Media) else item for item in items]
    contents = [Content(attached or ""), *(one for one in files if isinstance(one, Content))]
    before = _joined([content.text for content in contents])
    text = _joined([before, *(item for item in items if isinstance(item, str))])
    images = [image for content in contents for image in content.images]
    if not text and not images:
        raise InputError("The prompt must be some text, and this one is empty.")
    origin: Origin = "private" if before or images else "none"
    return User(text, attached=len(before), origin=origin, images=images)


def _joined(texts: list[str]) -> str:
    return clean("\n\n".join(filter(str.strip, texts)))


def untrusted(text: str) -> User:
    """A prompt that someone else wrote, such as a row of a batch."""
    return User(clean(text), attached=len(text), origin="outside")
