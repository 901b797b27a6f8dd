"""A support bot for many users. docs/web-services.md says how to start it."""

import logging
import os
from typing import Annotated

from fastapi import Body, Depends, FastAPI, Request
from fastapi.sse import EventSourceResponse
from psycopg_pool import ConnectionPool
from starlette.middleware.sessions import SessionMiddleware

from toolhand import Agent, Context, Discard, Session, SessionBusy, Text, ToolhandError, tool

pool = ConnectionPool(os.environ["DATABASE_URL"], open=True)
app = FastAPI()
app.add_middleware(SessionMiddleware, secret_key=os.environ["SECRET_KEY"])
app.frontend("/", directory=f"{os.path.dirname(__file__)}/support_page")


def query(sql: str, *values) -> list:
    with pool.connection() as connection:
        return [value for (value,) in connection.execute(sql, values)]


@tool(effect="read")
def list_orders(context: Context[str]) -> list:
    return query("SELECT to_json(orders) FROM orders WHERE customer = %s", context.deps)


@tool(effect="write", preview=lambda order, dollars: f"Refund ${dollars} of order {order}?")
def refund(context: Context[str], order: int, dollars: int) -> str:
    """Use when the customer wants money back for one of their orders."""
    sql = "UPDATE orders SET refunded = refunded + %s WHERE id = %s AND customer = %s RETURNING id"
    return "Refunded." if query(sql, dollars, order, context.deps) else "There is no such order."


def identify(request: Request) -> str:
    if "id" not in request.session:  # in place of a login: a new customer, who has one order
        request.session["id"] = query("INSERT INTO orders DEFAULT VALUES RETURNING customer")[0]
    return request.session["id"]


agent = Agent(tools=[list_orders, refund], instructions="You help a shop's customers with orders.")
Customer = Annotated[str, Depends(identify)]
Field = Annotated[str | None, Body()]


@app.post("/chat", response_class=EventSourceResponse)
async def chat(customer: Customer, text: Field = None, approve: Field = None, deny: Field = None):
    session = Session(os.environ["DATABASE_URL"], customer)
    try:
        if approve:
            await session.aapprove(approve)
        if deny:
            await session.adeny(deny)
        if text or await session.astatus() == "stopped":  # with no text, the run goes on
            async for event in agent.astream(text, session=session, deps=customer):
                if isinstance(event, Text | Discard):
                    yield event.to_dict()
    except SessionBusy:
        yield {"type": "error", "text": "I am still working on your last request."}
    except ToolhandError:
        logging.exception("A run failed.")
        yield {"type": "error", "text": "Something went wrong. Reload the page to try again."}
    lines = [f"{said['role']}: {said['content']}\n" for said in await session.atranscript()]
    yield {"type": "state", "lines": lines, "pending": await session.apending()}
