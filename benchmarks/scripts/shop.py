"""A made-up shop, its tools, and jobs on it. Each job has two solutions, both model-written."""

import random
from typing import NamedTuple, TypedDict

from toolhand import tool
from toolhand.testing import call


class Customer(TypedDict):
    id: int
    name: str
    region: str
    referred_by: int | None


class Order(TypedDict):
    id: int
    customer: int
    product: int
    cents: int
    days_late: int


class Product(TypedDict):
    id: int
    title: str
    in_stock: int
    warehouse: str


class Ticket(TypedDict):
    id: int
    topic: str
    text: str


class Page(TypedDict):
    tickets: list[Ticket]
    next_cursor: str | None


chance = random.Random(7)
REGIONS = ["East", "North", "South", "West"]
CUSTOMERS = [
    Customer(
        id=n, name=f"Shop {n}", region=chance.choice(REGIONS), referred_by=n - 5 if n > 4 else None
    )
    for n in range(200)
]
ORDERS = [
    Order(
        id=5000 + n,
        customer=chance.randrange(200),
        product=chance.randrange(60),
        cents=chance.randrange(500, 40_000),
        days_late=chance.randrange(10, 20) if n % 20 == 0 else chance.randrange(3),
    )
    for n in range(600)
]
PRODUCTS = [
    Product(
        id=n, title=f"Tea set {n}", in_stock=chance.randrange(40), warehouse=chance.choice(REGIONS)
    )
    for n in range(60)
]
TICKETS = [
    Ticket(
        id=n,
        topic=(topic := chance.choice(["delivery", "billing", "damage"])),
        text=f"A question about {topic}.",
    )
    for n in range(200)
]
CURSORS = [None, *(f"{chance.getrandbits(32):x}" for _ in range(9)), None]
LOG = "\n".join(
    f"10:{n // 60:02}:{n % 60:02} {chance.choice(['INFO'] * 9 + ['ERROR'])} "
    f"checkout took {chance.randrange(900)} ms"
    for n in range(700)
)
refunded = []


@tool(effect="read")
def get_customer(id: int) -> Customer:
    """Use to look up one customer."""
    return CUSTOMERS[id]


@tool(effect="read")
def list_customers(region: str) -> list[Customer]:
    """Use to get the customers in East, North, South or West."""
    return [one for one in CUSTOMERS if one["region"] == region]


@tool(effect="read")
def list_orders(customer: int | None = None) -> list[Order]:
    """Use to get all orders, or one customer's."""
    return [one for one in ORDERS if customer in (None, one["customer"])]


@tool(effect="read")
def get_product(id: int) -> Product:
    """Use to look up one product. Ids run from 0 to 59."""
    return PRODUCTS[id]


@tool(effect="read")
def list_tickets(cursor: str | None = None) -> Page:
    """Use to get a page of support tickets."""
    page = CURSORS.index(cursor)
    return {"tickets": TICKETS[page * 20 :][:20], "next_cursor": CURSORS[page + 1]}


@tool(effect="read")
def read_log() -> str:
    """Use to get today's server log."""
    return LOG


@tool(effect="write")
def refund(order: int) -> str:
    """Use when an order must be refunded."""
    refunded.append(order)
    return "Refunded."


TOOLS = [get_customer, list_customers, list_orders, get_product, list_tickets, read_log, refund]


class Job(NamedTuple):
    prompt: str
    rounds: list[list[dict]]  # the fewest that calls alone allow, with no call to spare
    code: str
    answer: object


LATE = [one["id"] for one in ORDERS if one["days_late"] >= 10]
CHAIN = range(147, 0, -5)
EAST = {one["id"] for one in CUSTOMERS if one["region"] == "East"}
BOUGHT = sorted({one["product"] for one in ORDERS if one["customer"] < 5})
JOBS = {
    "30 dependent look-ups": Job(
        "Follow referred_by from customer 147. Which customer began that chain?",
        [[call("get_customer", id=id)] for id in CHAIN],
        "c = get_customer(id=147)\nwhile c['referred_by'] is not None:\n"
        "    c = get_customer(id=c['referred_by'])\nprint(c['name'])",
        "Shop 2",
    ),
    "A join of 600 orders and 200 customers": Job(
        "For each region, how many cents have its customers spent?",
        [[call("list_orders"), *(call("list_customers", region=name) for name in REGIONS)]],
        f"orders = list_orders()\nfor region in {REGIONS}:\n"
        "    ids = {c['id'] for c in list_customers(region=region)}\n"
        "    print(region, sum(o['cents'] for o in orders if o['customer'] in ids))",
        sum(one["cents"] for one in ORDERS if one["customer"] in EAST),
    ),
    "30 refunds among 600 orders": Job(
        "Refund every order that is 10 or more days late, and tell me how many.",
        [[call("list_orders")], [call("refund", order=id) for id in LATE]],
        "late = [{'order': o['id']} for o in list_orders() if o['days_late'] >= 10]\n"
        "print(len(together(refund, late)))",
        len(LATE),
    ),
    "10 pages behind a cursor": Job(
        "How many support tickets are about billing?",
        [[call("list_tickets", cursor=cursor)] for cursor in CURSORS[:-1]],
        "cursor, count = None, 0\nwhile True:\n    page = list_tickets(cursor=cursor)\n"
        "    count += sum(t['topic'] == 'billing' for t in page['tickets'])\n"
        "    if not (cursor := page['next_cursor']): break\nprint(count)",
        sum(one["topic"] == "billing" for one in TICKETS),
    ),
    "60 independent look-ups": Job(
        "How many products have fewer than 10 in stock?",
        [[call("get_product", id=id) for id in range(60)]],
        "products = together(get_product, [{'id': id} for id in range(60)])\n"
        "print(sum(p['in_stock'] < 10 for p in products))",
        sum(one["in_stock"] < 10 for one in PRODUCTS),
    ),
    "Counting in a log of 700 lines": Job(
        "How many lines of today's log are errors?",
        [[call("read_log")]],
        "print(read_log().count(' ERROR '))",
        LOG.count(" ERROR "),
    ),
    "Five customers' orders, then their products": Job(
        "What is the total stock of the products that customers 0 to 4 have ordered?",
        [
            [call("list_orders", customer=id) for id in range(5)],
            [call("get_product", id=id) for id in BOUGHT],
        ],
        "ids = {o['product'] for c in range(5) for o in list_orders(customer=c)}\n"
        "print(sum(get_product(id=id)['in_stock'] for id in ids))",
        sum(PRODUCTS[id]["in_stock"] for id in BOUGHT),
    ),
    "One look-up": Job(
        "Which region is customer 12 in?",
        [[call("get_customer", id=12)]],
        "print(get_customer(id=12)['region'])",
        CUSTOMERS[12]["region"],
    ),
}
