"""toolhand sessions"""

import time

from toolhand.cli.display.terminal import brief, note, say
from toolhand.cli.settings import home


def sessions(delete: tuple[str, ...]) -> None:
    home.store().remove_unused_locks()
    if delete:
        home.check_exist(*delete)
        for name in delete:
            home.store(name).delete()
            note(f"Deleted {name}.")
        return
    listed = home.store().sessions()
    for name, when, status, prompt in listed:
        day = time.strftime("%Y-%m-%d %H:%M", time.localtime(when))
        say(f"{name:16}  {day}  {status:7}  {brief(prompt, 32)}")
    if not listed:
        note("There are no sessions yet.")
