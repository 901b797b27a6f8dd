"""Runs expressions in a real script."""

from toolhand import Agent
from toolhand.testing import ScriptedModel, call


def printed(tools, *expressions, prompt="Go", **options):
    """The lines that the model is sent: any notes, then each expression's value or error."""
    code = "".join(
        f"try:\n    print({one})\nexcept RuntimeError as error:\n    print(error)\n"
        for one in expressions
    )
    model = ScriptedModel(call("run_script", code=code), lambda r: r["messages"][-1]["content"])
    agent = Agent(model, tools, scripts=True, approve=lambda _: True, **options)
    return agent.run(prompt).text.splitlines()
