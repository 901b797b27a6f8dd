"""A tool's value as it is stored, and as the model is sent it."""

import datetime

import pytest

from toolhand import Agent, Session, tool
from toolhand.session.facts import Finished
from toolhand.testing import ScriptedModel, call


def returning(value):
    return tool(lambda: value, name="look", description="Looks.", effect="read")


def stored(session):
    return [fact for fact in session.facts if isinstance(fact, Finished)]


@pytest.mark.parametrize(
    ("value", "is_json"),
    [
        ([1], True),
        (None, True),
        (1.5, True),
        ("[1]", False),
        (b"[1]", False),
        (float("inf"), False),
        (datetime.date(2027, 1, 1), False),
    ],
)
def test_only_a_value_that_is_no_string_is_marked_as_json(value, is_json):
    session = Session()
    Agent(ScriptedModel(call("look"), "Done"), [returning(value)]).run("Go", session=session)
    assert stored(session)[0].is_json is is_json
