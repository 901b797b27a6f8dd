"""toolhand sessions"""

import time

from toolhand.cli import home
from toolhand.cli.terminal import brief, note, say
from toolhand.model.messages import Reply
from toolhand.session.facts import Asked


def sessions(delete: tuple[str, ...]) -> None:
    for session in [home.existing_session(name) for name in delete]:
        home.store(session.name).delete()
        note(f"Deleted {session.name}.")
    if delete:
        return
    listed = home.store().sessions()
    for name, when, first, last in listed:
        is_done = isinstance(last, Reply) and not last.calls
        status = "done" if is_done else "paused" if isinstance(last, Asked) else "stopped"
        day = time.strftime("%Y-%m-%d %H:%M", time.localtime(when))
        say(f"{name:16}  {day}  {status:7}  {brief(getattr(first, 'text', ''), 32)}")
    if not listed:
        note("There are no sessions yet.")
