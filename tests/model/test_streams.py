import json
from contextlib import suppress
from itertools import pairwise

import pytest
from endpoint import deltas_of, event, streamed
from hypothesis import given
from hypothesis import strategies as st
from replies import WRITERS, read, read_deltas, runnable

from toolhand.testing import as_message, call
from toolhand.wire import sse
from toolhand.wire.failure import Failure

A, B = '{"path": "a"}', '{"path": "b"}'
SAVE_A, SAVE_B = ("save", {"path": "a"}), ("save", {"path": "b"})
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)
objects = st.dictionaries(st.text(max_size=4), json_values, min_size=1, max_size=3)


def fragment(index=None, id=None, name=None, arguments=None):
    return {
        "tool_calls": [
            {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
        ]
    }


@given(objects, st.sampled_from(list(WRITERS)), st.sampled_from(["\n", "\r\n", "\r"]), st.data())
def test_any_split_of_the_bytes_gives_the_same_reply(arguments, dialect, newline, data):
    message = as_message([{"function": {"name": "now", "arguments": json.dumps(arguments)}}])
    message |= {"content": WRITERS[dialect]({"path": "北京"}), "reasoning_content": "想一想"}
    whole = (
        ("\ufeff: hello\n\n" + "".join(streamed(deltas_of(message)).body))
        .replace("\n", newline)
        .encode()
    )
    cuts = sorted(data.draw(st.sets(st.integers(0, len(whole)), max_size=40)) | {0, len(whole)})
    reply = read([whole[a:b] for a, b in pairwise(cuts)], emit=lambda _: None, meant=True)
    assert reply == read([whole], meant=True)
    assert runnable(reply) == [("now", arguments), ("save", {"path": "北京"})]


@given(objects, st.sampled_from(["stop", "tool_calls", "length", None]), st.booleans())
def test_no_strict_prefix_of_the_arguments_runs(arguments, finish, ascii):
    text = json.dumps(arguments, ensure_ascii=ascii)
    for end in range(1, len(text)):
        with suppress(Failure):
            assert (
                runnable(read_deltas([fragment(0, "1", "save", text[:end])], finish=finish)) == []
            )


@given(
    objects,
    objects,
    st.integers(1, 9),
    st.sampled_from([None, 0, "right", "shifted"]),
    st.booleans(),
    st.booleans(),
)
def test_two_calls_survive_any_indexing(first, second, size, indexes, ids, names):
    second["other"], first["other"] = 1, 2
    deltas = []
    for number, arguments in enumerate([first, second]):
        text = json.dumps(arguments)
        for at in range(0, len(text), size):
            index = {"right": number, "shifted": number + bool(at)}.get(indexes, indexes)
            name = "save" if not at or (names and indexes != "shifted") else None
            deltas.append(
                fragment(
                    index, f"id{number}" if ids and not at else None, name, text[at : at + size]
                )
            )
    assert runnable(read_deltas(deltas)) == [("save", first), ("save", second)]


@pytest.mark.parametrize(
    ("fragments", "expected"),
    [
        pytest.param([(0, "1", "save"), (1, "2", "save"), (1, None, None, B), (0, None, None, A)], [SAVE_A, SAVE_B], id="interleaved"),
        pytest.param([(0, "1", "save"), (0, "2", "save"), (0, "1", None, A), (0, "2", None, B)], [SAVE_A, SAVE_B], id="interleaved by id"),
        pytest.param([(0, "x", "save", A), (1, "x", "save", B)], [SAVE_A, SAVE_B], id="one id for all"),
        pytest.param([(0, "1", "save", A), (1, "2", "save"), (0, None, None, B)], [SAVE_A, SAVE_B], id="stale index"),
        pytest.param([(0, "1", None, A), (0, None, "save"), (1, "2", None, B), (1, None, "save")], [SAVE_A, SAVE_B], id="late names"),
        pytest.param([(0, None, "now"), (0, None, "save", A)], [("now", {}), SAVE_A], id="no arguments first"),
        pytest.param([(0, "1", "save", "{}"), (0, None, None, A)], [SAVE_A], id="placeholder"),
        pytest.param([(0, "1", "save", A), (1, "1", "save", A)], [SAVE_A], id="replayed under a new index"),
        pytest.param([(0, "1", "save", '{"text": "a b"}'), (1, "1", "save", '{"text": "ab"}')], [("save", {"text": "a b"}), ("save", {"text": "ab"})], id="one id, differing by a space"),
        pytest.param([(0, "1", "save", A[:5]), (0, "1", "save", A)], [SAVE_A], id="restarted"),
        pytest.param([(0, "1", "save", A[:5]), (0, "2", "save", A[5:])], [SAVE_A], id="new id and name on each"),
        pytest.param([(0, "1", "save", A), (1, "2", "save", A)], [SAVE_A, SAVE_A], id="twice on purpose"),
        pytest.param([(0, "1", "save", A), (0, None, None, '{"text": "b"}')], [], id="split in two"),
        pytest.param([(0, "1", "save", A + B[:6])], [], id="glued and cut"),
        pytest.param([(0, "1", "save", "007")], [], id="no object"),
        pytest.param([(0, "1", "savesave", A + "}")], [SAVE_A], id="doubled name, extra brace"),
        pytest.param([(0, "1", 'now(zone="x")')], [('now(zone="x")', {})], id="arguments in the name"),
        pytest.param([(0, "1", "Save", json.dumps(A))], [SAVE_A], id="encoded twice"),
    ],
)  # fmt: skip
def test_fragments(fragments, expected):
    assert runnable(read_deltas([fragment(*one) for one in fragments])) == expected


def test_sse_fields_and_multiline_data():
    body = 'retry: 5\nid: 1\nevent: message\ndata: {"choices": [{"delta":\ndata: {"content": "a"}}]}\n\n'
    body += (
        "event: ping\ndata: ping\n\n"
        + event({"content": "b"}).strip()
        + "\n"
        + event(None, "stop").strip()
    )
    assert read([body.encode()]).text == "ab"


@pytest.mark.parametrize(
    "body",
    [
        event({"content": "Half an ans"}),
        event(fragment(0, "1", "save", "")) + "data: [DONE]\n\n",
        event(fragment(0, "1", "save", A[:9]))
        + 'data: {"cho\n\n'
        + event(fragment(0, arguments='"}'), "stop"),
        event(fragment(0, "1", "save", A), "insufficient_system_resource"),
        event(fragment(0, "1", "save", A)) + 'error: {"message": "slot died"}\n\n',
        "<html>Bad gateway</html>",
        '{"choices": ' + "[" * 100_000,
    ],
    ids=range(7),
)
def test_a_damaged_reply_fails(body):
    with pytest.raises(Failure):
        read([body.encode()])


def test_limits(monkeypatch):
    with pytest.raises(Failure, match="more than 128 calls"):
        read_deltas(deltas_of(as_message([call("now")] * 129)))
    deep = '{"a":' * 100 + "1" + "}" * 100
    assert "nested" in read_deltas([fragment(0, "1", "save", deep)]).calls[0].problem
    monkeypatch.setattr(sse, "MAX_REPLY_BYTES", 2**20)
    with pytest.raises(Failure, match="larger than 1 MB"):
        read([b"data: " + b"x" * 2**19] * 3)
