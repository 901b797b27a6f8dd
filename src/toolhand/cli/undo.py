"""Takes back a write, and tells the model so."""

from toolhand import Session
from toolhand.agent.closing import closing_results
from toolhand.messages import User
from toolhand.support.text import clean
from toolhand.tools import Files

_NOTICE = "The user took back a write with /undo."


def undo(files: Files, session: Session) -> str:
    """Take back the last write. The notice is stored at once, so it outlasts this chat."""
    with session.held():
        done = clean(files.history.undo())
        closed = closing_results(session.state, _NOTICE)
        session.append(*closed, User(f"{_NOTICE} {done}", automatic=True))
    return done
