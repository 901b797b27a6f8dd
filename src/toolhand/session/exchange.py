"""Converts between facts and plain OpenAI chat messages."""

from collections.abc import Iterable, Mapping
from typing import Any

from toolhand.errors import UsageError
from toolhand.messages import Call, Message, Origin, Reply, ToolResults, User
from toolhand.messages.names import safe_name, with_unique_ids
from toolhand.session.facts import Edited, Fact, Finished, Instructed, Started
from toolhand.wire import images
from toolhand.wire.chat import messages as chat
from toolhand.wire.failure import Failure

_NO_WORDS = "(That is all.)"
_NO_RESULT = "No result was recorded. This call may or may not have run."


def to_messages(facts: list[Fact]) -> list[dict[str, Any]]:
    results = {fact.id: fact.text for fact in facts if isinstance(fact, Finished)}
    shown = {fact.id: fact.images for fact in facts if isinstance(fact, Finished) and fact.images}
    edited = {fact.id: fact.arguments for fact in facts if isinstance(fact, Edited)}
    messages: list[dict[str, Any]] = []
    for fact in facts:
        if isinstance(fact, User):
            messages.append({"role": "user", "content": fact.parts or _content(fact)})
        elif isinstance(fact, Instructed):
            messages.append({"role": "system", "content": fact.text})
        elif isinstance(fact, Reply):
            ran = [c.mended(edited[c.id]) if c.id in edited else c for c in fact.calls]
            calls = [chat.write_call(call, call.id, safe_name(call.name)) for call in ran]
            messages.append(chat.write_reply(fact.text, calls, fact.reasoning))
            messages += [chat.write_result(c.id, results.get(c.id, _NO_RESULT)) for c in fact.calls]
            if of_round := {call.id: shown[call.id] for call in fact.calls if call.id in shown}:
                messages.append(chat.write_result_images(of_round))
    return messages


def transcript(facts: list[Fact]) -> list[dict[str, str]]:
    said: list[dict[str, str]] = []
    for fact in facts:
        if isinstance(fact, User) and not fact.automatic:
            said.append({"role": "user", "content": fact.text[fact.attached :].strip()})
        elif isinstance(fact, Reply) and not fact.calls:
            if said and said[-1]["role"] == "assistant":  # that one did not fit the output type
                said.pop()
            said.append({"role": "assistant", "content": fact.text})
    return said


def view_to_messages(view: list[Message]) -> list[dict[str, Any]]:
    """The messages that the model is sent, which may be shorter than the log."""
    facts: list[Fact] = []
    for message in view:
        if isinstance(message, ToolResults):
            images = message.images
            facts += [
                Finished(c.id, text, images=images.get(c.id, [])) for c, text in message.pairs
            ]
        else:
            facts.append(message)
    return to_messages(facts)


def _content(prompt: User) -> str | list[dict[str, Any]]:
    """A prompt's text. What was attached is a part of its own, so that an import knows it."""
    if not prompt.attached and not prompt.images:
        return prompt.text
    texts = prompt.text[: prompt.attached], prompt.text[prompt.attached :].strip() or _NO_WORDS
    return [*images.labelled(prompt.images), *map(images.text_part, filter(None, texts))]


def from_messages(
    messages: Iterable[Mapping[str, Any]], model: str = "", *, verbatim: bool = False
) -> list[Fact]:
    """Facts for messages that `model` wrote. No imported call is left open, so none ever runs.

    With `verbatim`, system messages stay in their place, and fields that we do not read are kept.
    """
    importer = _Importer(model, verbatim)
    for number, message in enumerate(messages):
        try:
            importer.add(message)
        except (KeyError, TypeError, AttributeError, ValueError, Failure) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise UsageError(
                f"messages[{number}] cannot be imported: {cause}. Pass OpenAI message dicts."
            ) from None
    importer.close_round()
    return importer.facts


