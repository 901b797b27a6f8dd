"""Takes back a write, and tells the model so."""

from toolhand import Session
from toolhand.agent import planner
from toolhand.messages import User
from toolhand.session.facts import Finished
from toolhand.support.text import clean
from toolhand.tools import Files

_NOTICE = "The user took back a write with /undo."


def undo(files: Files, session: Session) -> str:
    """Take back the last write. The notice is stored at once, so it outlasts this chat."""
    with session.held():
        done = clean(files.history.undo())
        # No message may come between a call and its result.
        closed = [
            Finished(id, planner.unrun(progress, _NOTICE), failed=True, unknown=progress.started)
            for id, progress in session.state.open.items()
            if not progress.finished
        ]
        session.append(*closed, User(f"{_NOTICE} {done}", automatic=True))
    return done
