"""Reasoning, calls and the answer as they come, then the usage."""

from toolhand import Agent, Discard, Reasoning, Result, Text, ToolFinished


def multiply(a: int, b: int) -> int:
    """Use when two numbers must be multiplied."""
    return a * b


for event in Agent(tools=[multiply]).stream("What is 1234 times 5678?"):
    match event:
        case Reasoning(text) | Text(text):
            print(text, end="", flush=True)
        case Discard(reason):
            print(f"\n(ignore that: {reason})")
        case ToolFinished():
            print(f"\n{event.name}({event.arguments}) = {event.text}")
        case Result(usage=usage):
            print(f"\n{usage.input_tokens} tokens in, {usage.output_tokens} out, cost {usage.cost}")
