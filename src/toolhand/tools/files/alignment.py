"""Finds the lines that two versions of a text share, in close to linear time on any input."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

type Pair = tuple[int, int]  # a line's index in the old text, and in the new

_SEARCH_STEPS = 2_000_000  # for the whole text; past this, a diff is right but not the shortest


def shared_lines(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Pairs of equal lines, in order."""
    steps_per_line = max(1, _SEARCH_STEPS // (len(old) + len(new) + 1))
    pairs: list[Pair] = []
    old_start = new_start = 0
    for old_end, new_end in [*_anchors(old, new), (len(old), len(new))]:
        if old_start < old_end and new_start < new_end:
            between = _between(old[old_start:old_end], new[new_start:new_end], steps_per_line)
            pairs += ((old_start + i, new_start + j) for i, j in between)
        pairs.append((old_end, new_end))
        old_start, new_start = old_end + 1, new_end + 1
    pairs.pop()
    # One line that moved far can be an anchor that parts many which stayed.
    return max(_in_place(old, new), pairs, key=len)


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """The longest rising run of the lines that occur once in each, as in patience diff."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    unique = [(i, places[line]) for i, line in enumerate(old) if line in places]
    lowest_ends: list[int] = []
    run_lengths = []
    for _, j in unique:
        length = bisect_left(lowest_ends, j)
        lowest_ends[length : length + 1] = [j]
        run_lengths.append(length + 1)
    run: list[Pair] = []
    for pair, length in zip(reversed(unique), reversed(run_lengths), strict=True):
        if length == len(lowest_ends) - len(run):
            run.append(pair)
    return run[::-1]


def _between(old: Sequence[str], new: Sequence[str], steps_per_line: int) -> list[Pair]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old_rest, new_rest = old[head : len(old) - tail], new[head : len(new) - tail]
    middle = _in_place(old_rest, new_rest)
    if not set(old_rest).isdisjoint(new_rest):
        shortest = _myers(old_rest, new_rest, steps_per_line * (len(old) + len(new)))
        middle = max(middle, shortest, key=len)
    return [
        *((i, i) for i in range(head)),
        *((head + i, head + j) for i, j in middle),
        *((len(old) - back, len(new) - back) for back in range(tail, 0, -1)),
    ]


def _common_start(old: Sequence[str], new: Sequence[str]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))


def _in_place(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    return [(i, i) for i, (a, b) in enumerate(zip(old, new, strict=False)) if a == b]


def _myers(old: Sequence[str], new: Sequence[str], steps: int) -> list[Pair]:
    """What the shortest edit keeps (Myers, 1986), or nothing if `steps` do not find it."""
    # For each number of edits, and of deletions among them: how far into `old` they reach.
    reaches: list[Sequence[int]] = []
    while True:
        edits, reach = len(reaches), array("i")
        for deletions in range(edits + 1):
            start = i = _last_edit(reaches[-1], deletions)[0] if edits else 0
            j = i + edits - 2 * deletions
            while i < len(old) and j < len(new) and old[i] == new[j]:
                i, j = i + 1, j + 1
            if i >= len(old) and j >= len(new):
                return _retrace(reaches, deletions, i)
            reach.append(i)
            steps -= 1 + i - start
            if steps < 0:
                return []
        reaches.append(reach)


def _last_edit(earlier: Sequence[int], deletions: int) -> tuple[int, int]:
    """Where the better of an insertion and a deletion lands, and the deletions before it."""
    if deletions == 0 or (deletions < len(earlier) and earlier[deletions - 1] < earlier[deletions]):
        return earlier[deletions], deletions
    return earlier[deletions - 1] + 1, deletions - 1


def _retrace(reaches: list[Sequence[int]], deletions: int, end: int) -> list[Pair]:
    pairs: list[Pair] = []
    for edits in range(len(reaches), -1, -1):
        shift = edits - 2 * deletions
        start, deletions = _last_edit(reaches[edits - 1], deletions) if edits else (0, 0)
        pairs += ((i, i + shift) for i in range(end - 1, start - 1, -1))
        end = reaches[edits - 1][deletions] if edits else 0
    return pairs[::-1]
