"""What the request and the results so far point to as the next call. It asks no model."""

import re

from toolhand.messages import Request, User
from toolhand.model.guide import addresses
from toolhand.model.guide.evidence import Evidence, file_of, values_of
from toolhand.model.guide.shortlist import topics_of
from toolhand.model.guide.wishes import is_only_question, is_order_to_write, target_of
from toolhand.support.ranking import terms

_MOST_FILES = 40
_HINT = re.compile(r"\b(?=\w*_)\w+|\b\w+(?==)")  # a tool's name, or the offset of offset=80


class Leads:
    def __init__(self, request: Request, evidence: Evidence) -> None:
        self._evidence, self._results, self._reads = evidence, evidence.results, request.reads
        self._functions = {f["name"]: f for f in request.offer.functions}
        schemas = request.offer.schemas.items()
        self._parameters = {name: list(one.get("properties") or ()) for name, one in schemas}
        self._asked = evidence.prompt.text[evidence.prompt.attached :]

    def has_work_left(self) -> bool:
        """Whether the request names a file or a page that a tool takes, and no call has touched."""
        if any(result.outcome == "denied" for result in self._results):
            return False
        taken = {addresses.kind_taken(p) for names in self._parameters.values() for p in names}
        # A search has covered the files whose names begin its lines.
        lines = [line for result in self._results for line in result.text.splitlines()]
        return any(
            addresses.kind_of(address) in taken - {"email"}
            and not any(line.startswith(address) for line in lines)
            for address in self._untouched(addresses.written_in(self._asked))
        )

    def asks_for_more(self) -> bool:
        """Whether the request's own words speak of a further call."""
        has_written = any(result.call.name not in self._reads for result in self._results)
        is_write_due = not has_written and is_order_to_write(self._asked)
        return is_write_due or self._evidence.goes_on() or bool(self.tools_left())

    def is_only_question(self) -> bool:
        """Whether the request is one question, whose results can call for no change."""
        return is_only_question(self._asked) and not self._evidence.goes_on()

    def points_to_more(self) -> bool:
        """Whether the latest result speaks of a further call."""
        latest, left = self._results[-1], self._evidence.topics_left()
        new = self._untouched(addresses.files_in(latest.text))
        others = self._functions.keys() - {call.name for call in self._evidence.done}
        if file_of(latest.call):  # told of a tool for tables, a model sums whatever it has read
            others = {name for name in others if not self._takes_a_file(name)}
        names = others.union(self._parameters.get(latest.call.name, ()))
        return bool(
            names.intersection(_HINT.findall(latest.text))
            or len(new) == 1
            or any(left.intersection(terms(name)) for name in new)
        )

    def tools_left(self) -> set[str]:
        """The tools for what the request is about, and no call so far was."""
        left = self._evidence.topics_left()
        return {name for name, function in self._functions.items() if left & topics_of(function)}

    def files(self) -> dict[str, list[str]]:
        """The files that each tool may name, if that can be told. Only a read follows a result."""
        named = addresses.files_in(self._asked)[:_MOST_FILES]
        if not named or self._evidence.has_failed:
            return {}
        said = "\n".join(m.text for m in self._evidence.earlier if isinstance(m, User))
        meant = [reading for name in named for reading in addresses.readings(name, self._asked)]
        meant += addresses.files_in(said)[-_MOST_FILES:]
        found = [name for result in self._results for name in addresses.files_in(result.text)]
        new, suffixes = self._untouched(found), {name.rpartition(".")[2] for name in named}
        readable = meant + found[-_MOST_FILES:]
        # Left to choose, a model reads the same file again and not the one that it points to.
        if len(new) == 1 and new[0].rpartition(".")[2] in suffixes and not self.has_work_left():
            readable = new
        if target := target_of(self._asked):
            meant = addresses.readings(target, self._asked)
        return {name: readable if name in self._reads else meant for name in self._functions}

    def unread_files(self) -> list[str]:
        """The files that the request names, and no call has."""
        return self._untouched(addresses.files_in(self._asked))

    def _takes_a_file(self, tool: str) -> bool:
        return "file" in map(addresses.kind_taken, self._parameters[tool])

    def _untouched(self, written: list[str]) -> list[str]:
        """The addresses that no call has named."""
        return addresses.not_among(written, [values_of(result.call) for result in self._results])
