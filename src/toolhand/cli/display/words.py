"""Calls, usage and requests in words, the same on every display."""

from toolhand import ToolFinished, ToolStarted, Usage
from toolhand.messages import Reply
from toolhand.support.lenient import dumps


def call_line(call: ToolStarted | ToolFinished) -> str:
    listed = ", ".join(f"{name}={dumps(value)}" for name, value in call.arguments.items())
    return f"{call.name}({listed})"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def usage_line(usage: Usage) -> str:
    thinking = f" ({usage.reasoning_tokens:,} reasoning)" if usage.reasoning_tokens else ""
    cost = (
        "" if (dollars := usage.cost) is None else f" · ${dollars:.{4 if dollars > 0.01 else 6}f}"
    )
    return (
        f"{usage.input_tokens:,} tokens in ({usage.cache_hit_tokens:,} cached) · "
        f"{usage.output_tokens:,} out{thinking}{cost}"
    )


def request_details(reply: Reply) -> str:
    lines = [
        f"request {usage.id or '(no id)'} · {usage.model} · {duration(usage.seconds)} · "
        f"{usage_line(Usage([usage]))}{'' if usage is reply.usage[-1] else ' · discarded'}"
        for usage in reply.usage
    ]
    if reply.reasoning:
        lines.append(f"  reasoning: {reply.reasoning}")
    for call in reply.calls:
        how = f" (as {call.dialect} text)" if call.dialect else ""
        lines.append(f"  call {call.id} {call.name}{how}: {call.written or call.arguments}")
        if call.problem:
            lines.append(f"    refused: {call.problem}")
        elif call.written:
            lines.append(f"    {'read as' if call.dialect else 'mended to'}: {call.arguments}")
    return "\n".join(lines)
