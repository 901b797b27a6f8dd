"""A reminder of where a conversation stood."""

from toolhand.cli.display.terminal import brief
from toolhand.messages import Reply, User
from toolhand.session.facts import Fact
lazy from toolhand.cli.display.markdown import without_marks

_TURNS = 2
_BEGINNING = 2000  # characters of an answer that are read


def recap(facts: list[Fact]) -> str:
    """The last prompts, each with its tools and how its answer began. It asks no model."""
    starts = [at for at, fact in enumerate(facts) if isinstance(fact, User) and not fact.automatic]
    if not starts:
        return ""
    count = f"the last {_TURNS} of {len(starts)} turns" if len(starts) > _TURNS else "so far"
    lines = [f"This conversation, {count}:"]
    for start, end in list(zip(starts, [*starts[1:], None], strict=True))[-_TURNS:]:
        prompt, *rest = facts[start:end]
        assert isinstance(prompt, User)
        replies = [fact for fact in rest if isinstance(fact, Reply)]
        lines.append(f"  You: {brief(prompt.text[prompt.attached :].strip() or prompt.text)}")
        if tools := dict.fromkeys(call.name for reply in replies for call in reply.calls):
            lines.append(f"  Asked for: {', '.join(tools)}")
        answer = replies[-1].text if replies and not replies[-1].calls else "(none)"
        lines.append(f"  Answer: {brief(without_marks(answer[:_BEGINNING]))}")
    return "\n".join(lines)
