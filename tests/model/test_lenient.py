import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolhand.support.lenient import Cursor, Unreadable, dumps, loads

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(values, st.sampled_from([json.dumps, dumps, repr]))
def test_json_and_python_literals_keep_their_value(value, write):
    assert json.loads(dumps(Cursor(write(value)).value())) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{a: 1, b: [2,],}", {"a": 1, "b": [2]}),
        ('{"a": "x\ny"}', {"a": "x\ny"}),
        ('{"a"：“北京”，"b": 1 // one\n}', {"a": "北京", "b": 1}),
        (r'{"a": "\d+\.\w"}', {"a": r"\d+\.\w"}),
        (r'{"a": "C:\users\tom"}', {"a": r"C:\users\tom"}),
        (r'{"a": "it\'s"}', {"a": "it's"}),
        ('{"zip": 00501}', {"zip": "00501"}),
        ('{"a": 1, "a": 1}', {"a": 1}),
    ],
)
def test_slips_with_one_meaning(text, value):
    assert loads(text) == value


@pytest.mark.parametrize(
    "text",
    ['{"a": 1, "a": 2}', '{"a": NaN}', '{"a": 1e999}', '{"a": 2+3}', '{"a": Paris}', '{"a": "x"y"}',
     r'{"a": "one\ntwo \d"}', r'{"a": "\ud83d"}', '{"a": [1, ...]}', "9" * 5000 + "x"],
    ids=range(10),
)  # fmt: skip
def test_anything_else_is_refused(text):
    with pytest.raises(Unreadable):
        loads(text)
