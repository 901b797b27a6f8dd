"""Converts between facts and plain OpenAI chat messages."""

from collections.abc import Iterable, Mapping
from typing import Any

from toolhand.errors import UsageError
from toolhand.function.results import clean
from toolhand.messages.messages import Call, Reply, User
from toolhand.messages.names import give_unique_ids
from toolhand.model.transport import Failure
from toolhand.session.facts import Fact, Finished, Instructed, Started
from toolhand.support.lenient import dumps
from toolhand.wire.encoding import tool_call
from toolhand.wire.fragments import Fragments

_NO_RESULT = "No result was recorded. This call may or may not have run."


def to_messages(facts: list[Fact]) -> list[dict[str, Any]]:
    results = {fact.id: fact.text for fact in facts if isinstance(fact, Finished)}
    messages: list[dict[str, Any]] = []
    for fact in facts:
        if isinstance(fact, User):
            messages.append({"role": "user", "content": fact.parts or fact.text})
        elif isinstance(fact, Instructed):
            messages.append({"role": "system", "content": fact.text})
        elif isinstance(fact, Reply):
            message: dict[str, Any] = {"role": "assistant", "content": fact.text}
            message |= {"reasoning_content": fact.reasoning} if fact.reasoning else {}
            message |= (
                {"tool_calls": [tool_call(c, c.id) for c in fact.calls]} if fact.calls else {}
            )
            messages.append(message)
            messages += [
                {"role": "tool", "tool_call_id": c.id, "content": results.get(c.id, _NO_RESULT)}
                for c in fact.calls
            ]
    return messages


def from_messages(messages: Iterable[Mapping[str, Any]], model: str = "") -> list[Fact]:
    """Nothing imported ever runs. Reasoning and signatures are taken to be `model`'s."""
    importer = _Importer(model)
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
    def __init__(self, model: str) -> None:
        self.facts: list[Fact] = []
        self._model = model
        self._waiting: list[tuple[str, Call]] = []  # with the id that each was written under
        self._written: object = None
        self._ids: set[str] = set()

    def add(self, message: Mapping[str, Any]) -> None:
        role, content = message["role"], message.get("content")
        parts = content if isinstance(content, list) else [{"type": "text", "text": _text(content)}]
        text = "\n".join(part["text"] for part in parts if part["type"] == "text")
        text = clean(text)
        has_media = any(part["type"] != "text" for part in parts)
        if has_media and role != "user":
            raise ValueError("only a user's message can hold more than text")
        if role == "tool":
            self._add_result(message, text)
            return
        # Tutorials often repeat the assistant's message before each of its results.
        if self._waiting and message.get("tool_calls") == self._written:
            return
        self.close_round()
        if role == "assistant":
            self._add_reply(message, text)
        elif role == "user":
            self.facts.append(User(text, parts=parts if has_media else None))
        elif role in ("system", "developer"):
            self.facts.append(Instructed(text))
        else:
            raise ValueError(f"its role is {role!r}")

    def close_round(self) -> None:
        self.facts += [
            Finished(call.id, _NO_RESULT, True, unknown=True) for _, call in self._waiting
        ]
        self._waiting = []

    def _add_reply(self, message: Mapping[str, Any], text: str) -> None:
        self._written, fragments = message.get("tool_calls"), Fragments(())
        for call in message.get("tool_calls") or []:
            name, arguments = call["function"]["name"], call["function"].get("arguments")
            fragments.add(
                object(), str(call.get("id") or ""), str(name), arguments, call.get("extra_content")
            )
        calls = fragments.calls()
        self._waiting = [(call.id, call) for call in calls]
        give_unique_ids(calls, self._ids)
        self._ids.update(call.id for call in calls)
        reasoning = clean(_text(message.get("reasoning_content"))) or None
        echo: dict[str, Any] = {"reasoning_content": None} if reasoning else {}
        echo |= {k: message[k] for k in ("reasoning_details", "extra_content") if message.get(k)}
        if text or calls:
            self.facts.append(Reply(text, calls, reasoning, echo, self._model))

    def _add_result(self, message: Mapping[str, Any], text: str) -> None:
        """With no id, a result answers the first waiting call of its name, or the first of all."""
        id, name = message.get("tool_call_id"), message.get("name")
        fitting = (p for p in self._waiting if (p[0] == id if id else name in (None, p[1].name)))
        if not (pair := next(fitting, None)):
            raise ValueError("it answers no call of the message before it")
        self._waiting.remove(pair)
        self.facts += [Started(pair[1].id), Finished(pair[1].id, text)]


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "" if content is None else dumps(content)
