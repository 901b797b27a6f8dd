"""A tool dict as tutorials write it. Calls are checked against it before the function runs."""

from toolhand import Agent, Tool

SPEC = {
    "type": "function",
    "function": {
        "name": "track_order",
        "description": "Use when asked where an order is.",
        "parameters": {
            "type": "object",
            "properties": {"order": {"type": "string", "pattern": "^A[0-9]+$"}},
            "required": ["order"],
        },
    },
}


def track(order):
    return {"order": order, "status": "已发货"}


print(Agent(tools=[Tool.from_schema(SPEC, track)]).run("Where is order A17?").text)
