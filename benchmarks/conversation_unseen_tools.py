"""The made-up tools of the unseen tasks: model-written, scored once, and not to be tuned on."""

from conversation_world import find, read, write


def gym():
    @read
    def get_membership():
        """Get the user's membership plan and the number of visits left."""
        return {"plan": "Flex", "visits_left": 27}

    @read
    def class_schedule(class_name: str):
        """Get the start time and instructor of today's session of a class."""
        classes = {
            "yoga|瑜伽": {"starts": "18:25", "instructor": "Marisol"},
            "spin|单车": {"starts": "07:10", "instructor": "Dmitri"},
            "pilates|普拉提": {"starts": "12:40", "instructor": "Ingrid"},
        }
        return find(classes, class_name)

    @read
    def current_occupancy():
        """Count the people who are in the gym right now."""
        return {"people": 143}

    @read
    def trainer_rate(name: str):
        """Get a trainer's hourly price for private lessons."""
        return {"per_hour": find({"marisol": 68, "dmitri": 54, "ingrid": 79}, name)}

    @write
    def book_class(class_name: str):
        """Sign the user up for today's session of a class."""
        return f"Booked: {class_name}."

    @write
    def log_weight(kilograms: float):
        """Record the user's body weight."""
        return f"Recorded {kilograms} kg."

    return [get_membership, class_schedule, current_occupancy, trainer_rate, book_class, log_weight]


def restaurant():
    @read
    def get_dish(name: str):
        """Look up the price and allergens of a dish on the menu."""
        dishes = {
            "risotto|烩饭": {"price": 23.75, "allergens": ["milk", "celery"]},
            "mapo|ma po|麻婆": {"price": 38, "allergens": ["soy"]},
            "tiramisu|提拉米苏": {"price": 9.25, "allergens": ["egg", "milk"]},
        }
        return find(dishes, name)

    @read
    def daily_special():
        """Get today's special."""
        return {"dish": "Braised rabbit with polenta"}

    @read
    def get_bill(table_number: int):
        """Get the amount that a table owes."""
        return {"amount": find({"^6$": 274, "^11$": 186.4}, table_number)}

    @read
    def find_reservation(guest_name: str):
        """Find tonight's reservation under a guest's name."""
        return find({"okafor": {"time": "20:15", "guests": 3, "table_number": 11}}, guest_name)

    @write
    def reserve_table(guest_name: str, guests: int):
        """Reserve a table for tonight."""
        return f"Reserved for {guest_name}, party of {guests}."

    @write
    def mark_sold_out(dish: str):
        """Mark a dish as sold out for the rest of the day."""
        return f"Marked as sold out: {dish}."

    return [get_dish, daily_special, get_bill, find_reservation, reserve_table, mark_sold_out]


def farm():
    @read
    def count_animals(species: str):
        """Get the number of animals of a species on the farm."""
        herds = {"goat|山羊": 59, "sheep|ewe|羊": 317, "cow|cattle|牛": 84, "hen|chicken|鸡": 460}
        return {"count": find(herds, species)}

    @read
    def eggs_collected():
        """Get the number of eggs collected today."""
        return {"eggs": 392}

    @read
    def get_field(field_number: int):
        """Get the crop and the area of a field."""
        fields = {
            "^2$": {"crop": "barley", "hectares": 12.6},
            "^5$": {"crop": "oats", "hectares": 8.3},
        }
        return find(fields, field_number)

    @read
    def stored_grain(crop: str):
        """Get the tonnes of a crop that are in storage."""
        stores = {"barley|大麦": 47.2, "oat|燕麦": 19.8, "corn|maize|玉米": 136}
        return {"tonnes": find(stores, crop)}

    @write
    def irrigate(field_number: int, minutes: int):
        """Water a field for a number of minutes."""
        return f"Watering field {field_number} for {minutes} minutes."

    @write
    def order_feed(bags: int):
        """Order bags of animal feed from the supplier."""
        return f"Ordered {bags} bags."

    return [count_animals, eggs_collected, get_field, stored_grain, irrigate, order_feed]


TOOLS = {make.__name__: make for make in (gym, restaurant, farm)}
