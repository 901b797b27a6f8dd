"""Keeps a small model's change to a file from losing the file's other text. It asks no model.

Asked to change one value, a model writes over the whole file. Asked to add a line, it replaces one.
A write is a call with a file and one text. An edit has two texts: the old, and the new.
"""

import re

from toolhand.messages import Call, CallResult, Request
from toolhand.model.guide.addresses import kind_taken
from toolhand.model.guide.evidence import Evidence, file_of, topics_in, values_of
from toolhand.model.guide.shortlist import topics
from toolhand.model.guide.wishes import Wish, target_of, wish_in
from toolhand.support.lenient import dumps

_WORD = re.compile(r"\w+")
_LONGEST_CHOICE = 600  # characters
_NOTICE = re.compile(r"^\[(?:\S+ ){3}.*\]$", re.M)  # a tool's own words, beside the file's
_IS_CUT = re.compile(r"^\[.*\w=\d.*\]$", re.M)  # a notice that says how to read on
_IS_MISSING = re.compile("not exist|no such|not ?found|不存在", re.I)
# By its number of texts. A tool that moves or mails a file has the same parameters.
_WRITES = {1: re.compile("write|create|save", re.I), 2: re.compile("edit|replace|patch", re.I)}
_BULLET = re.compile(r"\A[-*+] (?:\[ \] )?")
_EVERY = re.compile(r"\b(?:all|every|each|everywhere)\b|所有|全部|都", re.I)


