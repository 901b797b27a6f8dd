"""What a store of your own implements. docs/sessions.md has an example."""

from toolhand.errors import LockLost, SessionBusy
from toolhand.session.stores.protocol import Hold, Row, Store

__all__ = ["Hold", "LockLost", "Row", "SessionBusy", "Store"]
