"""The made-up tools of the trial tasks: a school, a car garage and a hotel."""

from conversation_world import find, read, write


def digits(number):
    """A pattern for an id, with or without its prefix."""
    return rf"(?<!\d){number}(?!\d)"


def plate_number(text):
    """A pattern for a number plate, however it is spaced."""
    return r"\W*".join(text)


def school():
    students = {
        "farid|haddad|法里德": {"student_id": "S-6093", "name": "Farid Haddad", "class": "8B"},
        r"晓雨|xiao\W?yu": {"student_id": "S-2758", "name": "陈晓雨", "class": "7A"},
        "greta|lindqvist": {"student_id": "S-8146", "name": "Greta Lindqvist", "class": "8B"},
    }
    absences = {digits(6093): 17, digits(2758): 2, digits(8146): 6}
    subjects = {
        "chem|化学": {"subject": "Chemistry", "date": "2027-06-23", "room": "Lab 419"},
        "math|数学": {"subject": "Mathematics", "date": "2027-06-15", "room": "Hall 2"},
        "hist|历史": {"subject": "History", "date": "2027-06-18", "room": "Room 136"},
    }

    @read
    def find_student(name: str):
        """Find a student by name. Returns their student ID and class."""
        return find(students, name)

    @read
    def get_attendance(student_id: str):
        """Get the number of days a student has been absent this term."""
        return {"days_absent": find(absences, student_id)}

    @read
    def exam_schedule(subject: str):
        """Get the date and room of the final exam in a subject."""
        return find(subjects, subject)

    @read
    def canteen_menu():
        """Get today's lunch menu."""
        return {"main": "Lentil moussaka", "dessert": "Plum crumble"}

    @write
    def record_score(student_id: str, subject: str, score: int):
        """Record a student's test score in the gradebook."""
        find(absences, student_id)
        return {"subject": find(subjects, subject)["subject"], "score": score, "saved": True}

    @write
    def post_notice(class_name: str, message: str):
        """Post a notice on a class's board, where students and parents can see it."""
        board = find({r"8\W?B": "8B", r"7\W?A": "7A"}, class_name)
        return f"Posted to {board}."

    return [find_student, get_attendance, exam_schedule, canteen_menu, record_score, post_notice]


def garage():
    cars = {
        plate_number("KT19WRO"): {"job_id": "J-3384", "car": "Skoda Octavia"},
        plate_number("E7K29Q"): {"job_id": "J-5167", "car": "BYD Song"},
        plate_number("BD68HNV"): {"job_id": "J-7420", "car": "Ford Transit"},
    }
    jobs = {
        digits(3384): {"work": "New clutch", "mechanic": "Dragan", "estimate": 738},
        digits(5167): {"work": "Front shock absorbers", "mechanic": "Lao Zhou", "estimate": 2465},
        digits(7420): {"work": "Timing belt", "mechanic": "Odile", "estimate": 529},
    }
    parts = {
        "alternator|发电机": {"part": "Alternator", "price": 283, "in_stock": 4},
        "wiper|雨刮|雨刷": {"part": "Wiper blade", "price": 19, "in_stock": 56},
        "spark|火花塞": {"part": "Spark plug", "price": 11, "in_stock": 134},
    }

    @read
    def find_job(plate: str):
        """Find the open repair job for a vehicle by its license plate."""
        return find(cars, plate)

    @read
    def job_details(job_id: str):
        """Get the planned work, assigned mechanic and cost estimate for a repair job."""
        return find(jobs, job_id)

    @read
    def lookup_part(name: str):
        """Look up the price and stock level of a spare part."""
        return find(parts, name)

    @read
    def next_free_slot():
        """Get the next available appointment in the workshop."""
        return {"day": "Thursday", "time": "14:20"}

    @write
    def complete_job(job_id: str):
        """Mark a repair job as finished and ready for pickup."""
        find(jobs, job_id)
        return {"job_id": job_id, "status": "finished"}

    @write
    def assign_mechanic(job_id: str, mechanic: str):
        """Assign a repair job to a mechanic."""
        find(jobs, job_id)
        staff = {"dragan": "Dragan", "odile": "Odile", "zhou|周": "Lao Zhou"}
        return {"job_id": job_id, "mechanic": find(staff, mechanic)}

    @write
    def order_part(name: str, quantity: int):
        """Order spare parts from the supplier."""
        return {"part": find(parts, name)["part"], "ordered": quantity}

    return [
        *[find_job, job_details, lookup_part, next_free_slot],
        *[complete_job, assign_mechanic, order_part],
    ]


def hotel():
    guests = {
        "okafor|ngozi": {"reservation_id": "R-40726", "guest": "Ngozi Okafor", "room": 618},
        "brandt|jonas": {"reservation_id": "R-91358", "guest": "Jonas Brandt", "room": 243},
        r"建国|jian\W?guo": {"reservation_id": "R-57081", "guest": "孙建国", "room": 906},
    }
    bills = {digits(40726): 1047, digits(91358): 392, digits(57081): 3618}
    rooms = {digits(618): "cleaned", digits(243): "being cleaned", digits(906): "not cleaned"}

    @read
    def find_reservation(guest_name: str):
        """Look up a guest's reservation ID and room number."""
        return find(guests, guest_name)

    @read
    def get_bill(reservation_id: str):
        """Get the outstanding balance on a reservation."""
        return {"balance_due": find(bills, reservation_id)}

    @read
    def room_rate(room_type: str):
        """Get tonight's price for a type of room: single, double or suite."""
        rates = {"suite|套": 1376, "single|单": 428, "double|twin|双|大床": 593}
        return {"price_per_night": find(rates, room_type)}

    @read
    def housekeeping_status(room: int):
        """Check whether a room has been cleaned today."""
        return {"room": room, "status": find(rooms, room)}

    @read
    def airport_shuttle():
        """Get the departure time and pickup point of the next airport shuttle."""
        return {"departs": "11:52", "pickup": "side entrance"}

    @write
    def extend_stay(reservation_id: str, extra_nights: int):
        """Add nights to an existing reservation."""
        find(bills, reservation_id)
        return {"reservation_id": reservation_id, "nights_added": extra_nights}

    @write
    def check_out(reservation_id: str):
        """Check a guest out and release their room."""
        find(bills, reservation_id)
        return "The guest is checked out."

    @write
    def report_fault(room: int, problem: str):
        """Report a problem in a room to the maintenance team."""
        find(rooms, room)
        return {"work_order": "W-85", "room": room}

    return [
        *[find_reservation, get_bill, room_rate, housekeeping_status, airport_shuttle],
        *[extend_stay, check_out, report_fault],
    ]


TOOLS = {make.__name__: make for make in (school, garage, hotel)}
