"""The made-up tools of the tuning tasks."""

from typing import Literal

from conversation_world import find, read, write


def office():
    @read
    def find_colleague(name: str):
        """Look up a colleague's email address, phone and team."""
        ana = {"email": "ana.ruiz@corp.example", "phone": "x4417", "team": "Payments"}
        return find({"ana": ana, "wei|伟": {"email": "wei@corp.example", "phone": "x9032"}}, name)

    @read
    def get_ticket(ticket_id: str):
        """Get a support ticket's title, state and owner."""
        return find({"881": {"title": "Printer jam", "state": "open", "owner": "Ana"}}, ticket_id)

    @read
    def holiday_balance():
        """How many days of leave the user has left."""
        return {"days_left": 13}

    @read
    def free_rooms(floor: int):
        """List the meeting rooms that are free on a floor."""
        return find({"3": ["Maple", "Cedar"]}, floor)

    @read
    def exchange_rate(base: str, quote: str):
        """The current rate between two currencies, given as ISO codes."""
        return {"base": base, "quote": quote, "rate": 7.31}

    @write
    def close_ticket(ticket_id: str):
        """Close a support ticket."""
        return "Closed."

    @write
    def send_message(to: list[str], text: str):
        """Send a message to email addresses."""
        return "Sent."

    @write
    def claim_expense(amount: float, reason: str):
        """File an expense claim."""
        return {"claim": "C-72"}

    return [
        *[find_colleague, get_ticket, holiday_balance, free_rooms, exchange_rate],
        *[close_ticket, send_message, claim_expense],
    ]


def shop():
    @read
    def get_order(order_id: str):
        """Get an order's status, total and tracking number."""
        orders = {
            "7731": {"status": "shipped", "total": 86.5, "tracking_number": "ZX90417"},
            "2208": {"status": "packing", "total": 412},
        }
        return find(orders, order_id)

    @read
    def track_parcel(tracking_number: str):
        """Find where a parcel is now."""
        return find({"ZX90417": "At the Leipzig depot", "QP115": "In Ghent"}, tracking_number)

    @read
    def check_stock(product: str):
        """How many units of a product are in the warehouse."""
        return {"units": find({"kettle": 37, "toaster": 64, "lamp|台灯": 152}, product)}

    @read
    def opening_hours():
        """When the shop opens and closes."""
        return {"opens": "08:30", "closes": "19:45"}

    @read
    def loyalty_points(email: str):
        """A customer's balance of loyalty points."""
        return {"points": find({"noor@mail.example": 2760}, email)}

    @write
    def cancel_order(order_id: str):
        """Cancel an order that has not been shipped."""
        return "Cancelled."

    @write
    def refund(order_id: str, amount: float):
        """Pay money back to a customer."""
        return {"refunded": amount}

    @write
    def set_price(product: str, price: float):
        """Change the price of a product."""
        return "Saved."

    return [
        *[get_order, track_parcel, check_stock, opening_hours, loyalty_points],
        *[cancel_order, refund, set_price],
    ]


def home():
    @read
    def room_humidity(room: str):
        """Read the humidity sensor in a room. 查询房间的湿度。"""
        return {"percent": find({"bed|卧室": 58, "cellar|basement": 81}, room)}

    @read
    def battery_level():
        """The charge left in the car's battery. 查询汽车剩余电量。"""
        return {"percent": 73}

    @write
    def switch_light(room: str, state: Literal["on", "off"]):
        """Turn a room's light on or off. 开灯或关灯。"""
        return f"The light is {state}."

    @write
    def set_thermostat(degrees: int):
        """Set the heating or air conditioning. 设置空调温度。"""
        return f"Set to {degrees}."

    @write
    def start_timer(minutes: int):
        """Start a countdown. 开始倒计时。"""
        return "Started."

    return [room_humidity, battery_level, switch_light, set_thermostat, start_timer]


def library():
    @read
    def search_books(title: str):
        """Search the catalogue by title."""
        dune = [{"isbn": "9780441172719", "title": "Dune", "author": "Frank Herbert"}]
        return find(
            {"dune|沙丘": dune, "emma": [{"isbn": "9780141439587", "title": "Emma"}]}, title
        )

    @read
    def copies_available(isbn: str):
        """How many copies of a book are on the shelf."""
        return {"copies": find({"2719": 7, "9587": 23}, isbn)}

    @read
    def my_loans():
        """The books that the user has borrowed, and when they are due."""
        return [{"loan_id": "L-94", "title": "Ulysses", "due": "19 February"}]

    @read
    def branch_info(branch: str):
        """Address and phone number of a branch."""
        return find({"river": {"address": "48 Quay Street", "phone": "555-0172"}}, branch)

    @write
    def renew_loan(loan_id: str):
        """Extend a loan by three weeks."""
        return "Renewed."

    @write
    def book_room(hours: int, people: int = 1):
        """Reserve a study room."""
        return {"room": "S4"}

    return [search_books, copies_available, my_loans, branch_info, renew_loan, book_room]


def servers():
    @read
    def service_status(service: str):
        """Whether a service is up, and which host it runs on."""
        known = {
            "billing": {"up": True, "host": "node-12"},
            "auth": {"up": False, "host": "node-3"},
        }
        return find(known, service)

    @read
    def disk_usage(hostname: str):
        """Percentage of a machine's disk that is full."""
        return {"percent": find({"node-12": 91, "node-3": 44}, hostname)}

    @read
    def on_call():
        """Who is on call now."""
        return "Priya"

    @read
    def pager_number(person: str):
        """An engineer's pager number."""
        return find({"priya": "70318", "omar": "55902"}, person)

    @write
    def restart_service(service: str):
        """Restart a service."""
        return "Restarted."

    @write
    def scale(service: str, replicas: int):
        """Set the number of replicas of a service."""
        return "Scaled."

    return [service_status, disk_usage, on_call, pager_number, restart_service, scale]


def bank():
    @read
    def get_balance(account: Literal["checking", "savings"]):
        """Get the balance of one of the user's accounts."""
        return {"balance": {"checking": 1843.2, "savings": 25710}[account]}

    @read
    def recent_transactions(count: int = 2):
        """List the latest transactions."""
        return [{"payee": "Aldi", "amount": -63.4}, {"payee": "Metro", "amount": -2.9}][:count]

    @read
    def stock_price(symbol: str):
        """Current price of a share."""
        return {"price": find({"AAPL|apple": 287.5, "TSLA|tesla": 391.8}, symbol)}

    @write
    def transfer(recipient: str, amount: float):
        """Send money to a person."""
        return "Sent."

    @write
    def freeze_card():
        """Block the user's debit card."""
        return "The card is frozen."

    return [get_balance, recent_transactions, stock_price, transfer, freeze_card]


TOOLS = {make.__name__: make for make in (office, shop, home, library, servers, bank)}
