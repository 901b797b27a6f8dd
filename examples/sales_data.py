"""Makes sales.db in this folder, with 30 days of invented sales."""

import random
import sqlite3
from contextlib import closing
from datetime import date, timedelta

amounts = random.Random(1)
rows = [
    (f"{date.today() - timedelta(days)}", region, amounts.randrange(1000, 9000))
    for days in range(30)
    for region in ("华东", "华南", "华北")
]
with closing(sqlite3.connect("sales.db")) as database, database:
    database.execute("CREATE TABLE sales (day TEXT, region TEXT, yuan INTEGER)")
    database.executemany("INSERT INTO sales VALUES (?, ?, ?)", rows)
    database.execute("CREATE TABLE staff (title TEXT, email TEXT)")
    database.execute("INSERT INTO staff VALUES ('销售总监', 'director@example.com')")
