"""What the conversation says for or against a drafted call. It asks no model."""

import json
from typing import Any

from toolhand.model.guide.grounding import Source, is_address
from toolhand.model.messages import Call, Results, User, last_prompt
from toolhand.model.request import Request

_A_REAL_CHOICE = 3  # with fewer tools, that one was chosen says little


class Evidence:
    def __init__(self, request: Request) -> None:
        self._request, messages = request, request.transcript.messages
        self.start, self.prompt = last_prompt(messages) or (0, User(""))
        rounds = [(at, m.pairs) for at, m in enumerate(messages) if isinstance(m, Results)]
        self.results = [pair for at, pairs in rounds if at > self.start for pair in pairs]
        self._used = {call.name for _, pairs in rounds for call, _ in pairs}
        said = [m.text for m in messages if not isinstance(m, Results)]
        said += [text for _, pairs in rounds for _, text in pairs]
        self._everything = Source("\n".join([request.system, *said]))
        self._asked = Source(self.prompt.text)
        self._found = Source("\n".join(text for _, text in self.results))

    def add(self, translation: str) -> None:
        self._everything.add(translation)
        self._asked.add(translation)

    @property
    def has_failed(self) -> bool:
        return bool(self.results) and _failed(self.results[-1][1])

    def useful_results(self) -> list[tuple[Call, str]]:
        """Without the failures that a later call to the same tool made good."""
        return [
            (call, text)
            for at, (call, text) in enumerate(self.results)
            if not _failed(text)
            or not any(c.name == call.name and not _failed(t) for c, t in self.results[at:])
        ]

    def address_meant(self, value: Any) -> str | None:
        """A model translates or garbles a file's name. It can only mean the one that was given."""
        kind = str(value).rpartition(".")[2].lower()
        alike = [a for a in self._asked.addresses() if a.lower().endswith(f".{kind}")]
        return alike[0] if is_address(value) and len(alike) == 1 else None

    def invented(self, call: Call) -> list[str]:
        return self._everything.invented(_values(call), self._request.offer.schemas[call.name])

    def is_repeat(self, call: Call) -> bool:
        """Or nearly: a model varies the optional arguments as it repeats itself."""
        mine, required = _values(call), self._request.offer.schemas[call.name].get("required", ())
        for made, text in self.results:
            theirs = _values(made)
            changed = [name for name, value in mine.items() if value != theirs.get(name)]
            is_meant = any(n in required or self._everything.quotes(mine[n]) for n in changed)
            if made.name == call.name and (mine == theirs or not (is_meant or _failed(text))):
                return True
        return False

    def speaks_for(self, call: Call, is_second_best: bool) -> bool:
        """Whether the call takes up something that was said, and that no call has taken up yet."""
        values, is_read = _values(call), call.name in self._request.reads
        if (
            is_read
            and self.has_failed
            and not self._takes_up(self.results[-1][0], self._everything)
        ):
            return True  # it may find what the failed call lacked
        if not self.results and self._asked.names(call.name):
            return True
        if len(self._request.offer.functions) < _A_REAL_CHOICE and call.name not in self._used:
            return False
        required = self._request.offer.schemas[call.name].get("required", ())
        done = [made for made, text in self.results if not _failed(text)]
        taken = [value for made in done for value in _values(made).values()]
        is_again = any(made.name == call.name for made in done)
        for name, value in values.items():
            is_asked = self._asked.quotes(value)
            is_found = is_read and self._found.quotes(value) and (name in required or not is_again)
            # Pressed for a second choice, a model puts any word of the request anywhere.
            is_telling = not is_second_best or is_address(value)
            if value not in taken and (is_asked or is_found) and is_telling:
                return True
        return False

    @staticmethod
    def _takes_up(call: Call, source: Source) -> bool:
        return any(map(source.quotes, _values(call).values()))


def _values(call: Call) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(call.arguments)
    return values


def _failed(result: str) -> bool:
    return result.startswith("Error:")
