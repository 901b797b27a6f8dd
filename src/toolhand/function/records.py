"""Writes the long lists of like records in a JSON text as a header and rows, to save tokens.

Every name and value keeps its JSON spelling, so `5`, `"5"` and `null` stay apart, and no cell has
a line break. Sessions store offsets into this form, so it is a stored format.
"""

import msgspec
from msgspec import Raw

_FEWEST_RECORDS = 10
_MOST_FIELDS = 30  # a model must count cells to know a value's field
_MOST_EMPTY = 0.2  # as a share of the cells
_LEAST_SAVED, _LEAST_SHARE_SAVED = 300, 0.2  # bytes, and as a share of the list's
_DEPTH = 3  # of objects around a list

_read_object = msgspec.json.Decoder(dict[str, Raw]).decode
_read_records = msgspec.json.Decoder(list[dict[str, Raw]]).decode
_encode = msgspec.json.encode


def tabulated(text: str) -> str:
    """Compact JSON with a table in place of each list that is worth it."""
    if text.count("},{") < _FEWEST_RECORDS - 1:
        return text
    return _rewritten(text.encode(), _DEPTH).decode()


def _rewritten(data: bytes, depth: int) -> bytes:
    if len(data) < _LEAST_SAVED:
        return data
    try:
        if data.startswith(b"["):
            return _table(_read_records(data), len(data)) or data
        if data.startswith(b"{") and depth:
            return _with_tables(data, depth)
    except msgspec.DecodeError, RecursionError:  # another kind of list, or one that holds NaN
        pass
    return data


def _with_tables(data: bytes, depth: int) -> bytes:
    members = _read_object(data)
    if _encode(members) != data:  # the keys 1 and "1" are spelt alike, and one would be lost
        return data
    return _encode({key: Raw(_rewritten(bytes(one), depth - 1)) for key, one in members.items()})


def _table(records: list[dict[str, Raw]], size: int) -> bytes | None:
    fields = list(dict.fromkeys(field for record in records for field in record))
    if len(records) < _FEWEST_RECORDS or not 0 < len(fields) <= _MOST_FIELDS:
        return None
    cells = len(records) * len(fields)
    empty = cells - sum(map(len, records))
    if empty > cells * _MOST_EMPTY or len(_encode(records)) != size:  # as above, or it has spaces
        return None
    heading = b"[%d records, as a header and rows" % len(records)
    note = b"; an empty cell is a field that the record lacks" if empty else b""
    rows = (b",".join([record.get(field, b"") for field in fields]) for record in records)
    table = b"\n".join([heading + note + b":", _encode(fields)[1:-1], *rows, b"]"])
    return table if size - len(table) >= max(_LEAST_SAVED, size * _LEAST_SHARE_SAVED) else None
