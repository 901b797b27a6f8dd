"""Gets a call the value that it lacks from another call. It asks no model.

A small model goes straight for the last step of a job, with a guess for what the first would give.
"""

import json
import re
from typing import Any

from toolhand.messages import Call, Request
from toolhand.model.guide import addresses
from toolhand.model.guide.evidence import Evidence, values_of
from toolhand.model.guide.leads import Leads
from toolhand.model.guide.shortlist import readers, topics, topics_of
from toolhand.support.lenient import dumps
from toolhand.support.ranking import terms
from toolhand.support.values import leaves

_ONESELF = re.compile(r"\b(?:I|[Mm]y|[Hh]ere)\b")
_ID = re.compile(r"(?=\D*\d)[!-~]+")


class Supply:
    def __init__(self, request: Request, evidence: Evidence, leads: Leads) -> None:
        self._evidence, self._leads, self._reads = evidence, leads, request.reads
        self._functions = {f["name"]: f for f in request.offer.functions}
        self._schemas = request.offer.schemas

    def next_step(self, lacking: Call | None) -> Call | None:
        """A read that is still wanted, with the latest result's fields of its parameters' names."""
        evidence = self._evidence
        if not evidence.results or evidence.has_failed or not (fields := self._latest_fields()):
            return None
        latest = evidence.results[-1].call
        untried = [
            Call(latest.id, name, dialect=latest.dialect)
            for name in sorted(self._leads.tools_left())
            if self._required(name) and latest.name in self._reads
        ]
        for call in [*filter(None, [lacking]), *evidence.failed_reads(), *untried]:
            if call.name not in self._reads:
                continue
            new = {name: fields[name] for name in self._parameters(call.name) if name in fields}
            invented = evidence.invented(call)
            values = {k: v for k, v in values_of(call).items() if k not in invented} | new
            filled = call.mended(dumps(values))
            is_whole = values.keys() >= set(self._required(call.name))
            if new and is_whole and not evidence.is_repeat(filled):
                return filled
        return None

    def _latest_fields(self) -> dict[str, Any]:
        """What the latest result adds to its call's arguments, if it is one JSON record."""
        call, text, _ = self._evidence.results[-1]
        try:
            found = json.loads(text)
        except ValueError, RecursionError:
            return {}
        match found:
            case (dict() as record) | [dict() as record]:
                given = values_of(call).values()
                return {k: v for k, v in record.items() if v and v not in given}
        return {}

    def read_of_named_file(self, draft: list[Call]) -> Call | None:
        """A read of a file that the request names, and that the draft passes over."""
        call, named = draft[0], list(map(self._files_given, draft))
        unread = addresses.not_among(self._leads.unread_files(), named)
        if call.name not in self._reads:  # a file that is listed with the target is a target too
            unread = [f for f in unread if not addresses.is_listed(f, self._evidence.words)]
        reader = next((r for r in readers(self._functions, "file") if r in self._reads), None)
        if not unread or not reader or not self._parameters(call.name):
            return None
        if call.name in self._reads and (self._is_for_files(call) or self._is_told(call, reader)):
            return None
        (parameter,) = self._required(reader)
        return Call(call.id, reader, dumps({parameter: unread[0]}), dialect=call.dialect)

    def finders_for(self, call: Call) -> list[str]:
        """The reads that may find a value that a call made up, or an id that it gave a name for."""
        evidence, required = self._evidence, self._required(call.name)
        values = {name: value for name, value in values_of(call).items() if name in required}
        lacked = {name for name, value in values.items() if _is_name_for_id(name, value)}
        if not lacked and evidence.speaks_of(call.name):
            lacked = {n for n in evidence.invented(call) if not addresses.kind_taken(n)}
            lacked &= values.keys()
        if not lacked:
            return []
        reads = (name for name in self._functions if name in self._reads)
        able = [name for name in reads if lacked.isdisjoint(self._required(name))]
        subject = set(topics(" ".join(lacked))) - {"id"}
        fitting = [name for name in able if subject & topics_of(self._functions[name])]
        if fitting or evidence.grounded(call) is not None:
            return fitting
        return [name for name in able if self._required(name)]

    def _required(self, tool: str) -> list[str]:
        return list(self._schemas[tool].get("required") or ())

    def _files_given(self, call: Call) -> list[Any]:
        """The values that may be files. A model also gives a file's name in place of its text."""
        values, parameters = values_of(call), self._parameters(call.name)
        meant = [
            name
            for name in values
            if addresses.OF_FILES.search(dumps([name, parameters.get(name)]))
        ]
        may_be_any = call.name not in self._reads or self._is_for_files(call)
        return [values[name] for name in meant or (values if may_be_any else ())]

    def _is_for_files(self, call: Call) -> bool:
        return bool(addresses.OF_FILES.search(dumps(self._functions[call.name])))

    def look_up_of_user(self, call: Call) -> Call | None:
        """When users speak of themselves, a read with no parameters that tells of a missing one."""
        if call.name not in self._reads or not _ONESELF.search(self._evidence.words):
            return None
        wanted = set(topics(" ".join(self._free_parameters(call.name))))
        called = {result.call.name for result in self._evidence.results}
        for name, function in self._functions.items():
            is_free = name in self._reads and name not in called and not self._parameters(name)
            if is_free and wanted & topics_of(function) and not self._is_told(call, name):
                return Call(call.id, name, dialect=call.dialect)
        return None

    def _is_told(self, call: Call, supplier: str) -> bool:
        """Whether a value of the call's has been given. "My location" only says what it is."""
        parameters = self._free_parameters(call.name)
        kinds = topics_of(self._functions[supplier]).union(topics(" ".join(parameters)))
        texts = [self._evidence.words, *(result.text for result in self._evidence.results)]
        said = set(topics("\n".join(texts))) - kinds
        values = leaves([v for k, v in values_of(call).items() if k in parameters])
        return any(
            said & set(topics(str(value))) or self._is_given_address(value) for value in values
        )

    def _is_given_address(self, value: Any) -> bool:
        is_no_file = addresses.is_address(value) and addresses.kind_of(value) != "file"
        return is_no_file and self._evidence.asked.quotes(value)

    def _parameters(self, tool: str) -> dict[str, Any]:
        return self._schemas[tool].get("properties") or {}

    def _free_parameters(self, tool: str) -> list[str]:
        """Those that are no choice from a list."""
        parts = self._parameters(tool).items()
        return [name for name, part in parts if not (isinstance(part, dict) and "enum" in part)]


def _is_name_for_id(parameter: str, value: Any) -> bool:
    """Whether an id has spaces, Chinese or no digit, as a person's or a book's name does."""
    return "id" in terms(parameter) and isinstance(value, str) and not _ID.fullmatch(value)
