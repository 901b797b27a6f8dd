"""Converts between facts and plain OpenAI chat messages."""

from collections.abc import Iterable, Mapping
from typing import Any

from toolhand.errors import UsageError
from toolhand.model.fragments import Fragments
from toolhand.model.messages import Call, Reply, User
from toolhand.model.names import give_unique_ids, safe_name
from toolhand.session.facts import Fact, Finished, Instructed, Started

_NO_RESULT = "No result was recorded. This call may or may not have run."


def to_messages(facts: list[Fact]) -> list[dict[str, Any]]:
    results = {fact.id: fact.text for fact in facts if isinstance(fact, Finished)}
    messages: list[dict[str, Any]] = []
    for fact in facts:
        if isinstance(fact, User):
            messages.append({"role": "user", "content": fact.text})
        elif isinstance(fact, Instructed):
            messages.append({"role": "system", "content": fact.text})
        elif isinstance(fact, Reply):
            message: dict[str, Any] = {"role": "assistant", "content": fact.text}
            message |= {"reasoning_content": fact.reasoning} if fact.reasoning else {}
            message |= {"tool_calls": [_written(call) for call in fact.calls]} if fact.calls else {}
            messages.append(message)
            messages += [
                {"role": "tool", "tool_call_id": c.id, "content": results.get(c.id, _NO_RESULT)}
                for c in fact.calls
            ]
    return messages


def _written(call: Call) -> dict[str, Any]:
    function = {"name": safe_name(call.name), "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def from_messages(messages: Iterable[Mapping[str, Any]]) -> list[Fact]:
    """Nothing imported ever runs: a call without a result is closed as unknown."""
    facts: list[Fact] = []
    waiting: list[tuple[str, Call]] = []
    ids: set[str] = set()

    def close() -> None:
        facts.extend(Finished(call.id, _NO_RESULT, True, unknown=True) for _, call in waiting)
        waiting.clear()

    for number, message in enumerate(messages):
        try:
            role, text = message["role"], _text(message.get("content"))
            if role == "tool":
                facts += _result(message.get("tool_call_id"), text, waiting)
                continue
            close()
            if role == "assistant":
                calls = _calls(message.get("tool_calls") or [])
                waiting += [(call.id, call) for call in calls]
                give_unique_ids(calls, ids)
                ids.update(call.id for call in calls)
                if text or calls:
                    facts.append(Reply(text, calls, message.get("reasoning_content")))
            elif role == "user":
                facts.append(User(text))
            elif role in ("system", "developer"):
                facts.append(Instructed(text))
            else:
                raise ValueError(f"its role is {role!r}")
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise UsageError(
                f"messages[{number}] cannot be imported: {cause}. Pass OpenAI message dicts."
            ) from None
    close()
    return facts


def _result(id: str | None, text: str, waiting: list[tuple[str, Call]]) -> list[Fact]:
    pair = next((p for p in waiting if p[0] == id or (not id and len(waiting) == 1)), None)
    if pair is None:
        raise ValueError("it answers no call of the message before it")
    waiting.remove(pair)
    return [Started(pair[1].id), Finished(pair[1].id, text)]


def _calls(written: list[Mapping[str, Any]]) -> list[Call]:
    fragments = Fragments(())
    for call in written:
        function = call["function"]
        fragments.add(object(), call.get("id") or "", function["name"], function.get("arguments"))
    return fragments.calls()


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if any(part["type"] != "text" for part in content):
        raise ValueError("it holds more than text")
    return "\n".join(part["text"] for part in content)
