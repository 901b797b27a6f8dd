"""What the request and the results so far point to as the next call. It asks no model."""

import json
import re

from toolhand.messages import Call, Request, User
from toolhand.model.guide import addresses
from toolhand.model.guide.evidence import Evidence, values_of
from toolhand.model.guide.grounding import leaves
from toolhand.model.guide.shortlist import topics, topics_of
from toolhand.support.lenient import dumps
from toolhand.support.ranking import terms

_MOST_FILES = 40
_ONESELF = re.compile(r"\b(?:I|[Mm]y|[Hh]ere)\b")
_AND_THEN = re.compile(r"\b(?:and|then|also|after)\b|然后|并|再|和", re.I)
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

    def may_go_on(self) -> bool:
        """Whether anything in the request or the latest result speaks of a further call."""
        latest, left = self._results[-1], self._evidence.topics_left()
        new = self._untouched(addresses.files_in(latest.text))
        others = self._functions.keys() - {call.name for call in self._evidence.done}
        names = others.union(self._parameters.get(latest.call.name, ()))
        return bool(
            _AND_THEN.search(self._evidence.words)
            or names.intersection(_HINT.findall(latest.text))
            or len(new) == 1
            or any(left.intersection(terms(name)) for name in new)
            or self.tools_left()
        )

    def tools_left(self) -> set[str]:
        """The tools for what the request is about, and no call so far was."""
        left = self._evidence.topics_left()
        return {name for name, function in self._functions.items() if left & topics_of(function)}

    def files(self) -> list[str]:
        """The files that a call may name, or none if that cannot be told."""
        named = addresses.files_in(self._asked)[:_MOST_FILES]
        if not named or self._evidence.has_failed:
            return []
        found = [name for result in self._results for name in addresses.files_in(result.text)]
        new, suffixes = self._untouched(found), {name.rpartition(".")[2] for name in named}
        # Left to choose, a model reads the same file again and not the one that it points to.
        if len(new) == 1 and new[0].rpartition(".")[2] in suffixes and not self.has_work_left():
            return new
        said = "\n".join(m.text for m in self._evidence.earlier if isinstance(m, User))
        meant = [reading for name in named for reading in addresses.readings(name, self._asked)]
        return meant + [*found, *addresses.files_in(said)][-_MOST_FILES:]

    def supplier(self, lacking: Call) -> Call | None:
        """A call that gives what a read lacks, when the user speaks of themselves.

        It is a read with no parameters whose description names a parameter of the other.
        """
        evidence, given = self._evidence, values_of(lacking)
        is_told = any(map(evidence.asked.quotes, given.values()))
        if lacking.name not in self._reads or is_told or not _ONESELF.search(evidence.words):
            return None
        invented = evidence.invented(lacking)
        missing = [p for p in self._parameters[lacking.name] if p in invented or not given.get(p)]
        wanted, called = set(topics(" ".join(missing))), {r.call.name for r in self._results}
        for name, parameters in self._parameters.items():
            is_free = name in self._reads and name not in called and not parameters
            if is_free and wanted & topics_of(self._functions[name]):
                return Call(lacking.id, name, dialect=lacking.dialect)
        return None

    def supplied(self, lacking: Call) -> Call | None:
        """The call with the values that the latest result gives under its parameters' names."""
        try:
            found = json.loads(self._results[-1].text)
        except ValueError:
            return None
        names = self._parameters[lacking.name] if isinstance(found, dict) else ()
        new = {name: found[name] for name in names if found.get(name)}
        invented = self._evidence.invented(lacking)
        kept = {name: value for name, value in values_of(lacking).items() if name not in invented}
        return lacking.mended(dumps(kept | new)) if new else None

    def _untouched(self, written: list[str]) -> list[str]:
        """The addresses that no call has named."""
        given = leaves([values_of(result.call) for result in self._results])
        touched = list(filter(addresses.is_address, given))
        return [a for a in dict.fromkeys(written) if not any(a in v or v in a for v in touched)]
