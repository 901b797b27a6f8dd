"""What the conversation says for or against a drafted call. It asks no model."""

import json
import re
from typing import Any

from toolhand.messages import Call, CallResult, Reply, Request, ToolResults, last_prompt, results_in
from toolhand.model.guide import addresses
from toolhand.model.guide.grounding import Mentions, leaves
from toolhand.model.guide.shortlist import topics, topics_of
from toolhand.wire.encoding import user_text

_A_REAL_CHOICE = 3  # with fewer tools, that one was chosen says little


class Evidence:
    def __init__(self, request: Request) -> None:
        self._reads, self._schemas = request.reads, request.offer.schemas
        self._functions = {f["name"]: f for f in request.offer.functions}
        messages = request.transcript.messages
        start, self.prompt = last_prompt(messages)
        self.earlier, self.later = messages[: max(start, 0)], messages[start + 1 :]
        self.results = results_in(self.later)
        self.has_failed = bool(self.results) and _failed(self.results[-1])
        self._done = [result.call for result in self.results if not _failed(result)]
        pairs = [pair for m in messages if isinstance(m, ToolResults) for pair in m.pairs]
        self._used = {call.name for call, _ in pairs}
        said = [m.text for m in messages if not isinstance(m, ToolResults)]
        background = [request.system, *(text for _, text in pairs)]
        self._everything = Mentions("\n".join(said), "\n".join(background))
        self._translation = ""
        before, _ = last_prompt(self.earlier)
        self.recent = {result.call.name for result in results_in(self.earlier[before + 1 :])}
        self._asked = Mentions(self.prompt.text)
        self._found = Mentions("\n".join(result.text for result in self.results))

    def add(self, translation: str) -> None:
        self._everything.add(translation)
        self._asked.add(translation)
        self._translation = translation

    @property
    def words(self) -> str:
        """The user's own words, in English too."""
        return f"{self.prompt.text[self.prompt.attached :]}\n{self._translation}"

    @property
    def with_translation(self) -> str:
        """The request as the model is shown it."""
        english = self._translation and f"\n(In English: {self._translation})"
        return user_text(self.prompt) + english

    def names_a_tool(self) -> bool:
        return any(map(self._asked.names, self._schemas))

    def has_work_left(self) -> bool:
        """Whether the request names a file or a page that a tool takes, and no call has touched."""
        parameters = (
            p for schema in self._schemas.values() for p in schema.get("properties") or ()
        )
        taken = set(map(addresses.kind_taken, parameters)) - {"email"}
        given = [_values(result.call) for result in self.results]
        touched = [value for value in leaves(given) if addresses.is_address(value)]
        return any(
            addresses.kind_of(address) in taken
            and not any(address in value or value in address for value in touched)
            for address in addresses.written_in(self.prompt.text[self.prompt.attached :])
        )

    def is_idle(self, tool: str) -> bool:
        """Whether this is a read with no required argument, which a model calls when idle.

        It is not idle if it is about something in the request that no call so far was about.
        """
        if tool not in self._reads or self._schemas[tool].get("required"):
            return False
        called = {result.call.name for result in self.results} & self._functions.keys()
        if tool in called:
            return not self._schemas[tool].get("properties")
        left = set(topics(self.words)).difference(*(topics_of(self._functions[n]) for n in called))
        return left.isdisjoint(topics_of(self._functions[tool]))

    def useful_results(self) -> list[CallResult]:
        """The results, without the failures that a later call made good."""
        worked = {call.name for call in self._done if call.name in self._reads}
        if self._done and self._done[-1].name not in self._reads:
            worked = set(self._reads)
        return [r for r in self.results if not (_failed(r) and r.call.name in worked)]

    def invented(self, call: Call) -> list[str]:
        values = _values(call)
        names = self._everything.invented(values, self._schemas[call.name])
        # A read that cannot do without a measure, such as a latitude, may take it from memory.
        needed = self._required(call) if call.name in self._reads else ()
        return [n for n in names if not (n in needed and isinstance(values[n], float))]

    def result_of(self, read: Call) -> CallResult | None:
        """The latest result of a call with at least these arguments."""
        wanted = _values(read).items()
        made = (r for r in reversed(self.results) if r.call.name == read.name)
        return next((result for result in made if wanted <= _values(result.call).items()), None)

    def grounded(self, call: Call) -> dict[str, Any] | None:
        """The arguments with nothing invented in them, or None if a required one would be missing.

        Only a read is altered: elsewhere, a filter left out could widen a change.
        """
        values = _values(call)
        for name in self.invented(call):
            is_read, is_required = call.name in self._reads, name in self._required(call)
            if is_read and (meant := addresses.meant(values[name], self.prompt.text)):
                values[name] = meant
            elif is_required:
                return None
            elif is_read:
                del values[name]
        if call.name not in self._reads:
            return values
        optional = set(self._schemas[call.name].get("properties", ())) - set(self._required(call))
        return {k: v for k, v in values.items() if not (k in optional and self._is_idle_limit(v))}

    def _is_idle_limit(self, value: Any) -> bool:
        """Whether nobody asked for this number. A model fills in limits, and then sees a part."""
        if type(value) is not int or self._found.has_number(value):
            return False
        return not self._asked.asks_for(value)

    def is_next_page(self, call: Call) -> bool:
        """Whether a read differs from an earlier one as that one's result said, as in offset=80."""
        for result in self.results:
            if result.call.name == call.name and call.name in self._reads:
                for name, value in _values(call).items():
                    said = rf"{re.escape(name)}\W{{1,4}}{re.escape(str(value))}(?!\w)"
                    if value != _values(result.call).get(name) and re.search(said, result.text):
                        return True
        return False

    def is_repeat(self, call: Call) -> bool:
        """Whether the call was made before, allowing for idly varied optional arguments."""
        mine, required = _values(call), self._required(call)
        is_next_page = self.is_next_page(call)
        for result in self.results:
            theirs = _values(result.call)
            changed = [name for name, value in mine.items() if value != theirs.get(name)]
            is_meant = any(n in required or self._everything.quotes(mine[n]) for n in changed)
            is_meant = is_meant or is_next_page
            # Only a call that did no harm may be tried again with other optional arguments.
            may_vary = result.outcome == "refused" or (_failed(result) and call.name in self._reads)
            if result.call.name == call.name and (mine == theirs or not (is_meant or may_vary)):
                return True
        return False

    def verdict(self, call: Call, is_doubtful: bool) -> bool | None:
        """Whether the call is wanted, or None if only the model can tell."""
        fresh = self._taken_up(call)
        if self.results and call.name in self._reads:
            return self._verdict_on_next_read(call, fresh)
        if not self._used and self._asked.names(call.name):
            return True
        if len(self._schemas) < _A_REAL_CHOICE and call.name not in self._used:
            return None
        # Pressed for another choice, a model puts any word of the request anywhere.
        return (
            any(not is_doubtful or addresses.is_address(value) for value in fresh.values()) or None
        )

    def _verdict_on_next_read(self, call: Call, fresh: dict[str, Any]) -> bool | None:
        failed = _values(self.results[-1].call).values() if self.has_failed else None
        if failed is not None and not any(map(self._everything.quotes, failed)):
            return True  # it may find what the failed call lacked
        if self.is_next_page(call):
            return True
        if required := self._required(call):
            return any(name in required for name in fresh) or None
        if self.is_idle(call.name):
            return False
        if not self._schemas[call.name].get("properties"):
            return True
        is_again = any(made.name == call.name for made in self._done)
        return any(self._asked.quotes(value) or not is_again for value in fresh.values())

    def _taken_up(self, call: Call) -> dict[str, Any]:
        """The values that were said, and that no call has used yet. A change needs the user's."""
        taken = [value for made in self._done for value in _values(made).values()]
        sources = [self._asked, self._found] if call.name in self._reads else [self._asked]
        return {
            name: value
            for name, value in _values(call).items()
            if value not in taken and any(source.quotes(value) for source in sources)
        }

    def _required(self, call: Call) -> list[str]:
        return list(self._schemas[call.name].get("required") or ())


def _values(call: Call) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(call.arguments)
    return values


def _failed(result: CallResult) -> bool:
    return result.outcome not in ("done", "unstated")


def is_stuck(reply: Reply, request: Request) -> bool:
    """Whether a reply only fills in the form of a call, or copies the calls that have just run."""
    if not reply.calls:
        return reply.text.lstrip().startswith('[{"name"') and '"arguments"' in reply.text
    last = request.transcript.messages[-1]
    results = last.entries if isinstance(last, ToolResults) else []
    ran = [result.call for result in results if result.outcome not in ("refused", "denied")]
    return all(any(_copies(call, made) for made in ran) for call in reply.calls)


def _copies(call: Call, made: Call) -> bool:
    is_written_alike = bool(call.written) and call.written == made.written  # before any mending
    return call.name == made.name and (is_written_alike or _values(call) == _values(made))
