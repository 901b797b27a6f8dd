"""A conversation of many turns: one for each line that you type. Ctrl-D ends it."""

import sys

from toolhand import Agent, Session
from toolhand.tools import Files

agent = Agent(tools=[Files(".")], instructions="Answer briefly.")
session = Session()
for line in filter(str.strip, sys.stdin):
    result = agent.run(line.strip(), session=session)
    while result.status == "paused":
        for call in result.pending:
            session.deny(call.id, "This chat only reads ordinary files.")
        result = agent.run(session=session)
    print(result.text)
