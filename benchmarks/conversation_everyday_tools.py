"""The made-up tools of the everyday tasks."""

from typing import Literal

from conversation_world import find, read, write


def railway():
    @read
    def train_status(train_number: str):
        """Get a train's delay and the platform it leaves from."""
        trains = {
            "642": {"delay_minutes": 23, "platform": 11},
            "7315": {"delay_minutes": 0, "platform": 27},
            "958": {"delay_minutes": 41, "platform": 6},
        }
        return find(trains, train_number)

    @read
    def get_fare(origin: str, destination: str):
        """Get the price of a one-way ticket between two stations."""
        fares = {
            "(turin|torino|都灵).*>.*(bologna|博洛尼亚)": {"price": 47.9, "currency": "EUR"},
            "(nanjing|南京).*>.*(suzhou|苏州)": {"price": 104, "currency": "CNY"},
        }
        return find(fares, f"{origin} > {destination}")

    @read
    def get_booking(reference: str):
        """Look up a booking's train, coach and seat."""
        bookings = {
            "KQ4M": {"train_number": "EC958", "coach": 7, "seat": 52},
            "HW8D": {"train_number": "G7315", "coach": 4, "seat": 18},
        }
        return find(bookings, reference)

    @read
    def service_alerts():
        """List the current engineering works and strikes."""
        return ["Buses replace trains between Asti and Alba until Sunday."]

    @write
    def change_seat(reference: str, seat: int):
        """Move a booking to another seat in the same coach."""
        return {"reference": reference, "seat": seat}

    @write
    def add_bicycle(reference: str):
        """Add a bicycle space to a booking."""
        return "A bicycle space is reserved."

    return [train_status, get_fare, get_booking, service_alerts, change_seat, add_bicycle]


def music():
    @read
    def now_playing():
        """Return the title and artist of the current track."""
        return {"title": "Copper Harbour", "artist": "The Velmores"}

    @read
    def list_playlists():
        """Return the names of the user's playlists."""
        return ["Running", "Dinner", "Focus"]

    @read
    def playlist_info(name: str):
        """Return how many tracks a playlist has and how long it lasts."""
        playlists = {
            "run|跑步": {"tracks": 43, "minutes": 167},
            "dinner|晚餐": {"tracks": 29, "minutes": 118},
            "focus|专注": {"tracks": 76, "minutes": 304},
        }
        return find(playlists, name)

    @read
    def listening_time(period: Literal["week", "month", "year"]):
        """Return the minutes of music played in the current week, month or year."""
        return {"minutes": find({"week": 386, "month": 1742, "year": 15930}, period)}

    @write
    def set_volume(level: int):
        """Set the volume, from 0 to 100."""
        return {"volume": level}

    @write
    def skip_track():
        """Skip to the next track."""
        return "Skipped."

    @write
    def create_playlist(name: str):
        """Create an empty playlist."""
        return f"Created {name}."

    @write
    def set_shuffle(enabled: bool):
        """Turn shuffle on or off."""
        return {"shuffle": enabled}

    return [
        *[now_playing, list_playlists, playlist_info, listening_time],
        *[set_volume, skip_track, create_playlist, set_shuffle],
    ]


def school():
    @read
    def get_grade(student: str, subject: str):
        """Get a student's latest test score in a subject, out of 100."""
        students = {
            "priya": {"chem|化学": 83, "math|数学": 69, "geog|地理": 91},
            "小雨|xiao.?yu": {"chem|化学": 71, "math|数学": 94, "geog|地理": 66},
        }
        return {"score": find(find(students, student), subject)}

    @read
    def class_info(class_name: str):
        """Get the teacher and number of students of a class, such as 7A."""
        classes = {
            r"8\W*B": {"teacher": "Ms Okonjo", "students": 31},
            r"7\W*A": {"teacher": "Mr Halvorsen", "students": 26},
        }
        return find(classes, class_name)

    @read
    def next_exam(subject: str):
        """Get the date and place of the next exam in a subject."""
        exams = {
            "chem|化学": {"date": "19 November", "place": "Lab 2"},
            "math|数学": {"date": "24 November", "place": "Main hall"},
            "geog|地理": {"date": "28 November", "place": "Annexe"},
        }
        return find(exams, subject)

    @read
    def absent_today():
        """List the students who are marked absent today."""
        return ["Dario Fenn", "Lotte Marsh"]

    @write
    def record_grade(student: str, subject: str, score: int):
        """Record a student's test score in a subject."""
        return "Recorded."

    @write
    def mark_absent(student: str):
        """Mark a student as absent today."""
        return f"{student} is marked absent."

    @write
    def assign_homework(class_name: str, description: str):
        """Give a class a piece of homework."""
        return "Assigned."

    return [
        *[get_grade, class_info, next_exam, absent_today],
        *[record_grade, mark_absent, assign_homework],
    ]


TOOLS = {make.__name__: make for make in (railway, music, school)}
