"""What the conversation says for or against a drafted call. It asks no model."""

import json
import re
from typing import Any

from toolhand.messages import Call, CallResult, Reply, Request, ToolResults, last_prompt, results_in
from toolhand.model.guide import addresses
from toolhand.model.guide.grounding import Mentions
from toolhand.model.guide.shortlist import topics, topics_of
from toolhand.model.guide.translation import keeps_names, spelt_in_pinyin
from toolhand.model.guide.wishes import has_text_to_copy
from toolhand.support.values import leaves
from toolhand.wire.encoding import user_text

_AND_THEN = re.compile(r"\b(?:and|then|also|after|if)\b|然后|并|再|和|如果", re.I)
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
        waiting = self.results[-1].call.precedes if self.results else None
        self.waiting = waiting if waiting and waiting.name in self._functions else None
        self.done = [result.call for result in self.results if not _failed(result)]
        pairs = [pair for m in messages if isinstance(m, ToolResults) for pair in m.pairs]
        self._used = {call.name for call, _ in pairs}
        said = [m.text for m in messages if not isinstance(m, ToolResults)]
        background = [request.system, *(text for _, text in pairs)]
        self._everything = Mentions("\n".join(said), "\n".join(background))
        self._rough_translation = self.translation = ""
        before, _ = last_prompt(self.earlier)
        self.recent = {result.call.name for result in results_in(self.earlier[before + 1 :])}
        self.asked = Mentions(self.prompt.text)
        self._found = Mentions("\n".join(result.text for result in self.results))

    def add(self, translation: str) -> None:
        """Take the request's translation. One that may mislead only helps to rank tools."""
        self._rough_translation = translation
        if not translation:
            return
        # Shown a translation, a model writes that in place of the text that it was given.
        has_text = has_text_to_copy(self.prompt.text[self.prompt.attached :])
        if keeps_names(translation, self.prompt.text) and not has_text:
            self.translation = translation
            self._everything.add(translation)
            self.asked.add(translation)
        else:
            self._everything.add(spelt_in_pinyin(self.prompt.text))

    @property
    def words(self) -> str:
        """The user's own words, in English too."""
        return f"{self.prompt.text[self.prompt.attached :]}\n{self._rough_translation}"

    @property
    def with_translation(self) -> str:
        """The request as the model is shown it."""
        english = self.translation and f"\n(In English: {self.translation})"
        return user_text(self.prompt) + english

    def calls_for_a_tool(self) -> bool:
        """Whether the request names a tool, or has an address, which small talk does not."""
        return any(map(self.asked.names, self._schemas)) or bool(addresses.written_in(self.words))

    def speaks_of(self, tool: str) -> bool:
        return not topics_of(self._functions[tool]).isdisjoint(topics(self.words))

    @property
    def words_left(self) -> str:
        """The user's words, less the phrases that calls have taken as their values."""
        words = self.words
        for value in leaves(list(map(values_of, self.done))):
            if isinstance(value, str) and len(value) > 1:
                words = re.sub(rf"(?<![a-z]){re.escape(value)}(?![a-z])", " ", words, flags=re.I)
        return words

    def goes_on(self) -> bool:
        """Whether the request has a second part."""
        return bool(_AND_THEN.search(self.words_left))

    def topics_left(self) -> set[str]:
        """What the request is about, and no call so far was."""
        unmended = {result.call.name for result in self.useful_results() if _failed(result)}
        called = {result.call.name for result in self.results} - unmended
        covered = (topics_of(self._functions[name]) for name in called & self._functions.keys())
        return set(topics(self.words_left)).difference(*covered)

    def failed_reads(self) -> list[Call]:
        """The reads that failed, and that no later call has made good."""
        failed = filter(_failed, self.useful_results())
        return [result.call for result in failed if result.call.name in self._reads]

    def to_go_on_from(self) -> list[CallResult]:
        """The results to show beside a draft. A model copies any failed read that it sees."""
        return [
            result
            for result in self.results
            if self.has_failed or not (_failed(result) and result.call.name in self._reads)
        ]

    def is_idle(self, tool: str) -> bool:
        """Whether this is a read with no required argument, which a model calls when idle.

        It is not idle if it is about something in the request that no call so far was about.
        """
        if tool not in self._reads or self._schemas[tool].get("required"):
            return False
        if any(result.call.name == tool for result in self.results):
            return not self._schemas[tool].get("properties")
        return self.topics_left().isdisjoint(topics_of(self._functions[tool]))

    def useful_results(self) -> list[CallResult]:
        """The results, without the failures that a later call made good."""
        worked = {call.name for call in self.done if call.name in self._reads}
        if self.done and self.done[-1].name not in self._reads:
            worked = set(self._reads)
        return [r for r in self.results if not (_failed(r) and r.call.name in worked)]

    def invented(self, call: Call) -> list[str]:
        values = values_of(call)
        names = self._everything.invented(values, self._schemas[call.name])
        # A read that cannot do without a measure, such as a latitude, may take it from memory.
        needed = self._required(call) if call.name in self._reads else ()
        return [n for n in names if not (n in needed and isinstance(values[n], float))]

    def result_of(self, read: Call) -> CallResult | None:
        """The latest result of a call with these arguments, and no number that limits it."""
        for result in reversed(self.results):
            values = {k: v for k, v in values_of(result.call).items() if v}
            is_limited = any(type(value) is int for value in values.values())
            is_same = result.call.name == read.name and values_of(read).items() <= values.items()
            if is_same and not is_limited:
                return result
        return None

    def grounded(self, call: Call) -> dict[str, Any] | None:
        """The arguments with nothing invented in them, or None if a required one would be missing.

        Only a read is altered: elsewhere, a filter left out could widen a change.
        """
        values = values_of(call)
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
        return not self.asked.asks_for(value)

    def is_next_page(self, call: Call) -> bool:
        """Whether a read differs from an earlier one as that one's result said, as in offset=80."""
        for result in self.results:
            if result.call.name == call.name and call.name in self._reads:
                for name, value in values_of(call).items():
                    said = rf"{re.escape(name)}\W{{1,4}}{re.escape(str(value))}(?!\w)"
                    if value != values_of(result.call).get(name) and re.search(said, result.text):
                        return True
        return False

    def is_repeat(self, call: Call) -> bool:
        """Whether the call was made before, allowing for idly varied optional arguments."""
        mine, required = values_of(call), self._required(call)
        is_next_page = self.is_next_page(call)
        for result in self.results:
            theirs = values_of(result.call)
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
        if self._is_afterthought(call):
            return False
        if not self._used and self.asked.names(call.name):
            return True
        if len(self._schemas) < _A_REAL_CHOICE and call.name not in self._used:
            return None
        if self._is_for_files_unasked(call):
            return None
        is_named_in_part = not set(topics(call.name)).isdisjoint(topics(self.words))
        if is_named_in_part and call.name in self._reads and not (is_doubtful or self._used):
            return True
        # Pressed for another choice, a model puts any word of the request anywhere.
        return (
            any(not is_doubtful or addresses.is_address(value) for value in fresh.values()) or None
        )

    def _is_for_files_unasked(self, call: Call) -> bool:
        """Whether the user spoke of no file. A model searches files for any word at all."""
        parameters = self._schemas[call.name].get("properties") or ()
        is_asked = addresses.OF_FILES.search(self.words) or addresses.files_in(self.words)
        return not is_asked and "file" in map(addresses.kind_taken, parameters)

    def _is_afterthought(self, write: Call) -> bool:
        """Whether a call changes a file again, with no word of the request that is still unused."""
        changes = [made for made in self.done if made.name not in self._reads]
        if not (file := file_of(write)) or file not in map(file_of, changes):
            return False
        unused = set(topics(self.words)).difference(*map(topics_in, changes))
        return unused.isdisjoint(topics_in(write))

    def _verdict_on_next_read(self, call: Call, fresh: dict[str, Any]) -> bool | None:
        failed = values_of(self.results[-1].call).values() if self.has_failed else None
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
        is_again = any(made.name == call.name for made in self.done)
        return any(self.asked.quotes(value) or not is_again for value in fresh.values())

    def uses_the_request(self, call: Call) -> bool:
        return any(map(self.asked.quotes, values_of(call).values()))

    def uses_a_result(self, call: Call) -> bool:
        return any(map(self._found.quotes, values_of(call).values()))

    def _taken_up(self, call: Call) -> dict[str, Any]:
        """The values that were said, and that no call has used yet. A change needs the user's."""
        made = self.done if call.name in self._reads else [r.call for r in self.results]
        taken = [value for one in made for value in values_of(one).values()]
        sources = [self.asked, self._found] if call.name in self._reads else [self.asked]
        return {
            name: value
            for name, value in values_of(call).items()
            if value not in taken and any(source.quotes(value) for source in sources)
        }

    def _required(self, call: Call) -> list[str]:
        return list(self._schemas[call.name].get("required") or ())


def values_of(call: Call) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(call.arguments)
    return values


def file_of(call: Call) -> str | None:
    """The file that a call names, going by the names of its parameters."""
    files = (v for k, v in values_of(call).items() if addresses.kind_taken(k) == "file")
    return next(map(str, files), None)


def topics_in(call: Call) -> set[str]:
    return set(topics("\n".join(map(str, leaves(values_of(call))))))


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
    return call.name == made.name and (is_written_alike or values_of(call) == values_of(made))
