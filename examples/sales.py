"""Looks up recent sales and mails the director. Run sales_data.py first, and set SMTP_*."""

from toolhand import Agent
from toolhand.tools import Database, Mail


def ask(call):
    return input(f"{call.preview}\n\n发送吗？[y/N] ").strip().lower() == "y"


agent = Agent(tools=[Database("sales.db"), Mail()], approve=ask)
result = agent.run("查一下最近销售数据，然后发邮件给销售总监")
print(result.text or result.pending)
