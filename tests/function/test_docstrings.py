"""Every part of a docstring reaches the model, once."""

import functools
from typing import Annotated, TypedDict, Unpack

import pytest

from toolhand import Tool


def notes_of(tool):
    return {name: one.get("description") for name, one in tool.parameters["properties"].items()}


@pytest.mark.parametrize(
    ("docstring", "rest"),
    [
        ("Args:\n    city (str): 城市 名\n\nReturns:\n    天气", "Returns:\n    天气"),
        ("Keyword Arguments:\n    city: 城市\n\n        名\n\nNever guess.", "Never guess."),
        ("Args:\n    city: 城市 名\nWarning:\n    city: not a village", "Warning:\n    city: not a village"),
        ("Args:\n    city: 城市 名\n    **more: Filters.", "Args:\n    **more: Filters."),
        ("Parameters\n----------\ncity : str\n    城市 名\n\nNotes\n-----\nSlow.", "Notes\n-----\nSlow."),
        ("Other Parameters\n---\ncity\n    城市 名", ""),
        (":param str city: 城市\n    名\n:raises KeyError: Unknown.", ":raises KeyError: Unknown."),
        (":keyword city: 城市 名\n:type city: str\n\n.. warning:: Slow.", ".. warning:: Slow."),
        ("@param city: 城市 名\n@return: 天气", "@return: 天气"),
        ("## Parameters\n\n- `city`: 城市 名", ""),
        ("参数：\n    city：城市\n        名\n注意：\n    很慢", "注意：\n    很慢"),
        ("参数:\ncity (str): 城市 名\n\n返回值: 天气", "返回值: 天气"),
        ("参数：\n- city（字符串）：城市 名", ""),
        ("参数：city：城市 名", ""),
    ],
)  # fmt: skip
def test_only_the_parameters_entries_leave_the_description(docstring, rest):
    def weather(city: str):
        pass

    weather.__doc__ = f"查天气\n\n{docstring}"
    assert Tool(weather).description == f"查天气\n\n{rest}".strip()
    assert notes_of(Tool(weather)) == {"city": "城市 名"}


def test_a_note_keeps_what_the_hint_does_not_say():
    def plot(x: int, y: int, size, unit: Annotated[str, "A unit."] = "m"):
        """Plot.

        Parameters
        ----------
        x, y : int, optional
            Where.
        size : float
            How large.
        unit : str, default "m"
            Of length.
        """

    assert notes_of(Tool(plot)) == {
        "x": "Where.",
        "y": "Where.",
        "size": "How large. (float)",
        "unit": 'A unit. Of length. (str, default "m")',
    }


class Filters(TypedDict):
    city: str


def find(key: str, **filters: Unpack[Filters]):
    """Find.

    Args:
        key: The secret.
        city: Where.
    """


def test_a_bound_parameters_entry_is_hidden_with_it():
    bound = Tool(functools.partial(find, "k"))
    assert (bound.description, notes_of(bound)) == ("Find.", {"city": "Where."})


def test_entries_stay_in_the_description_beside_a_hand_written_schema():
    spec = {"name": "find", "parameters": {"properties": {"city": {"type": "string"}}}}
    written = Tool.from_schema(spec, functools.partial(find, "k"))
    assert written.description == "Find.\n\nArgs:\n    city: Where."
