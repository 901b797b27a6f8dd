"""One function as a tool. The model comes from the environment, such as DEEPSEEK_API_KEY."""

from typing import Literal

from toolhand import Agent

READINGS = {"北京": -2, "上海": 7, "Oslo": -6}


def get_temperature(city: str, unit: Literal["celsius", "fahrenheit"] = "celsius") -> float:
    """Use when asked how warm or cold a city is.

    Args:
        city: The city's name.
    """
    return READINGS[city] if unit == "celsius" else READINGS[city] * 1.8 + 32


print(Agent(tools=[get_temperature]).run("北京现在多少度？").text)
