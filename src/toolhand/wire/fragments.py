"""Joins the fragments of streamed calls. No index, id or name can be trusted on its own."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from toolhand.messages import MAX_CALLS, Call
from toolhand.support.lenient import Unreadable, dumps, loads_exact, read_arguments
from toolhand.wire.failure import Failure, Kind

# How a reader decodes arguments. An object's values stay as written, so that no number is rounded.
type Arguments = str | dict[str, Raw] | list[Raw] | int | float | bool | None


class _Slot(Struct):
    id: str = ""
    name: str = ""
    pieces: list[str] = []
    extra: Any = None

    @property
    def is_complete(self) -> bool:
        return self.ends_with("}") and _is_object("".join(self.pieces))

    def ends_with(self, *signs: str) -> bool:
        return bool(self.pieces) and self.pieces[-1].rstrip().endswith(signs)


class Fragments:
    def __init__(self, known: Collection[str]) -> None:
        self._known = known
        self._slots: list[_Slot] = []
        self._by_index: dict[object, _Slot] = {}
        self._by_id: dict[str, _Slot] = {}

    def add(self, index: object, id: str, name: str, arguments: Any, extra: Any = None) -> None:
        """Take a fragment. Give a whole call an index that is no number, and is its own."""
        if type(arguments) is not str:
            arguments = "" if arguments is None else dumps(arguments)
        slot = self._by_index.get(index)
        if id or name or not slot or slot is not self._slots[-1]:
            slot = self._owner(index, id, name, arguments) or self._open()
            if index is not None:
                self._by_index[index] = slot
            if id:
                slot.id, self._by_id[id] = slot.id or id, slot
            if name:  # repeated, growing, or in pieces
                slot.name = name if name.startswith(slot.name) else slot.name + name
        if arguments:
            slot.pieces.append(arguments)
        if extra:
            slot.extra = extra

    def add_pieces(self, index: object, pieces: list[str]) -> None:
        """Take fragments that have only arguments, and this index."""
        rest = iter(pieces)
        for piece in rest:
            self.add(index, "", "", piece)
            if self._by_index.get(index) is self._slots[-1]:  # as it will be for all the rest
                self._slots[-1].pieces += filter(None, rest)

    def _open(self) -> _Slot:
        check_count(len(self._slots) + 1)
        self._slots.append(_Slot())
        return self._slots[-1]

    def _owner(self, index: object, id: str, name: str, piece: str) -> _Slot | None:
        """The call that a fragment continues, or None if it begins one."""
        if not self._slots or not isinstance(index, int | None):
            return None
        last, by_id, by_index = self._slots[-1], self._by_id.get(id), self._by_index.get(index)
        opens = piece.lstrip().startswith("{")
        if index is not None and not by_index:
            if name:  # under a new index, only a call that is under way can go on
                same = by_id and by_id.name == name and piece and not opens
                return by_id if same else None
            is_new = (id and not by_id and not piece) or (opens and last.is_complete)
            return None if is_new else by_id or last
        slot = by_index if by_index and (not by_id or by_index.id == id) else by_id or last
        is_new_id = bool(id and slot.id and not by_id)
        if not name or not slot.name:
            if is_new_id and (opens or not piece) and slot.is_complete:
                return None if piece or name else slot
            is_shifted = opens and slot is not last and not last.pieces and slot.is_complete
            return last if is_shifted else slot
        if name != slot.name:
            grown = name if name.startswith(slot.name) else slot.name + name
            grows = any(known.startswith(grown) for known in self._known)
            is_piece = not slot.pieces and not is_new_id and (grows or slot.name not in self._known)
            return slot if is_piece else None
        begins = not piece or (opens and slot.pieces and not slot.ends_with(":", "[", ","))
        return None if is_new_id and begins else slot

    def pieces_of(self, name: str) -> list[str]:
        """The arguments so far of the first call, if it is to this tool."""
        return self._slots[0].pieces if self._slots and self._slots[0].name == name else []

    def calls(self) -> list[Call]:
        calls = [call for slot in self._slots if slot.name or slot.pieces for call in _read(slot)]
        if len({call.id for call in calls}) == len(calls):
            return calls
        # The same id with the same content is a replay, not a second call.
        distinct: dict[object, Call] = {}
        for number, call in enumerate(calls):
            distinct.setdefault(
                (call.id or number, call.name, dumps(loads_exact(call.arguments))), call
            )
        return list(distinct.values())


def check_count(calls: int) -> None:
    if calls > MAX_CALLS:
        raise Failure(f"The reply has more than {MAX_CALLS} calls, so none was run", Kind.REFUSED)


def _read(slot: _Slot) -> list[Call]:
    pieces = slot.pieces
    text = "".join(pieces)
    if _is_object(text):
        return [Call(slot.id, slot.name, text, extra=slot.extra)]
    if (
        len(pieces) > 1
        and (
            all(later.startswith(earlier) for earlier, later in pairwise(pieces))  # cumulative
            or pieces[-1].startswith("".join(pieces[:-1]))  # replayed in full
        )
    ):
        text = pieces[-1]
    try:
        objects = read_arguments(text)
    except Unreadable as error:
        return [Call(slot.id, slot.name, problem=str(error), written=text, extra=slot.extra)]
    check_count(len(objects))
    calls = [Call(slot.id, slot.name, dumps(item), written=text or None) for item in objects]
    return [replace(calls[0], extra=slot.extra), *calls[1:]]


def _is_object(text: str) -> bool:
    try:
        return isinstance(loads_exact(text), dict)
    except ValueError:
        return False