class Rewriting:
    def __init__(self, request: Request, evidence: Evidence) -> None:
        self._reads, self._schemas, self._evidence = request.reads, request.offer.schemas, evidence

    def read_before(self, change: Call) -> Call | None:
        """A call that reads the file which this call would put text in, if there is such a tool."""
        parameter = self._file_parameter(change)
        for name, schema in self._schemas.items() if parameter and self._texts(change) else ():
            if name in self._reads and schema.get("required") == [parameter]:
                arguments = dumps({parameter: file_of(change)})
                return Call(change.id, name, arguments, dialect=change.dialect)
        return None

    def present(self, change: Call) -> CallResult | None:
        """The read of the file that a call would change, with the changes made since then."""
        read = self.read_before(change)
        if not (result := self._evidence.result_of(read) if read else None):
            return None
        results = self._evidence.results
        for call, _, outcome in results[results.index(result) :]:
            match (
                self._texts(call) if outcome == "done" and file_of(call) == file_of(change) else []
            ):
                case [whole]:
                    result = result._replace(text=whole, outcome="done")
                case [old, new]:
                    result = result._replace(text=result.text.replace(old, new, 1))
        return result

    def has_nothing_to_lose(self, read: CallResult) -> bool:
        """Whether the file is missing or empty. Another failure of the read tells nothing."""
        if read.outcome == "done":
            return read.text.strip() in ("", "(empty)")
        may_overwrite = wish_in(self._evidence.words) == "overwrite"
        return read.outcome == "failed" and bool(may_overwrite or _IS_MISSING.search(read.text))

    def as_new_file(self, change: Call) -> Call | None:
        """The call for a file that has no text yet. An edit cannot start one."""
        texts, evidence = self._texts(change), self._evidence
        if target_of(evidence.words):  # a copy has a word that only its source could give
            texts = [text for text in texts if set(topics(text)) - set(topics(evidence.words))]
        write = change if texts else None
        if texts and len(self._texts(change)) == 2:
            is_change = wish_in(evidence.words) == "change"
            write = None if is_change else self._made_with(change, texts[-1:])
        return write if write and evidence.grounded(write) is not None else None

    def as_addition(self, change: Call, read: CallResult) -> Call | None:
        """An edit that adds the call's text at the end, if the user gave that very text."""
        text, end = self._texts(change)[-1].strip(), _unique_end(read)
        is_given = self._evidence.asked.quotes(text) and str(file_of(change)) not in text
        is_new = text not in _own_text(read)
        is_addition = self._wish(read) == "add" and not target_of(self._evidence.words)
        if end and is_given and is_new and is_addition:
            return self._made_with(change, [end, _followed_by(end, text)])
        return None

    def lines_to_edit(self, read: CallResult) -> list[str]:
        """What an edit's old text may be. With none, the model is free."""
        if self._wish(read) == "add":
            return list(filter(None, [_unique_end(read)]))
        return _lines_meant(_own_text(read).splitlines(), set(topics(self._evidence.words)))

    def lines_left(self, read: CallResult) -> list[str]:
        """The lines that the request would have changed, and that the edits so far have not."""
        evidence = self._evidence
        edits = [c for c in evidence.done if self._texts(c) and file_of(c) == file_of(read.call)]
        olds = [texts[0] for edit in edits if len(texts := self._texts(edit)) == 2]
        if len(olds) < len(edits) or self._wish(read) != "change":
            return []
        lines = [line for line in _own_text(read).splitlines() if not any(o in line for o in olds)]
        asked = set(topics(evidence.words))
        if _EVERY.search(evidence.words):
            return _lines_meant(lines, asked.intersection(topics(" ".join(olds))))
        unused = asked.difference(*map(topics_in, edits))
        has_value = unused.difference(topics(read.text)) and evidence.goes_on()
        return _lines_meant(lines, unused) if has_value else []

    def is_further_edit(self, edit: Call, lines: list[str]) -> bool:
        """Whether an edit is to one of these lines, and brings a word of the request into it."""
        match self._texts(edit):
            case [old, new] if old in lines:
                brought = set(topics(new)).difference(topics(old))
                return not brought.isdisjoint(topics(self._evidence.words))
        return False

    def is_plainly_unfinished(self) -> bool:
        """Whether the request is about every such line, or has a number that no call has."""
        unused = set(topics(self._evidence.words)).difference(*map(topics_in, self._evidence.done))
        return bool(_EVERY.search(self._evidence.words)) or any(map(str.isdigit, unused))

    def without_loss(self, change: Call) -> Call | None:
        """The call, mended if it would replace text that is to stay. None if it cannot be."""
        read = self.present(change)
        if not read or self.has_nothing_to_lose(read):
            return change
        if read.outcome != "done":
            return None
        wish, present = self._wish(read), _own_text(read)
        match self._texts(change):
            case [_] if wish != "overwrite" and self._made_with(change, ["", ""]):
                return self.as_addition(change, read)
            case [old, new] if wish == "add":
                if set(_WORD.findall(new)) <= set(_WORD.findall(present)):  # a copy of a line
                    return None
                if old not in new:
                    line = next((line for line in present.splitlines() if old in line), old)
                    names = self._text_parameters(change)
                    texts = dict(zip(names, [line, _followed_by(line, new)], strict=True))
                    return change.mended(dumps(values_of(change) | texts))
        return change

    def _wish(self, read: CallResult) -> Wish:
        """With no verb to go by, a request that speaks of a line is about changing it."""
        words = self._evidence.words
        is_about_a_line = set(topics(words)).intersection(topics(_own_text(read)))
        return wish_in(words) or ("change" if is_about_a_line else "add")

    def _made_with(self, change: Call, texts: list[str]) -> Call | None:
        """A write or an edit of the same file with these texts, if there is a tool for it."""
        values, parameter = [file_of(change), *texts], self._file_parameter(change)
        for name, schema in self._schemas.items():
            required = list(schema.get("required") or ())
            fits = len(required) == len(values) and required[0] == parameter
            if fits and name not in self._reads and _WRITES[len(texts)].search(name):
                arguments = dumps(dict(zip(required, values, strict=True)))
                return Call(change.id, name, arguments, dialect=change.dialect)
        return None

    def _file_parameter(self, call: Call) -> str | None:
        names = () if call.name in self._reads else values_of(call)
        return next((name for name in names if kind_taken(name) == "file"), None)

    def _text_parameters(self, call: Call) -> list[str]:
        """The required strings of a change that do not name a file."""
        required = (
            () if call.name in self._reads else self._schemas.get(call.name, {}).get("required")
        )
        values = values_of(call)
        return [n for n in required or () if isinstance(values.get(n), str) and not kind_taken(n)]

    def _texts(self, call: Call) -> list[str]:
        return [values_of(call)[name] for name in self._text_parameters(call)]


def _own_text(read: CallResult) -> str:
    rest = _NOTICE.sub("", read.text)
    return rest if rest.strip() else read.text  # a JSON list on one line looks like a notice


def _lines_meant(lines: list[str], asked: set[str]) -> list[str]:
    """The lines that have most of these topics."""
    # A model forgets the comma that ends a line, so that stays out of the edit.
    bare = (line.strip().rstrip(",;") for line in lines)
    shared = {line: len(asked.intersection(topics(line))) for line in bare}
    most = max(shared.values(), default=0)
    best = [line for line, count in shared.items() if count == most > 0]
    return best if len("".join(best)) <= _LONGEST_CHOICE else []


def _unique_end(read: CallResult) -> str:
    """The fewest last lines that occur once. There are none if the file is cut, or ends in `}`."""
    text = _own_text(read).strip()
    if _IS_CUT.search(read.text) or not _WORD.search(text.rpartition("\n")[2]):
        return ""
    lines = text.splitlines(keepends=True)
    ends = ("".join(lines[-count:]) for count in range(1, len(lines) + 1))
    return next(end for end in ends if text.count(end) == 1)


def _followed_by(lines: str, new: str) -> str:
    """The lines and a new one, which joins their list if they are one."""
    if bullet := _BULLET.match(lines.rpartition("\n")[2]):
        new = bullet[0] + _BULLET.sub("", new.strip())
    return f"{lines}\n{new}"
