"""A run's prompt, with the part marked that is not the user's own words."""

from toolhand.errors import UsageError
from toolhand.messages import User
from toolhand.support.text import clean

type Prompt = str | User | None


def make_prompt(prompt: Prompt, attached: str | None = None) -> User | None:
    """The user's words, after any private text that is attached. None resumes a session."""
    if isinstance(prompt, User) or (prompt is None and not attached):
        return prompt
    parts = ["" if part is None else part for part in (attached, prompt)]
    if not all(isinstance(part, str) for part in parts) or not "".join(parts).strip():
        raise UsageError(
            "The prompt must be some text. For a list of messages, use Session.from_messages."
        )
    text = clean("\n\n".join(filter(str.strip, parts)))
    if not parts[0].strip():
        return User(text)
    return User(text, attached=len(parts[0]), origin="private")


def untrusted(text: str) -> User:
    """A prompt that someone else wrote, such as a row of a batch."""
    return User(clean(text), attached=len(text), origin="outside")
