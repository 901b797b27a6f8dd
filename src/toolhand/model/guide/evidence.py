"""What the conversation says for or against a drafted call. It asks no model."""

import json
import re
from typing import Any

from toolhand.messages import (
    Call,
    CallResult,
    Reply,
    Request,
    ToolResults,
    User,
    last_prompt,
    results_in,
)
from toolhand.model.guide import addresses
from toolhand.model.guide.grounding import Mentions, leaves
from toolhand.model.guide.shortlist import topics, topics_of
from toolhand.support.lenient import dumps
from toolhand.support.ranking import terms
from toolhand.wire.encoding import user_text

_A_REAL_CHOICE = 3  # with fewer tools, that one was chosen says little
_MOST_FILES = 40
_ONESELF = re.compile(r"\b(?:I|[Mm]y|[Hh]ere)\b")
_AND_THEN = re.compile(r"\b(?:and|then|also|after)\b|然后|并|再|和", re.I)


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
        self._rough_translation = self.translation = ""
        before, _ = last_prompt(self.earlier)
        self.recent = {result.call.name for result in results_in(self.earlier[before + 1 :])}
        self._asked = Mentions(self.prompt.text)
        self._found = Mentions("\n".join(result.text for result in self.results))

    def add(self, translation: str) -> None:
        """Take the request's translation. One that has lost a name only helps to rank tools."""
        self._rough_translation = translation
        names = re.findall(r"[a-z][\w.]*\w", self.prompt.text.lower(), re.A)
        if all(name in translation.lower() for name in names):
            self.translation = translation
            self._everything.add(translation)
            self._asked.add(translation)

    @property
    def words(self) -> str:
        """The user's own words, in English too."""
        return f"{self.prompt.text[self.prompt.attached :]}\n{self._rough_translation}"

    @property
    def with_translation(self) -> str:
        """The request as the model is shown it."""
        english = self.translation and f"\n(In English: {self.translation})"
        return user_text(self.prompt) + english

    def names_a_tool(self) -> bool:
        return any(map(self._asked.names, self._schemas))

    def has_work_left(self) -> bool:
        """Whether the request names a file or a page that a tool takes, and no call has touched."""
        parameters = (
            p for schema in self._schemas.values() for p in schema.get("properties") or ()
        )
        taken = set(map(addresses.kind_taken, parameters)) - {"email"}
        named = addresses.written_in(self.prompt.text[self.prompt.attached :])
        # A search has covered the files whose names begin its lines.
        lines = [line for result in self.results for line in result.text.splitlines()]
        left = (a for a in self._untouched(named) if not any(line.startswith(a) for line in lines))
        return any(addresses.kind_of(address) in taken for address in left)

    def may_go_on(self) -> bool:
        """Whether anything in the request or the results speaks of a further call."""
        others = self._functions.keys() - {call.name for call in self._done}
        latest, left = self.results[-1], self._topics_left()
        new = self._untouched(addresses.files_in(latest.text))
        names = others | set(self._schemas.get(latest.call.name, {}).get("properties") or ())
        hints = re.findall(r"\w+_\w+|\w+(?==)", latest.text)  # a tool's name, or offset=80
        return bool(
            _AND_THEN.search(self.words)
            or names.intersection(hints)
            or len(new) == 1
            or any(left.intersection(terms(name)) for name in new)
            or self.tools_left()
        )

    def tools_left(self) -> set[str]:
        """The tools for what the request is about, and no call so far was."""
        left = self._topics_left()
        return {name for name, function in self._functions.items() if left & topics_of(function)}

    def supplier(self, lacking: Call) -> Call | None:
        """A call that gives what a read lacks, when the user speaks of themselves.

        It is a read with no parameters whose description names a parameter of the other.
        """
        given, invented = _values(lacking), self.invented(lacking)
        is_told = any(map(self._asked.quotes, given.values()))
        if lacking.name not in self._reads or is_told or not _ONESELF.search(self.words):
            return None
        parameters = self._schemas[lacking.name].get("properties") or ()
        wanted = set(topics(" ".join(p for p in parameters if p in invented or not given.get(p))))
        called = {result.call.name for result in self.results}
        for name, schema in self._schemas.items():
            is_free = name in self._reads and name not in called and not schema.get("properties")
            if is_free and wanted & topics_of(self._functions[name]):
                return Call(lacking.id, name, dialect=lacking.dialect)
        return None

    def supplied(self, lacking: Call) -> Call | None:
        """The call with the values that the latest result gives under its parameters' names."""
        try:
            found = json.loads(self.results[-1].text)
        except IndexError, ValueError:
            return None
        schema, invented = self._schemas[lacking.name], self.invented(lacking)
        new = {
            name: found[name]
            for name in schema.get("properties") or ()
            if isinstance(found, dict) and found.get(name)
        }
        kept = {name: value for name, value in _values(lacking).items() if name not in invented}
        return lacking.mended(dumps(kept | new)) if new else None

    def files(self) -> list[str]:
        """The files that a call may name, or none if that cannot be told."""
        request = self.prompt.text[self.prompt.attached :]
        named = addresses.files_in(request)
        if not named or self.has_failed:
            return []
        found = [name for result in self.results for name in addresses.files_in(result.text)]
        new, suffixes = self._untouched(found), {name.rpartition(".")[2] for name in named}
        # Left to choose, a model reads the same file again and not the one that it points to.
        if len(new) == 1 and new[0].rpartition(".")[2] in suffixes and not self.has_work_left():
            return new
        said = [m.text for m in self.earlier if isinstance(m, User)]
        others = [*found, *addresses.files_in("\n".join(said))][-_MOST_FILES:]
        return [
            *(r for name in named[:_MOST_FILES] for r in addresses.readings(name, request)),
            *others,
        ]

    def _untouched(self, written: list[str]) -> list[str]:
        """The addresses that no call has named."""
        given = leaves([_values(result.call) for result in self.results])
        touched = list(filter(addresses.is_address, given))
        return [a for a in dict.fromkeys(written) if not any(a in v or v in a for v in touched)]

    def _topics_left(self) -> set[str]:
        """What the request is about, and no tool that has been called for it."""
        called = {call.name for call in self._done} & self._functions.keys()
        covered = (topics_of(self._functions[name]) for name in called)
        return set(topics(self.words)).difference(*covered)

    def is_idle(self, tool: str) -> bool:
        """Whether this is a read with no required argument, which a model calls when idle.

        It is not idle if it is about something in the request that no call so far was about.
        """
        if tool not in self._reads or self._schemas[tool].get("required"):
            return False
        if any(result.call.name == tool for result in self.results):
            return not self._schemas[tool].get("properties")
        return self._topics_left().isdisjoint(topics_of(self._functions[tool]))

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
        made = self._done if call.name in self._reads else [r.call for r in self.results]
        taken = [value for one in made for value in _values(one).values()]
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