class _Importer:
    def __init__(self, model: str, verbatim: bool) -> None:
        self.facts: list[Fact] = []
        self._model, self._verbatim = model, verbatim
        self._waiting: list[tuple[str, Call]] = []  # with the id that each was written under
        self._answered: dict[str, Finished] = {}  # this round's results, by their images' heading
        self._written: object = None
        self._ids: set[str] = set()

    def add(self, message: Mapping[str, Any]) -> None:
        role, (text, parts) = message["role"], chat.read_content(message)
        if role == "tool":
            self._add_result(message, text, parts or [])
            return
        if parts and role != "user":
            raise ValueError("only a user's message or a result can hold more than text")
        if parts and self._add_result_images(parts):
            return
        # Tutorials often repeat the assistant's message before each of its results.
        if self._waiting and message.get("tool_calls") == self._written:
            return
        self.close_round()
        if role == "assistant":
            self._add_reply(message, text)
        elif role == "user":
            self._add_prompt(message, text, parts)
        elif role in ("system", "developer") and self._verbatim:
            self.facts.append(User(text, automatic=True, role="system", extra=self._extra(message)))
        elif role in ("system", "developer"):
            self.facts.append(Instructed(text))
        else:
            raise ValueError(f"its role is {role!r}")

    def close_round(self) -> None:
        self.facts += [
            Finished(call.id, _NO_RESULT, True, unknown=True) for _, call in self._waiting
        ]
        self._waiting, self._answered = [], {}

    def _extra(self, message: Mapping[str, Any]) -> dict[str, Any]:
        return chat.unread_fields(message) if self._verbatim else {}

    def _add_result_images(self, parts: list[dict[str, Any]]) -> bool:
        """Give the round's results their images, if this is the message that an export adds."""
        headings = [part["text"] for part in parts if part["type"] == "text"]
        if parts[0]["type"] != "text" or not self._answered.keys() >= set(headings):
            return False
        for part in parts:
            if part["type"] == "text":
                result = self._answered[part["text"]]
            else:
                result.images.append(images.read_image(part))
        return True

    def _add_prompt(self, message: Mapping[str, Any], text: str, parts: Any) -> None:
        """Take the last text as the user's own words, and any other part as attached."""
        content = message.get("content")
        texts = [p["text"] for p in content if p["type"] == "text"] if type(content) is list else []
        attached = len(text) - len(texts[-1]) if texts else 0
        origin: Origin = "private" if attached or parts else "none"
        self.facts.append(
            User(text, parts=parts, attached=attached, origin=origin, extra=self._extra(message))
        )

    def _add_reply(self, message: Mapping[str, Any], text: str) -> None:
        reply = chat.read_reply(message, text, self._model)
        reply.echo |= self._extra(message)
        # It may quote a private result that the messages no longer hold.
        self._written, reply.origin = message.get("tool_calls"), "private"
        written_ids = [call.id for call in reply.calls]
        reply.calls = with_unique_ids(reply.calls, self._ids)
        self._waiting = list(zip(written_ids, reply.calls, strict=True))
        self._ids.update(call.id for call in reply.calls)
        if text or reply.calls:
            self.facts.append(reply)

    def _add_result(self, message: Mapping[str, Any], text: str, parts: list[Any]) -> None:
        """Match a result to its call: by id, or else the first of its name, or else the first."""
        id, name = message.get("tool_call_id"), message.get("name")
        fitting = (p for p in self._waiting if (p[0] == id if id else name in (None, p[1].name)))
        if not (pair := next(fitting, None)):
            raise ValueError("it answers no call of the message before it")
        self._waiting.remove(pair)
        shown = [images.read_image(part) for part in parts if part["type"] != "text"]
        text = text or "\n".join(image.label for image in shown)
        result = Finished(pair[1].id, text, imported=True, images=shown)
        result.failed, result.extra = bool(message.get("is_error")), self._extra(message)
        self._answered[chat.image_heading(pair[0])] = result
        self.facts += [Started(pair[1].id), result]
